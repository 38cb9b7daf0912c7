"""Finds attention where an exporter spelled it out, and makes it one `FusedAttention` node.

The pattern is a product, an optional scale and soft cap, an added mask with a `Where` or a bias
for positions, a softmax along the last axis, an optional guard against NaN, and a second product.
The node also takes the scaling of queries and keys, and the views that might copy keys or values.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from shadercache.graph.building import Builder
from shadercache.graph.folding import drop_unused
from shadercache.graph.model import Graph, Node
from shadercache.graph.origins import credit_removed, origins_of
from shadercache.graph.ranks import known_ranks

_INPUTS = (
    *("queries", "keys", "values", "bias", "condition"),
    *("query_factor", "key_factor", "score_factor"),
    *("repeated_key_shape", "key_shape", "transposed_key_shape", "value_shape"),
    "inner_bias",
)
_MOST_MASKS = 2
_LARGEST_FACTOR = 2**12
"""With a larger one, it could matter on which side of a sum the factor is."""


def fuse_attention(graph: Graph, is_float: Callable[[str], bool]) -> Graph:
    if not any(node.op == "Softmax" for node in graph.nodes):
        return graph
    finder = _Finder(graph, is_float)
    found = {node.outputs: match for node in graph.nodes if (match := finder.match(node))}
    views = {view.outputs[0]: view for match in found.values() for view in match.views}
    graph = _measuring_stand_ins(graph, views)
    nodes = tuple(found[x.outputs].replacing(x) if x.outputs in found else x for x in graph.nodes)
    return credit_removed(graph, drop_unused(replace(graph, nodes=nodes)), folded=False)


def _measuring_stand_ins(graph: Graph, views: dict[str, Node]) -> Graph:
    """Let no Shape node keep one of `views` alive."""
    built = Builder.rewriting(graph)
    for node in graph.nodes:
        if node.op == "Shape" and node.inputs[0] in views:
            stand_in = _stand_in(built, node.inputs[0], views, node)
            built.nodes.append(replace(node, inputs=(stand_in,)))
        else:
            built.nodes.append(node)
    return built.rewritten(graph)


def _stand_in(built: Builder, name: str, views: dict[str, Node], reader: Node) -> str:
    """Return a broadcast zero with the shape of `name`. No view of it needs a copy."""
    chain, first = [], len(built.nodes)
    while name in views:
        chain.append(views[name])
        name = views[name].inputs[0]
    x = built("Expand", 0.0, built("Shape", name))
    for view in reversed(chain):
        x = built(view.op, x, *view.inputs[1:], **view.attributes)
    built.nodes[first:] = [replace(n, origins=origins_of(reader)) for n in built.nodes[first:]]
    return x


@dataclass
class _Match:
    inputs: dict[str, str] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)
    views: list[Node] = field(default_factory=list)

    def scale_by(self, factor: float) -> None:
        self.attributes["scale"] = self.attributes.get("scale", 1.0) * factor

    def replacing(self, product: Node) -> Node:
        inputs = tuple(self.inputs.get(role, "") for role in _INPUTS)
        fused = Node("FusedAttention", inputs, product.outputs, self.attributes, product.name)
        return replace(fused, origins=origins_of(product))


class _Finder:
    """Each method takes a value, notes in the match what made it, and returns what came before."""

    def __init__(self, graph: Graph, is_float: Callable[[str], bool]) -> None:
        self._graph, self._is_float = graph, is_float
        self._outputs = {output.name for output in graph.outputs}
        self._producers = {node.outputs[0]: node for node in graph.nodes}
        self._readers: dict[str, list[Node]] = defaultdict(list)
        for node in graph.nodes:
            for name in node.inputs:
                self._readers[name].append(node)

    def match(self, product: Node) -> _Match | None:
        if product.op != "MatMul" or not self._is_float(product.outputs[0]):
            return None
        weights, values = product.inputs[:2]
        softmax = self._softmax(weights)
        match = softmax and self._scores(softmax.inputs[0], _Match())
        if not (softmax and match) or any(map(self._is_weight, (match.inputs["keys"], values))):
            return None
        if softmax.outputs[0] != weights:
            match.attributes["zeroed_rows"] = "Undefined"
        if order := self._wanted_order(product.outputs[0]):
            match.attributes["order"] = order
        queries = self._factor(match.inputs["queries"], "query_factor", match)
        keys = self._factor(match.inputs["keys"], "key_factor", match)
        keys = self._transpose(self._reshape(keys, "transposed_key_shape", match), match)
        keys = self._reshape(self._reshape(keys, "key_shape", match), "repeated_key_shape", match)
        values = self._reshape(values, "value_shape", match)
        match.inputs |= {"queries": queries, "keys": keys, "values": values}
        return match

    def _softmax(self, weights: str) -> Node | None:
        readers = 1
        if guard := self._made_by(weights, "Where"):
            test, weights, readers = self._made_by(guard.inputs[0], "IsNaN"), guard.inputs[2], 2
            if not test or test.inputs[0] != weights or self._number(guard.inputs[1]) != 0:
                return None
        if not (softmax := self._made_by(weights, "Softmax", readers)):
            return None
        axis = softmax.attributes.get("axis", -1 if softmax.opset >= 13 else 1)
        return softmax if axis == -1 or axis + 1 == self._ranks.get(weights, -1) > 0 else None

    def _scores(self, name: str, outer: _Match) -> _Match | None:
        """Return a new match, since an Add has two operands to try."""
        ways: list[tuple[str, dict[str, str], dict[str, Any]]] = []
        has_room = len(outer.inputs) < _MOST_MASKS
        if has_room and (add := self._made_by(name, "Add")):
            role = "inner_bias" if "bias" in outer.inputs else "bias"
            ways = [(x, {role: y}, {}) for x, y in (add.inputs, add.inputs[::-1])]
        elif (
            has_room and "condition" not in outer.inputs and (where := self._made_by(name, "Where"))
        ):
            filling = "BeforeBias" if "bias" in outer.inputs else "AfterBias"
            for side in (1, 2):
                if (fill := self._number(where.inputs[side])) is not None:
                    rule = {"fill": fill, "fill_where": int(side == 1), "filling": filling}
                    ways.append((where.inputs[3 - side], {"condition": where.inputs[0]}, rule))
        else:
            match = _Match(dict(outer.inputs), dict(outer.attributes))
            product = self._made_by(self._scale(self._soft_cap(name, match), match), "MatMul")
            if product:
                match.inputs["queries"], match.inputs["keys"] = product.inputs
            return match if product else None
        tried = (
            self._scores(inner, _Match(outer.inputs | inputs, outer.attributes | attributes))
            for inner, inputs, attributes in ways
        )
        return next(filter(None, tried), None)

    def _soft_cap(self, name: str, match: _Match) -> str:
        inner, cap = self._scaled(name)
        if tanh := self._made_by(inner, "Tanh"):
            match.attributes["soft_cap"] = cap
            match.scale_by(cap)
            return tanh.inputs[0]
        return name

    def _scale(self, name: str, match: _Match) -> str:
        for _ in range(2):
            name, factor = self._scaled(name)
            match.scale_by(factor)
        node = self._made_by(name, "Div") or self._made_by(name, "Mul")
        if node and not self._is_float(node.inputs[1]) and self._ranks.get(node.inputs[1]) == 0:
            match.inputs["score_factor"] = node.inputs[1]
            match.attributes["divides"] = int(node.op == "Div")
            return node.inputs[0]
        return name

    def _factor(self, name: str, role: str, match: _Match) -> str:
        if (node := self._made_by(name, "Mul")) and not self._is_float(node.inputs[1]):
            match.inputs[role] = node.inputs[1]
            return node.inputs[0]
        name, factor = self._scaled(name)
        match.scale_by(factor)
        return name

    def _scaled(self, name: str) -> tuple[str, float]:
        """Return a value and the constant that makes `name` of it, which may be `name` and 1."""
        if node := self._made_by(name, "Mul") or self._made_by(name, "Div"):
            for x, y in (node.inputs, node.inputs[::-1])[: 2 if node.op == "Mul" else 1]:
                number = self._number(y)
                if number and 1 / _LARGEST_FACTOR < abs(number) < _LARGEST_FACTOR:
                    return x, number if node.op == "Mul" else 1 / number
        return name, 1.0

    def _reshape(self, name: str, role: str, match: _Match) -> str:
        if not (node := self._on_device(name, "Reshape")) or not node.input(1):
            return name
        match.inputs[role] = node.inputs[1]
        if node.attributes.get("allowzero"):
            match.attributes["allowzero"] = (*match.attributes.get("allowzero", ()), role)
        match.views.append(node)
        return node.inputs[0]

    def _transpose(self, name: str, match: _Match) -> str:
        if not (node := self._on_device(name, "Transpose")) or "perm" not in node.attributes:
            return name
        match.attributes["key_perm"] = tuple(node.attributes["perm"])
        match.views.append(node)
        return node.inputs[0]

    def _wanted_order(self, name: str) -> tuple[int, ...]:
        """Return the order into which the result is transposed next, to merge its heads."""
        for _ in range(2):
            match [node for node in self._readers[name] if node.op != "Shape"]:
                case [Node(op="Transpose") as node]:
                    return tuple(node.attributes.get("perm", ()))
                case [Node(op="Reshape") as node]:
                    name = node.outputs[0]
        return ()

    def _made_by(self, name: str, op: str, readers: int = 1) -> Node | None:
        """Return the node that makes `name`, if only the pattern needs it."""
        node = self._producers.get(name) if op == "IsNaN" else self._on_device(name, op)
        private = len(self._readers[name]) == readers and name not in self._outputs
        return node if node and node.op == op and private else None

    def _on_device(self, name: str, op: str) -> Node | None:
        node = self._producers.get(name)
        return node if node and node.op == op and self._is_float(name) else None

    def _is_weight(self, name: str) -> bool:
        """A product with a weight is better left to the matrix kernels, which have it packed."""
        return name in self._graph.constants or name in self._graph.quantised

    def _number(self, name: str) -> float | None:
        # A constant of more axes could change the rank of the result.
        value = self._graph.constants.get(name)
        return (
            float(np.ravel(value)[0]) if value is not None and value.shape in ((), (1,)) else None
        )

    @cached_property
    def _ranks(self) -> dict[str, int]:
        return known_ranks(self._graph)
