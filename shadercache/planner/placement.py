"""Decides which nodes run on the host: those that work out shapes, and no others."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shadercache.graph.element_types import is_cast_to
from shadercache.graph.host import GROWING, HOST_OPERATORS, MEASURES, SHRINKING
from shadercache.graph.loops import FIRST_CARRIED, loop_spans
from shadercache.graph.model import Graph
from shadercache.planner.operators import OPERATORS

_LONGEST_SHAPE = 64
_MOST_ROUNDS = 4
"""Of following the host's needs back into the turn before. What that leaves is read back."""
# Nothing but shape operands goes into these.
_ALWAYS = (*MEASURES, "ConstantOfShape", "Range")


class Placement(NamedTuple):
    computed: set[str]
    """The results of the nodes that run on the host."""
    needed: set[str]
    """What the host must know. Whatever of it comes from the device is read back."""


def place(graph: Graph) -> Placement:
    known, computed = _shape_arithmetic(graph)
    needed: set[str] = set()
    _follow_needs(graph, known, computed, needed)
    for _ in range(_MOST_ROUNDS):
        if not (more := set(_needs_of_loops(graph, known, needed)) - needed):
            break
        needed |= more
        _follow_needs(graph, known, computed, needed)
    return Placement(computed, needed)


def _follow_needs(graph: Graph, known: set[str], computed: set[str], needed: set[str]) -> None:
    """Add to `computed` and `needed` all that leads to a value that the host must know."""
    for node in reversed(graph.nodes):
        # It is cheaper to read back the few elements that a node picks than all that it picks from.
        movable = node.op in HOST_OPERATORS and (
            node.op not in SHRINKING or known.issuperset(node.inputs)
        )
        wanted = not (needed.isdisjoint(node.outputs) and computed.isdisjoint(node.outputs))
        if node.op in _ALWAYS or (movable and wanted):
            computed.update(filter(None, node.outputs))
            needed.update(() if node.op in MEASURES else filter(None, node.inputs))
        elif node.op in OPERATORS:
            needed.update(filter(None, map(node.input, OPERATORS[node.op].host_inputs)))


def _needs_of_loops(graph: Graph, known: set[str], needed: set[str]) -> Iterator[str]:
    """Yield the sources of the carried values that the host needs, and the conditions to follow."""
    for first, last in loop_spans(graph.nodes):
        start, end = graph.nodes[first], graph.nodes[last]
        if end.inputs[1] in known or not needed.isdisjoint(start.outputs):
            yield end.inputs[1]
        for position, name in enumerate(start.outputs, FIRST_CARRIED):
            if name in needed:
                yield from (start.inputs[position], end.inputs[position])


def _shape_arithmetic(graph: Graph) -> tuple[set[str], set[str]]:
    """All that follows from shapes and constants, and those results that the host should compute.

    They are the small ones, and tables in float64, which a GPU does not have.
    """
    known = {"", *graph.constants}
    small = {"", *(name for name, x in graph.constants.items() if x.size <= _LONGEST_SHAPE)}
    doubles = {name for name, x in graph.constants.items() if x.dtype == np.float64}
    of_doubles: set[str] = set()
    for node in graph.nodes:
        inputs = () if node.op in MEASURES else node.inputs
        if node.op not in HOST_OPERATORS or not known.issuperset(inputs):
            continue
        known.update(node.outputs)
        if node.op not in GROWING and small.issuperset(inputs):
            small.update(node.outputs)
        if not doubles.isdisjoint(inputs):
            of_doubles.update(node.outputs)
        if is_cast_to(node, np.float64) or (node.op != "Cast" and node.outputs[0] in of_doubles):
            doubles.update(node.outputs)
    return known, (small | doubles | of_doubles) - {"", *graph.constants}
