"""Passes that take away 64-bit types where that changes no result."""

from collections.abc import Set
from dataclasses import replace
from functools import cache

import numpy as np

from shadercache.graph.building import Builder
from shadercache.graph.element_types import code_of, is_cast_to
from shadercache.graph.model import Graph

_QUESTIONS = ("IsInf", "IsNaN")
_LOWER, _UPPER = (-(2**31), 2**63 - 1), (-(2**63), 2**31 - 1)
# By operator and input. Data on the device fits 32 bits, so a bound beyond them never wins.
_HARMLESS = {
    ("Clip", 1): _LOWER,
    ("Clip", 2): _UPPER,
    ("Max", 1): _LOWER,
    ("Min", 1): _UPPER,
}


def narrow_casts(graph: Graph) -> Graph:
    """PyTorch casts to float64 just to ask whether a value is finite."""
    asking = {node.input(0) for node in graph.nodes if node.op in _QUESTIONS}
    if not asking:
        return graph
    asking -= {name for node in graph.nodes if node.op not in _QUESTIONS for name in node.inputs}
    asking -= {output.name for output in graph.outputs}
    nodes = [
        replace(node, attributes={"to": code_of(np.float32)})
        if is_cast_to(node, np.float64) and node.outputs[0] in asking
        else node
        for node in graph.nodes
    ]
    return replace(graph, nodes=tuple(nodes))


def narrow_bounds(graph: Graph, on_host: Set[str]) -> Graph:
    """Exporters say "no bound" with the largest int64."""
    if not any((node.op, 1) in _HARMLESS for node in graph.nodes):
        return graph
    built = Builder.rewriting(graph)
    clipped = cache(lambda name, side: built.constant(graph.constants[name].clip(*side), name))
    for node in graph.nodes:
        inputs = list(node.inputs)
        for position, name in enumerate(inputs if node.outputs[0] not in on_host else ()):
            side, bound = _HARMLESS.get((node.op, position)), graph.constants.get(name)
            if side and bound is not None and bound.dtype == np.int64:
                inputs[position] = clipped(name, side)
        built.nodes.append(replace(node, inputs=tuple(inputs)))
    return built.rewritten(graph)
