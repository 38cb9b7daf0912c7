"""Cuts a weight that no binding would hold into pieces, each with a node of its own."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from shadercache.graph.building import Builder
from shadercache.graph.folding import drop_unused
from shadercache.graph.limits import LARGEST_PIECE
from shadercache.graph.model import Graph, Node
from shadercache.graph.origins import origins_of
from shadercache.uniforms.strides import ceil_div, round_up

_ALIGNMENT = 16
"""Pieces of whole panels need no padding when they are packed."""


def split_large_weights(graph: Graph) -> Graph:
    """Runs after fusion, so a product may have a bias, a residual and an activation."""
    large = {name for name, value in graph.constants.items() if value.size > LARGEST_PIECE}
    if not large:
        return graph
    built = Builder.rewriting(graph)

    @cache  # Nodes that share a weight share its pieces.
    def pieces(name: str, axis: int, step: int) -> list[str]:
        value = built.constants[name]
        cuts = range(step, value.shape[axis], step)
        return [built.constant(piece, name) for piece in np.split(value, cuts, axis)]

    for node in graph.nodes:
        cut = None if large.isdisjoint(node.inputs) else _where_to_cut(node, graph, large)
        if cut:
            _split(built, pieces, node, *cut)
        else:
            built.nodes.append(node)
    return drop_unused(built.rewritten(graph))


def _where_to_cut(node: Node, graph: Graph, large: set[str]) -> tuple[int, int, int] | None:
    """The operand to cut, along which axis, and the axis of the result that follows that one."""
    position = next(place for place, name in enumerate(node.inputs) if name in large)
    shape = graph.constants[node.inputs[position]].shape
    rank, bias = len(shape), node.input(2)
    if rank < 2 or (bias and bias not in graph.constants):
        return None
    ungrouped = node.attributes.get("group", 1) == 1
    match node.op, position:
        case "Gather", 0:
            along = node.attributes.get("axis", 0) % rank
            axis = max(set(range(rank)) - {along}, key=shape.__getitem__)
            return 0, axis, axis if axis < along else axis - rank
        case "MatMul", 1:
            return 1, rank - 1, -1
        case "Gemm", 1 if not bias:
            return 1, 0 if node.attributes.get("transB") else 1, -1
        case "Conv", 1 if ungrouped:
            return 1, 0, 1
        case "ConvTranspose", 1 if ungrouped:
            return 1, 1, 1
    return None


def _split(
    built: Builder,
    pieces: Callable[[str, int, int], list[str]],
    node: Node,
    position: int,
    axis: int,
    result_axis: int,
) -> None:
    name, bias, residual = node.inputs[position], node.input(2), node.input(3)
    weights = built.constants[name]
    extent = weights.shape[axis]
    step = ceil_div(extent, ceil_div(weights.size, LARGEST_PIECE))
    if step > 8 * _ALIGNMENT:
        step = round_up(step, _ALIGNMENT)

    attributes = dict(node.attributes)
    after_residual = {}
    if residual and "activation" in attributes:
        after_residual["activation"] = attributes.pop("activation")
    parts, first = [], len(built.nodes)
    for index, piece in enumerate(pieces(name, axis, step)):
        inputs = list(node.inputs[:2])
        inputs[position] = piece
        if bias:
            inputs.append(pieces(bias, 0, step)[index])
        parts.append(built.fresh(node.outputs[0]))
        built.nodes.append(
            replace(node, inputs=tuple(inputs), outputs=(parts[-1],), attributes=attributes)
        )
    joined = built("Concat", *parts, axis=result_axis)
    if residual:
        built("Add", joined, residual, **after_residual)
    built.nodes[-1] = replace(built.nodes[-1], outputs=node.outputs, name=node.name)
    built.nodes[first:] = [replace(part, origins=origins_of(node)) for part in built.nodes[first:]]
