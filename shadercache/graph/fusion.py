"""Merges a node with what follows it: per-channel arithmetic, a residual, an activation.

A merged Conv, ConvTranspose or MatMul has the inputs (x, weights, bias, residual) and an
`activation` attribute, applied in that order. A MatMul's `scale` comes before its bias.

Most merges round exactly as the separate nodes do. Folding a factor or a second addend into the
weights does not, so it is done only with numbers of ordinary size, and never to a shared weight.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shadercache.graph.activations import ACTIVATIONS, Activation
from shadercache.graph.budget import Budget
from shadercache.graph.folding import drop_unused
from shadercache.graph.model import Array, Graph, Node
from shadercache.graph.origins import origins_of
from shadercache.graph.sensitivity import sensitive_values

_CONVOLUTIONS = ("Conv", "ConvTranspose")
_PRODUCTS = (*_CONVOLUTIONS, "MatMul")
_TAKE_ACTIVATION = (*_PRODUCTS, "Add", "Sub", "Mul", "Div")
_LEAST_SCALE = 1e-30
"""A long sum is scaled piece by piece, which could overflow nearer the ends of float32."""
_LARGEST_FACTOR, _LARGEST_ADDEND = 2**10, 2**8
"""Where terms cancel, larger ones would leave rounding errors that the model does not have."""
_TINY = np.finfo(np.float32).tiny
_SMALL_BIAS = 1e-15
"""Beside a larger bias, a weight that underflows is lost in the rounding of the sum anyway."""


class _Affine(NamedTuple):
    """`(x - mean) * factor + shift`, with a number of each kind for every channel."""

    factor: Array | None = None
    shift: Array | float = 0.0
    mean: Array | float = 0.0


def fuse(
    graph: Graph, is_float: Callable[[str], bool], budget: Budget, kept: Iterable[str] = ()
) -> Graph:
    """No merge removes a value that is to be `kept`."""
    fuser = _Fuser(graph, is_float, budget)
    fuser.readers.update(kept)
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


def count_readers(graph: Graph) -> Counter[str]:
    """Return how often each value is read, by a node or as an output."""
    readers = Counter(name for node in graph.nodes for name in node.inputs)
    readers.update(output.name for output in graph.outputs)
    return readers


def activation_of(node: Node, constants: Mapping[str, Array]) -> Activation | None:
    if node.op in ACTIVATIONS and node.attributes.get("approximate", "none") == "none":
        given = {key: value for key, value in node.attributes.items() if key != "approximate"}
        return ACTIVATIONS[node.op]._replace(**given)
    if node.op == "Clip" and all(name in constants for name in node.inputs[1:] if name):
        low = constants.get(node.input(1), node.attributes.get("min", -math.inf))
        high = constants.get(node.input(2), node.attributes.get("max", math.inf))
        if np.size(low) == np.size(high) == 1 and not (np.isnan(low) or np.isnan(high)):
            return Activation("Clip", np.asarray(low).item(), np.asarray(high).item())
    return None


class _Fuser:
    def __init__(self, graph: Graph, is_float: Callable[[str], bool], budget: Budget) -> None:
        self.constants = dict(graph.constants)
        self.readers = count_readers(graph)
        self._budget, self._quantised = budget, graph.quantised
        self._transposed: dict[str, str] = {}
        self._sensitive = sensitive_values(graph, is_float)
        # A product of whole numbers is exact in any order, so only a Softmax hides a quotient.
        outputs = (y.name for y in graph.outputs)
        self._visible = sensitive_values(graph, is_float, outputs, inexact=("Softmax",))

    def as_matmul(self, node: Node) -> Node | None:
        """Return a MatMul for a Gemm that is an ordinary dense layer."""
        attributes, name = node.attributes, node.input(1)
        weights = self.constants.get(name)
        if node.op != "Gemm" or weights is None or weights.ndim != 2 or attributes.get("transA"):
            return None
        transposed, alpha = bool(attributes.get("transB")), attributes.get("alpha", 1)
        biases = []
        if node.input(2) and (beta := attributes.get("beta", 1)):
            bias = self._per_channel(node.input(2), weights.shape[not transposed], rank=2, axis=1)
            if bias is None or not self._budget.try_spend(bias.size):
                return None
            unchanged = beta == 1 and bias.shape == self.constants[node.inputs[2]].shape
            biases.append(node.inputs[2] if unchanged else self._add(beta * bias, node))
        if transposed and name not in self._transposed:
            self._transposed[name] = self._add(weights.T, node)
            self.readers[self._transposed[name]] = self.readers[name]
        inputs = (node.inputs[0], self._transposed[name] if transposed else name, *biases)
        scale = {} if alpha == 1 else {"scale": alpha}
        return Node("MatMul", inputs, node.outputs, scale, node.name, origins=origins_of(node))

    def merge(self, first: Node, second: Node) -> Node | None:
        # Each merge copies the list of all the nodes that went before.
        if "activation" in first.attributes or not self._budget.try_spend(len(first.origins)):
            return None
        if first.op in _TAKE_ACTIVATION and (activation := activation_of(second, self.constants)):
            return replace(first, attributes={**first.attributes, "activation": activation})
        other = second.input(1 if second.inputs[0] == first.outputs[0] else 0)
        if first.op in ("LayerNormalization", "RMSNormalization"):
            return self._with_scale_or_bias(first, second, other)
        if first.op not in _PRODUCTS or first.input(3):
            return None
        if merged := self._with_scale(first, second, other) or self._folded(first, second, other):
            return merged
        if second.op != "Add":
            return None
        packed, row = self._quantised.get(first.inputs[1]), self.constants.get(other)
        if packed and row is not None and row.shape == packed.shape[1:] and not first.input(2):
            return replace(first, inputs=(*first.inputs[:2], other))
        return replace(first, inputs=(*first.inputs[:2], first.input(2), other))

    def _with_scale(self, first: Node, second: Node, other: str) -> Node | None:
        """Let a MatMul multiply its sums by a scalar, which leaves its weights alone."""
        value = self.constants.get(other)
        scales = second.op == "Mul" or (second.op == "Div" and other == second.inputs[1])
        if not scales or value is None or value.ndim or first.op != "MatMul" or first.input(2):
            return None
        # Only a power of two has an exact reciprocal: 41 * (1 / 41) is less than 1.
        inexact = second.op == "Div" and abs(math.frexp(value)[0]) != 0.5
        if inexact and second.outputs[0] in self._visible:
            return None
        factor = float(value if second.op == "Mul" else 1 / value)
        if "scale" in first.attributes:  # Two factors in one are rounded once, and not twice.
            ordinary = 1 / _LARGEST_FACTOR <= abs(factor) <= _LARGEST_FACTOR
            if not ordinary or second.outputs[0] in self._sensitive:
                return None
        scale = first.attributes.get("scale", 1) * factor
        if not _LEAST_SCALE < abs(scale) < 1 / _LEAST_SCALE:
            return None
        return replace(first, attributes={**first.attributes, "scale": scale})

    def _with_scale_or_bias(self, first: Node, second: Node, other: str) -> Node | None:
        if second.op == "Mul" and len(first.inputs) == 1:
            return replace(first, inputs=(first.inputs[0], other))
        if second.op == "Add" and first.op == "LayerNormalization" and not first.input(2):
            return replace(first, inputs=(first.inputs[0], first.input(1), other))
        return None

    def _folded(self, first: Node, second: Node, other: str) -> Node | None:
        """Fold `second` into the constant weights and bias of `first`."""
        name, weights = first.inputs[1], self.constants.get(first.inputs[1])
        if weights is None or weights.ndim < 2 or (first.op == "MatMul" and weights.ndim > 2):
            return None
        groups = first.attributes.get("group", 1) if first.op == "ConvTranspose" else 1
        if groups < 1 or len(weights) % groups or not weights.size:
            return None
        channels = weights.shape[0] if first.op == "Conv" else weights.shape[1] * groups
        affine = self._affine(first, second, other, channels, weights.ndim)
        if affine is None or not self._budget.try_spend(channels):
            return None
        if affine.factor is None and not first.input(2):
            whole = self.constants[other].shape == (channels,)
            bias_name = other if whole else self._add(np.asarray(affine.shift), second)
            return replace(first, inputs=(first.inputs[0], name, bias_name))

        bias = self.constants.get(first.input(2)) if first.input(2) else np.zeros(channels, "f")
        if bias is None or bias.shape != (channels,) or second.outputs[0] in self._sensitive:
            return None
        if (bias := _folded_bias(bias, affine)) is None:
            return None
        if affine.factor is not None:
            if self.readers[name] > 1 or not self._budget.try_spend(weights.size):
                return None
            if (scaled := _scaled(first.op, weights, groups, affine.factor, bias)) is None:
                return None
            name = self._add(scaled, second)
        return replace(first, inputs=(first.inputs[0], name, self._add(bias, second)))

    def _affine(
        self, first: Node, second: Node, other: str, channels: int, rank: int
    ) -> _Affine | None:
        """Return what `second` does to each channel of `first`, if that is constant."""
        if second.op in ("Add", "Mul"):
            rank, axis = (1, 0) if first.op == "MatMul" else (rank, 1)
            if (vector := self._per_channel(other, channels, rank, axis)) is None:
                return None
            return _Affine(factor=vector) if second.op == "Mul" else _Affine(shift=vector)
        if second.op != "BatchNormalization" or first.op not in _CONVOLUTIONS:
            return None
        operands = [self.constants[name] for name in second.inputs[1:] if name in self.constants]
        if [operand.shape for operand in operands] != [(channels,)] * 4:
            return None
        gamma, beta, mean, variance = operands
        deviation = np.sqrt(variance + second.attributes.get("epsilon", 1e-5))
        return _Affine(gamma / deviation, beta, mean)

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


def _folded_bias(bias: Array, affine: _Affine) -> Array | None:
    """Return the bias after `affine`, if all its terms are of ordinary size. NaN is not."""
    factor = np.asarray(1 if affine.factor is None else affine.factor, np.float64)
    terms = np.array(np.broadcast_arrays(bias * factor, -affine.mean * factor, affine.shift))
    ordinary = abs(factor).max() <= _LARGEST_FACTOR and abs(terms).max() <= _LARGEST_ADDEND
    return terms.sum(axis=0).astype(np.float32) if ordinary else None


def _scaled(op: str, weights: Array, groups: int, factor: Array, bias: Array) -> Array | None:
    """Return the weights times each channel's factor, unless one would overflow or underflow."""
    if op == "Conv":
        grouped = weights.reshape(len(weights), 1, 1, -1)
    else:
        grouped = weights.reshape(groups, len(weights) // groups, weights.shape[1], -1)
    by_channel = (len(grouped), 1, grouped.shape[2], 1)
    scaled: Array = grouped * factor.reshape(by_channel)
    if not (np.isfinite(scaled.min()) and np.isfinite(scaled.max())):
        return None
    exposed = ((abs(bias) < _SMALL_BIAS) & (factor != 0)).reshape(by_channel)
    if exposed.any() and (exposed & (abs(scaled) < _TINY) & (abs(grouped) >= _TINY)).any():
        return None
    return scaled.reshape(weights.shape)
