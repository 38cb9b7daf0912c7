"""Keeps weights as small as they came, wherever a kernel can read them so."""

from collections.abc import Callable, Hashable, Set
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shadercache.graph import Array, Graph, Node
from shadercache.graph.budget import Budget
from shadercache.graph.building import Builder
from shadercache.graph.constants import ConstantPool
from shadercache.graph.element_types import code_of
from shadercache.graph.folding import drop_unused
from shadercache.graph.keeping import weights_of, with_floats
from shadercache.graph.origins import origins_of
from shadercache.graph.quantised import Encoding, Quantised
from shadercache.planner.elements import FLOAT, HALF
from shadercache.planner.encoding import Layout, encode, encoding_of

Packers = dict[str, Callable[[Array], Array]]

_WORTH_PROGRAMS = 2**20
"""Floats of 16 bits are packed if that saves so many bytes, which repay the programs it takes."""
_SMALLEST_TABLE = 2**14
"""A smaller table may well be a list of sizes or of labels, and does not repay a program."""


def has_short_floats(graph: Graph) -> bool:
    """Return whether a model that has just been read would outgrow its file as float32."""
    sizes = {id(x): x.nbytes * (1 + (x.dtype == HALF)) for x in graph.constants.values()}
    return sum(sizes.values()) > graph.file_bytes + graph.external_bytes + _WORTH_PROGRAMS


def pack_small_weights(
    graph: Graph, on_host: Set[str], budget: Budget, *, short_floats: bool
) -> tuple[Graph, Packers]:
    """Return the graph, in which each packed weight is a stand-in, and how to make its words."""
    packer = _Packer(graph, budget, short_floats)
    for node in graph.nodes:
        packer.built.nodes.append(node if node.outputs[0] in on_host else packer.packed(node))
    packed = drop_unused(replace(packer.built.rewritten(graph), quantised={}))
    return with_floats(packed, graph.quantised, budget), packer.packers


class _Packer:
    def __init__(self, graph: Graph, budget: Budget, short_floats: bool) -> None:
        self.built = Builder.rewriting(graph)
        self.packers: Packers = {}
        self._graph, self._budget, self._short_floats = graph, budget, short_floats
        self._pool = ConstantPool()
        self._by_name: dict[Hashable, tuple[str, Encoding] | None] = {}
        self._by_content: dict[Hashable, tuple[str, Encoding] | None] = {}

    def packed(self, node: Node) -> Node:
        if not (use := weights_of(node)):
            return node
        position, by_columns = use
        name = node.inputs[position]
        weights = self._weights(name, is_table=position == 0)
        if weights is None:
            return node
        lines = weights.T if by_columns else weights
        if (name, by_columns) not in self._by_name:
            self._by_name[name, by_columns] = self._stored(name, lines)
        if not (stored := self._by_name[name, by_columns]):
            return node
        words, encoding = stored
        attributes: dict[str, Any]
        inputs: tuple[str, ...]
        if position == 0:
            dtype = self._graph.constants[name].dtype if name in self._graph.constants else FLOAT
            op, inputs, shape = "Lookup", (words, node.inputs[1]), lines.shape
            attributes = dict(node.attributes) if node.op == "Lookup" else {"to": code_of(dtype)}
        else:
            op, inputs, shape = "PackedMatMul", (node.inputs[0], words), lines.shape[::-1]
            if node.op == "Gemm":
                inputs, attributes = (*inputs, "", node.input(2)), {}
                attributes["scale"] = node.attributes.get("alpha", 1.0)
            else:
                inputs, attributes = (*inputs, *node.inputs[2:]), dict(node.attributes)
        attributes |= {"encoding": encoding, "packed_from": shape}
        return replace(node, op=op, inputs=inputs, attributes=attributes, origins=origins_of(node))

    def _weights(self, name: str, is_table: bool) -> Array | Quantised | None:
        x = self._graph.constants.get(name)
        if x is None:
            return self._graph.quantised.get(name)
        if x.ndim != 2 or x.size < (_SMALLEST_TABLE if is_table else 1):
            return None
        if is_table and x.dtype in (np.int8, np.uint8):
            one, depth = np.ones((1, 1), FLOAT), x.shape[1]
            return Quantised(x, one, one - 1, depth, depth)
        return x if x.dtype == FLOAT and self._short_floats else None

    def _stored(self, name: str, lines: Array | Quantised) -> tuple[str, Encoding] | None:
        """Return the name of the words. A table and its transpose share theirs."""
        key = self._content(lines)
        if key not in self._by_content:
            self._by_content[key] = None
            if encoding := encoding_of(lines):
                layout = Layout(encoding, lines.shape)
                if name in self._graph.quantised:
                    self._budget.spend(layout.words)
                elif not self._budget.try_spend(max(layout.words - lines.size, 0)):
                    return None
                words = self.built.constant(np.broadcast_to(np.uint32(0), layout.words), name)
                self.packers[words] = partial(_encoded, lines, layout)
                self._by_content[key] = words, encoding
        return self._by_content[key]

    def _content(self, lines: Array | Quantised) -> Hashable:
        """Return a key that only equal weights share."""
        if isinstance(lines, Quantised):
            arrays = map(self._content, (lines.levels, lines.scales, lines.zeros))
            return lines.depth, lines.block, lines.bits, *arrays
        return self._pool.intern(self.built.fresh("part"), lines)


def _encoded(lines: Array | Quantised, layout: Layout, stand_in: Array) -> Array:
    return encode(lines, layout)
