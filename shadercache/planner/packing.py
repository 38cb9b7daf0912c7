"""Keeps weights as small as they came, wherever a kernel can read them so."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shadercache.graph import Array, Graph, Node
from shadercache.graph.budget import Budget
from shadercache.graph.building import Builder
from shadercache.graph.constants import ConstantPool
from shadercache.graph.element_types import code_of
from shadercache.graph.folding import drop_unused
from shadercache.graph.keeping import weights_of, with_floats
from shadercache.graph.limits import LARGEST_PIECE
from shadercache.graph.origins import origins_of
from shadercache.graph.quantised import Encoding, Quantised
from shadercache.planner.elements import FLOAT
from shadercache.planner.encoding import (
    BITS,
    PANEL,
    Layout,
    element_of,
    encode,
    encoding_of,
    exact_forms,
)

Packers = dict[str, Callable[[Array], Array]]

_WORTH_PACKING = 2**20
"""In bytes. A model that would outgrow its file by less has its floats left as they are."""
_WORTH_A_PROGRAM = 2**14
"""In elements. A smaller weight is packed only in a type that a larger one has brought in."""
_FLOATS = Encoding("float32")


class _Use(NamedTuple):
    """A node's weights, as (*groups, lines, *taps, channels)."""

    node: Node
    name: str
    lines: Array | Quantised
    spatial_axes: int = 0

    @property
    def is_table(self) -> bool:
        return self.node.op in ("Gather", "Lookup")


class _Words(NamedTuple):
    """An array on the device, and the weights in it. Several differ only in their factors."""

    name: str
    sharers: list[tuple[Array | Quantised, Layout]]

    @property
    def last(self) -> Layout:
        return self.sharers[-1][1]


def outgrows_its_file(graph: Graph) -> bool:
    """Return whether a model that has just been read has weights of fewer than 32 bits."""
    sizes = {id(x): max(x.nbytes, 4 * x.size) for x in graph.constants.values()}
    return sum(sizes.values()) > graph.file_bytes + graph.external_bytes + _WORTH_PACKING


def pack_small_weights(
    graph: Graph, on_host: Set[str], budget: Budget, *, were_small: bool
) -> tuple[Graph, Packers]:
    """Return the graph, in which each packed weight is a stand-in, and how to make its words.

    With `were_small`, floats are packed too if that loses nothing. Otherwise only a table is that
    a product also reads, so that it is stored once.
    """
    uses = [use for x in graph.nodes if x.outputs[0] not in on_host and (use := _use(x, graph))]
    tables = {use.lines.shape for use in uses if use.is_table}
    tied = tables.intersection(use.lines.shape for use in uses if not use.is_table)
    packer, nodes = _Packer(graph, budget, were_small), {x.outputs: x for x in graph.nodes}
    alike: defaultdict[Hashable, list[_Use]] = defaultdict(list)
    for use in sorted(uses, key=lambda use: -use.lines.size):
        if were_small or isinstance(use.lines, Quantised) or use.lines.shape in tied:
            alike[packer.content(use.lines)].append(use)
    for sharers in alike.values():
        if stored := packer.store(sharers):
            nodes |= {use.node.outputs: _reading(use, *stored, graph) for use in sharers}
    packed = replace(graph, nodes=tuple(nodes.values()), constants=packer.built.constants)
    packed = with_floats(drop_unused(packed), graph.quantised, budget)
    return replace(packed, quantised={}), packer.packers


def _use(node: Node, graph: Graph) -> _Use | None:
    position, by_columns = (1, False) if node.op == "Conv" else weights_of(node) or (None, False)
    if position is None:
        return None
    name = node.inputs[position]
    if matrix := graph.quantised.get(name):
        return _Use(node, name, matrix.T if by_columns else matrix)
    x = graph.constants.get(name)
    if x is None or not x.size:
        return None
    if node.op == "Conv":
        groups = node.attributes.get("group", 1)
        if x.ndim < 3 or groups < 1 or len(x) % groups or (groups > 1 and x.shape[1] == 1):
            return None
        filters = np.moveaxis(x.reshape(groups, -1, *x.shape[1:]), 2, -1)
        return _Use(node, name, filters, x.ndim - 2)
    # Padding would take a long, narrow matrix past a binding.
    if x.ndim != 2 or x.shape[not by_columns] * PANEL > LARGEST_PIECE:
        return None
    if position == 0 and x.dtype in (np.int8, np.uint8) and x.size >= _WORTH_A_PROGRAM:
        one, depth = np.ones((1, 1), FLOAT), x.shape[1]
        return _Use(node, name, Quantised(x, one, one - 1, depth, depth))
    return _Use(node, name, x.T if by_columns else x) if x.dtype == FLOAT else None


