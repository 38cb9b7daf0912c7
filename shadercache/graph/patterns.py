"""Pattern rewrites: activations, norms and rotary embeddings, where a file spells them out."""

import math
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from shadercache.graph.folding import drop_unused
from shadercache.graph.model import Array, Graph, Node
from shadercache.graph.origins import credit_removed, origins_of
from shadercache.graph.sensitivity import sensitive_values

Pattern: TypeAlias = str | float | tuple[Any, ...] | list[Any]
"""A name for any value, a scalar constant, an operator and its operands, or a list of choices."""

_ERF = ("Erf", [("Div", "x", math.sqrt(2)), ("Mul", "x", math.sqrt(0.5))])
_CUBE = [("Pow", "x", 3.0), ("Mul", "x", ("Mul", "x", "x"))]
_TANH = ("Tanh", ("Mul", ("Add", "x", ("Mul", _CUBE, 0.044715)), math.sqrt(2 / math.pi)))
_RELU6 = ("Clip", ("Add", "x", 3.0), 0.0, 6.0)


def _gelu(curve: Pattern) -> Pattern:
    gauss = ("Add", curve, 1.0)
    return [
        ("Mul", ("Mul", "x", gauss), 0.5),
        ("Mul", ("Mul", "x", 0.5), gauss),
        ("Mul", "x", ("Mul", gauss, 0.5)),
    ]


def _normalised(x: Pattern) -> Pattern:
    """`x` over the root of the mean of its squares."""
    mean = ("Add", ("RowMean", [("Pow", x, 2.0), ("Mul", x, x)]), "epsilon")
    root = ("Sqrt", mean)
    inverse = [("Div", 1.0, root), ("Reciprocal", root), ("Pow", mean, -0.5)]
    return [("Div", x, root), ("Mul", x, inverse)]


# Each ends in a Mul or a Div. Its names other than "x" become attributes.
_PATTERNS: list[tuple[str, dict[str, str], Pattern]] = [
    ("Gelu", {}, _gelu(_ERF)),
    ("Gelu", {"approximate": "tanh"}, _gelu(_TANH)),
    ("HardSwish", {}, [("Div", ("Mul", "x", _RELU6), 6.0), ("Mul", "x", ("Div", _RELU6, 6.0))]),
    ("Swish", {}, ("Mul", "x", ("Sigmoid", "x"))),
    ("LayerNormalization", {}, _normalised(("Sub", "x", ("RowMean", "x")))),
    ("RMSNormalization", {}, _normalised("x")),
]
_ROTATED = ("Add", ("Mul", "x", "cosines"), ("Mul", "turned", "sines"))


def rewrite_patterns(graph: Graph, is_float: Callable[[str], bool], halves: Set[str]) -> Graph:
    """Replace each pattern's last node. Its other nodes go too, unless something else reads them.

    The replacement rounds differently, so a result whose last bit matters is left as it is.
    The constants in `halves` were float16, and match a number that rounds to them.
    """
    matcher, sensitive = _Matcher(graph, halves), sensitive_values(graph, is_float)
    nodes = tuple(
        matcher.replacement(node)
        if is_float(node.outputs[0]) and node.outputs[0] not in sensitive
        else node
        for node in graph.nodes
    )
    return credit_removed(graph, drop_unused(replace(graph, nodes=nodes)), folded=False)


class _Matcher:
    def __init__(self, graph: Graph, halves: Set[str]) -> None:
        self._halves = halves
        self._constants: Mapping[str, Array] = graph.constants
        self._producers = {y: self._canonical(node) for node in graph.nodes for y in node.outputs}

    def replacement(self, node: Node) -> Node:
        for op, fixed, pattern in _PATTERNS if node.op in ("Mul", "Div") else ():
            for found in self._matches(pattern, node.outputs[0], {}):
                x = found.pop("x")
                attributes = {key: self._scalar(name) for key, name in found.items()} | fixed
                if None not in attributes.values():
                    origins = origins_of(node)
                    return Node(op, (x,), node.outputs, attributes, node.name, origins=origins)
        return (node.op == "Add" and self._rotation(node)) or node

    def _rotation(self, node: Node) -> Node | None:
        """Find `x * cosines + concat(-high, low) * sines`, where the two are parts of `x`."""
        for found in self._matches(_ROTATED, node.outputs[0], {}):
            turned = found["turned"]
            for parts in self._matches(("Concat", ("Neg", "high"), "low"), turned, {}):
                cuts = [self._producers.get(name) for name in parts.values()]
                if all(x and x.op in ("Slice", "Split") and x.input(0) == found["x"] for x in cuts):
                    return replace(
                        node,
                        op="RotateHalves",
                        inputs=(found["x"], found["cosines"], found["sines"], *parts.values()),
                        attributes=self._producers[turned].attributes,
                        origins=origins_of(node),
                    )
        return None

    def _canonical(self, node: Node) -> Node:
        """A mean over the last axis, whichever opset wrote it, is a `RowMean`."""
        if node.op == "ReduceMean" and node.attributes.get("keepdims", 1):
            axes = node.attributes.get("axes", self._constants.get(node.input(1), ()))
            if np.ravel(axes).tolist() == [-1]:
                return Node("RowMean", node.inputs[:1], node.outputs)
        return node

    def _scalar(self, name: str) -> float | None:
        # Even a constant of shape (1,) could change the rank of the result.
        value = self._constants.get(name)
        return float(value) if value is not None and value.ndim == 0 else None

    def _matches(
        self, pattern: Pattern, name: str, found: dict[str, str]
    ) -> Iterator[dict[str, str]]:
        if isinstance(pattern, str):
            if found.get(pattern, name) == name:
                yield found | {pattern: name}
        elif isinstance(pattern, float):
            rounded = np.float16(pattern) if name in self._halves else np.float32(pattern)
            if self._scalar(name) == float(rounded):
                yield found
        elif isinstance(pattern, list):
            for choice in pattern:
                yield from self._matches(choice, name, found)
        elif (node := self._producers.get(name)) and node.op == pattern[0]:
            orders = (
                [node.inputs, node.inputs[::-1]] if node.op in ("Add", "Mul") else [node.inputs]
            )
            for operands in (order for order in orders if len(order) == len(pattern) - 1):
                ways = [found]
                for part, operand in zip(pattern[1:], operands, strict=True):
                    ways = [more for way in ways for more in self._matches(part, operand, way)]
                yield from ways
