"""Merges a node with what follows it: per-channel arithmetic, a residual, an activation.

A merged Conv, ConvTranspose or MatMul has the inputs (x, weights, bias, residual) and an
`activation` attribute, applied in that order. A MatMul's `scale` comes before its bias.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shadercache.graph.activations import ACTIVATIONS, Activation
from shadercache.graph.folding import drop_unused
from shadercache.graph.model import Array, Graph, Node
from shadercache.graph.origins import origins_of

_CONVOLUTIONS = ("Conv", "ConvTranspose")
_PRODUCTS = (*_CONVOLUTIONS, "MatMul")
_TAKE_ACTIVATION = (*_PRODUCTS, "Add", "Sub", "Mul", "Div")
_LEAST_SCALE = 1e-30
"""Nearer the ends of float32, multiplying by a reciprocal is not the same as dividing."""


def fuse(graph: Graph, is_float: Callable[[str], bool]) -> Graph:
    fuser = _Fuser(graph)
    # A merged node moves to the later place, where all its inputs exist.
    nodes: dict[tuple[str, ...], Node] = {}
    for original in graph.nodes:
        node = fuser.as_matmul(original) or original
        for name in node.inputs if is_float(node.outputs[0]) else ():
            first = nodes.get((name,))
            if first and fuser.readers[name] == 1 and (merged := fuser.merge(first, node)):
                del nodes[first.outputs]
                node = replace(merged, outputs=node.outputs, origins=origins_of(first, node))
                break
        nodes[node.outputs] = node
    return drop_unused(replace(graph, nodes=tuple(nodes.values()), constants=fuser.constants))


class _Fuser:
    def __init__(self, graph: Graph) -> None:
        self.constants = dict(graph.constants)
        self.readers = Counter(name for node in graph.nodes for name in node.inputs)
        self.readers.update(output.name for output in graph.outputs)

    def as_matmul(self, node: Node) -> Node | None:
        """A Gemm that is an ordinary dense layer."""
        attributes = node.attributes
        weights = self.constants.get(node.input(1))
        if node.op != "Gemm" or weights is None or weights.ndim != 2 or attributes.get("transA"):
            return None
        weights = weights.T if attributes.get("transB") else weights
        alpha = attributes.get("alpha", 1)
        inputs = [node.inputs[0], self._add(weights if alpha == 1 else alpha * weights, node)]
        if node.input(2) and attributes.get("beta", 1):
            bias = self._per_channel(node.input(2), weights.shape[1], rank=2, axis=1)
            if bias is None:
                return None
            inputs.append(self._add(attributes.get("beta", 1) * bias, node))
        return Node("MatMul", tuple(inputs), node.outputs, name=node.name, origins=origins_of(node))

    def merge(self, first: Node, second: Node) -> Node | None:
        if "activation" in first.attributes:
            return None
        if first.op in _TAKE_ACTIVATION and (activation := self._activation(second)):
            return replace(first, attributes={**first.attributes, "activation": activation})
        other = second.input(1 if second.inputs[0] == first.outputs[0] else 0)
        if first.op == "LayerNormalization":
            return self._with_scale_or_bias(first, second, other)
        if first.op not in _PRODUCTS or first.input(3):
            return None
        if merged := self._into_weights(first, second, other):
            return merged
        if second.op == "Add":
            return replace(first, inputs=(*first.inputs[:2], first.input(2), other))
        return self._with_scale(first, second, other) if first.op == "MatMul" else None

    def _with_scale(self, first: Node, second: Node, other: str) -> Node | None:
        value = self.constants.get(other)
        scales = second.op == "Mul" or (second.op == "Div" and other == second.inputs[1])
        if not scales or value is None or value.ndim or first.input(2):
            return None
        factor = value if second.op == "Mul" else 1 / value
        scale = float(first.attributes.get("scale", 1) * factor)
        if not _LEAST_SCALE < abs(scale) < 1 / _LEAST_SCALE:
            return None
        return replace(first, attributes={**first.attributes, "scale": scale})

    def _activation(self, node: Node) -> Activation | None:
        if node.op in ACTIVATIONS and node.attributes.get("approximate", "none") == "none":
            given = {key: value for key, value in node.attributes.items() if key != "approximate"}
            return ACTIVATIONS[node.op]._replace(**given)
        if node.op == "Clip" and all(name in self.constants for name in node.inputs[1:] if name):
            low = self.constants.get(node.input(1), node.attributes.get("min", -math.inf))
            high = self.constants.get(node.input(2), node.attributes.get("max", math.inf))
            if np.size(low) == np.size(high) == 1:
                return Activation("Clip", np.asarray(low).item(), np.asarray(high).item())
        return None

    def _with_scale_or_bias(self, first: Node, second: Node, other: str) -> Node | None:
        if second.op == "Mul" and len(first.inputs) == 1:
            return replace(first, inputs=(first.inputs[0], other))
        if second.op == "Add" and not first.input(2):
            return replace(first, inputs=(first.inputs[0], first.input(1), other))
        return None

    def _into_weights(self, first: Node, second: Node, other: str) -> Node | None:
        """Fold `second` into the constant weights and bias of `first`."""
        weights = self.constants.get(first.inputs[1])
        if weights is None or weights.ndim < 2 or (first.op == "MatMul" and weights.ndim > 2):
            return None
        groups = first.attributes.get("group", 1) if first.op == "ConvTranspose" else 1
        channels = weights.shape[0] if first.op == "Conv" else weights.shape[1] * groups
        bias = self.constants.get(first.input(2)) if first.input(2) else np.zeros(channels, "f")
        if bias is None or bias.shape != (channels,) or groups < 1 or len(weights) % groups:
            return None
        rank, axis = (1, 0) if first.op == "MatMul" else (weights.ndim, 1)

        scale = shift = None
        if second.op == "Add":
            shift = self._per_channel(other, channels, rank, axis)
        elif second.op == "Mul":
            scale = self._per_channel(other, channels, rank, axis)
        elif second.op == "BatchNormalization" and first.op in _CONVOLUTIONS:
            scale, shift = self._batch_norm(second, channels)
        if scale is None and shift is None:
            return None

        weights_name = first.inputs[1]
        if scale is not None:
            if not np.isfinite(scale).all():  # infinite terms of both signs would sum to NaN
                return None
            if first.op == "Conv":
                factors = scale
            else:
                factors = scale.reshape(groups, -1).repeat(len(weights) // groups, axis=0)
            factors = factors.reshape(factors.shape + (1,) * (weights.ndim - factors.ndim))
            weights_name, bias = self._add(weights * factors, second), bias * scale
        bias_name = self._add(bias if shift is None else bias + shift, second)
        return replace(first, inputs=(first.inputs[0], weights_name, bias_name))

    def _batch_norm(self, node: Node, channels: int) -> tuple[Array, Array] | tuple[None, None]:
        operands = [self.constants[name] for name in node.inputs[1:] if name in self.constants]
        if [operand.shape for operand in operands] != [(channels,)] * 4:
            return None, None
        gamma, beta, mean, variance = operands
        scale = gamma / np.sqrt(variance + node.attributes.get("epsilon", 1e-5))
        return scale, beta - mean * scale

    def _per_channel(self, name: str, channels: int, rank: int, axis: int) -> Array | None:
        """The constant `name` as a vector, if it broadcasts to vary along `axis` alone."""
        value = self.constants.get(name)
        if value is None or value.ndim > rank:
            return None
        extent = ((1,) * (rank - value.ndim) + value.shape)[axis]
        if value.size != extent or extent not in (1, channels):
            return None
        return np.broadcast_to(value.reshape(-1), channels)

    def _add(self, value: Array, node: Node) -> str:
        name = node.outputs[0]
        while name in self.constants or name in self.readers:
            name += "'"
        self.constants[name] = value
        return name
