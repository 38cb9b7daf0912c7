"""Finds squeeze-and-excite: a mean, one or two small dense layers, and a scale by their result."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from shadercache.graph.activations import NO_ACTIVATION
from shadercache.graph.budget import Budget
from shadercache.graph.building import Builder
from shadercache.graph.folding import drop_unused
from shadercache.graph.fusion import count_readers
from shadercache.graph.model import Array, Graph, Node
from shadercache.graph.origins import origins_of
from shadercache.graph.sensitivity import sensitive_values

_MOST_LAYERS = 2
_MOST_WEIGHTS = 2**14
"""Every workgroup computes the layers for itself. Larger ones are worth their own launches."""


def merge_excitations(
    graph: Graph, is_float: Callable[[str], bool], most_channels: int, budget: Budget
) -> Graph:
    """Runs after fusion, so each layer is a Conv with its bias and activation."""
    finder, built = _Finder(graph, most_channels), Builder.rewriting(graph)
    sensitive = sensitive_values(graph, is_float)
    # A merged node moves to the later place, where all its inputs exist.
    nodes: dict[tuple[str, ...], Node] = {}
    for node in graph.nodes:
        nodes[node.outputs] = node
        result = node.outputs[0]
        if len(node.inputs) != 2 or node.attributes or not is_float(result) or result in sensitive:
            continue
        for name, other in (node.inputs, node.inputs[::-1]):
            first = nodes.get((name,)) if finder.readers[name] == 1 else None
            if node.op == "Mul" and first and (gate := finder.gate(name)):
                if budget.try_spend(_MOST_WEIGHTS):
                    nodes[node.outputs] = _merged(built, gate, node, other)
                break
            if node.op == "Add" and first and first.op == "Excite" and not first.input(3):
                inputs, origins = (*first.inputs, other), origins_of(first, node)
                nodes[node.outputs] = replace(
                    first, inputs=inputs, outputs=node.outputs, origins=origins
                )
                break
    return drop_unused(replace(graph, nodes=tuple(nodes.values()), constants=built.constants))


class _Finder:
    def __init__(self, graph: Graph, most_channels: int) -> None:
        self._most_channels = most_channels
        self.readers = count_readers(graph)
        self._constants = graph.constants
        self._private = {x.outputs[0]: x for x in graph.nodes if self.readers[x.outputs[0]] == 1}

    def gate(self, name: str) -> list[Node] | None:
        """Return the mean and the layers that lead to `name`, if nothing else reads them."""
        layers: list[Node] = []
        while (node := self._private.get(name)) and self._is_layer(node):
            if len(layers) == _MOST_LAYERS:
                return None
            layers.insert(0, node)
            name = node.inputs[0]
        if not node or not layers:
            return None
        weights = [self._constants[layer.inputs[1]] for layer in layers]
        first, last = weights[0], weights[-1]
        fit = len(weights) == 1 or (first.ndim, first.shape[0]) == (last.ndim, last.shape[1])
        small = sum(x.size for x in weights) <= _MOST_WEIGHTS
        return [node, *layers] if fit and small and self._is_mean(node, first.ndim) else None

    def _is_layer(self, node: Node) -> bool:
        weights, attributes = self._constants.get(node.input(1)), node.attributes
        if node.op != "Conv" or weights is None or self.readers[node.inputs[1]] > 1:
            return False
        taps, bias = weights.shape[2:], self._constants.get(node.input(2))
        return (
            set(taps) == {1}
            and tuple(attributes.get("kernel_shape", taps)) == taps
            and weights.size > 0
            and max(weights.shape) <= self._most_channels
            and attributes.get("group", 1) == 1
            and not any(attributes.get("pads", ()))
            and (not node.input(2) or (bias is not None and bias.shape == weights.shape[:1]))
            and not node.input(3)
        )

    def _is_mean(self, node: Node, rank: int) -> bool:
        if node.op == "ReduceMean" and node.attributes.get("keepdims", 1):
            axes = np.ravel(node.attributes.get("axes", self._constants.get(node.input(1), ())))
            spatial = list(range(2, rank))
            return len(axes) == len(spatial) and sorted(axes + rank * (axes < 0)) == spatial
        return node.op == "GlobalAveragePool"


def _merged(built: Builder, gate: Sequence[Node], product: Node, x: str) -> Node:
    mean, *layers = gate
    weights = [built.constants[layer.inputs[1]] for layer in layers]
    biases = [built.constants.get(layer.input(2)) for layer in layers]
    table = np.concatenate(list(map(_rows, weights, biases)))
    attributes = {
        "rank": weights[0].ndim,
        "widths": (weights[0].shape[1], *map(len, weights)),
        "activations": tuple(x.attributes.get("activation", NO_ACTIVATION) for x in layers),
    }
    inputs = (mean.inputs[0], built.constant(table, layers[0].inputs[1]), x)
    origins = origins_of(*gate, product)
    return Node("Excite", inputs, product.outputs, attributes, layers[0].name, origins=origins)


def _rows(weights: Array, bias: Array | None) -> Array:
    """Return a row for each input channel and one for the bias, padded to vectors of four."""
    filters, channels = weights.shape[:2]
    rows = np.zeros((channels + 1, filters + -filters % 4), np.float32)
    rows[:-1, :filters] = weights.reshape(filters, channels).T
    rows[-1, :filters] = 0 if bias is None else bias
    return rows.ravel()
