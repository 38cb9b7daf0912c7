"""Finds the nodes that need no launch: a cast that changes nothing, and a constant index."""

from collections.abc import Mapping, Set
from dataclasses import replace

import numpy as np

from shadercache.graph.budget import Budget
from shadercache.graph.element_types import is_cast_to
from shadercache.graph.folding import drop_unused
from shadercache.graph.model import Array, DType, Graph, Node
from shadercache.graph.origins import credit_removed, origins_of


def find_aliases(
    graph: Graph, dtypes: Mapping[str, DType], on_host: Set[str], budget: Budget
) -> Graph:
    """Drop casts from float32 to itself, which hide patterns, and let a Gather be a view."""
    outputs = {output.name for output in graph.outputs}
    aliases: dict[str, str] = {}
    nodes = []
    for original in graph.nodes:
        node = original
        if not aliases.keys().isdisjoint(node.inputs):
            node = replace(node, inputs=tuple(aliases.get(x, x) for x in node.inputs))
        x, y = node.input(0), node.outputs[0]
        if y in on_host or x in graph.constants:
            nodes.append(node)
        elif is_cast_to(node, np.float32) and dtypes[x] == np.float32 and y not in outputs:
            aliases[y] = x
        elif node.op == "Gather" and node.inputs[1] in graph.constants:
            nodes.append(_as_view(node, graph.constants[node.inputs[1]], budget) or node)
        else:
            nodes.append(node)
    return credit_removed(graph, drop_unused(replace(graph, nodes=tuple(nodes))), folded=True)


def _as_view(gather: Node, indices: Array, budget: Budget) -> Node | None:
    """Return a `Pick`, if the indices are evenly spaced and count from one end of the axis."""
    if indices.dtype.kind != "i" or not indices.size or not budget.try_spend(indices.size):
        return None
    flat = indices.ravel().astype(np.int64)
    first, steps = int(flat[0]), np.diff(flat)
    step = int(steps[0]) if steps.size else 1
    if not step or (steps != step).any() or flat.min() < 0 <= flat.max():
        return None
    attributes = {**gather.attributes, "first": first, "step": step, "shape": indices.shape}
    return replace(
        gather,
        op="Pick",
        inputs=gather.inputs[:1],
        attributes=attributes,
        origins=origins_of(gather),
    )