def _reading(use: _Use, words: str, encoding: Encoding, graph: Graph) -> Node:
    """Return the node that takes the place of the one in `use`."""
    node, shape, constant = use.node, use.lines.shape, graph.constants.get(use.name)
    attributes, inputs = dict(node.attributes), node.with_input(not use.is_table, words).inputs
    match node.op:
        case "Conv":
            op, shape = "PackedConv", graph.constants[use.name].shape
        case "MatMul":
            op, shape = "PackedMatMul", shape[::-1]
        case "Gemm":
            op, shape, inputs = "PackedMatMul", shape[::-1], (*inputs[:2], "", node.input(2))
            attributes = {"scale": attributes.get("alpha", 1.0)}
        case _:
            op = "Lookup"
            attributes = attributes if constant is None else {"to": code_of(constant.dtype)}
    attributes |= {"encoding": encoding, "packed_from": shape}
    return replace(node, op=op, inputs=inputs, attributes=attributes, origins=origins_of(node))


class _Packer:
    def __init__(self, graph: Graph, budget: Budget, were_small: bool) -> None:
        self.built = Builder.rewriting(graph)
        self.packers: Packers = {}
        self._graph, self._budget, self._were_small = graph, budget, were_small
        self._pool = ConstantPool()
        self._views: dict[Hashable, tuple[Array, str]] = {}
        self._by_levels: dict[Hashable, _Words] = {}
        self._elements: set[str] = set()

    def content(self, x: Array | Quantised) -> Hashable:
        """Return a key that only equal weights share."""
        if isinstance(x, Quantised):
            return self._levels(x), x.block, self._interned(x.scales), self._interned(x.zeros)
        return self._interned(x)

    def _levels(self, x: Quantised) -> Hashable:
        return x.depth, x.bits, self._interned(x.levels)

    def _interned(self, x: Array) -> str:
        """Each reader has its own view of a weight, whose bits need to be compared only once."""
        view = x.ctypes.data, x.dtype, x.shape, x.strides
        if view not in self._views:  # Keeping the array keeps its address from being reused.
            self._views[view] = x, self._pool.intern(self.built.fresh("part"), x)
        return self._views[view][1]

    def store(self, sharers: Sequence[_Use]) -> tuple[str, Encoding] | None:
        """Return the name and the encoding of the weights' words, if they are to be packed."""
        _, name, lines, spatial_axes = sharers[0]
        found = self._smallest(lines, spatial_axes)
        if not found and len({use.is_table for use in sharers}) > 1:
            found = lines, _FLOATS
        if not found:
            return None
        source, layout = found[0], Layout(found[1], lines.shape, spatial_axes)
        key = (self._levels(source), lines.shape) if isinstance(source, Quantised) else object()
        words, taken = self._by_levels.get(key), 0
        if words and (joined := layout.after(words.last)).words <= LARGEST_PIECE:
            layout, taken = joined, words.last.words
        if name in self._graph.quantised:
            self._budget.spend(layout.words - taken)
        elif not self._budget.try_spend(max(layout.words - lines.size, 0)):
            return None
        if not all(use.is_table for use in sharers):
            self._elements.add(layout.encoding.element)
        if not (words and taken):
            words = self._by_levels[key] = _Words(self.built.fresh(name), [])
        words.sharers.append((source, layout))
        self.built.constants[words.name] = np.broadcast_to(np.uint32(0), layout.words)
        self.packers[words.name] = lambda _: encode(words.sharers)
        return words.name, layout.encoding

    def _smallest(
        self, lines: Array | Quantised, spatial_axes: int
    ) -> tuple[Array | Quantised, Encoding] | None:
        if isinstance(lines, Quantised):
            known = self._by_levels.get((self._levels(lines), lines.shape))
            element = known.last.encoding.element if known else element_of(lines)
            return lines, encoding_of(lines, element)
        if not self._were_small or not self._budget.try_spend(lines.size):
            return None
        allowed = BITS if lines.size >= _WORTH_A_PROGRAM else self._elements
        return next((x for x in exact_forms(lines, spatial_axes) if x[1].element in allowed), None)
