"""Cuts a weight that no binding would hold into pieces, each with a node of its own."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from shadercache.graph.building import Builder
from shadercache.graph.folding import drop_unused
from shadercache.graph.limits import LARGEST_PIECE, MOST_ELEMENTS
from shadercache.graph.model import Array, Graph, Node
from shadercache.graph.origins import origins_of
from shadercache.graph.quantised import Quantised
from shadercache.uniforms.strides import ceil_div, round_up

_ALIGNMENT = 16
"""Pieces of whole panels need no padding when they are packed."""
_GATHERS = ("Gather", "Lookup")
_Pieces = Callable[[str, int, int], list[str]]


def split_large_weights(graph: Graph) -> Graph:
    """Runs after fusion, so a product may have a bias, a residual and an activation."""
    every: dict[str, Array | Quantised] = {**graph.constants, **graph.quantised}
    large = {name: x for name, x in every.items() if _words(x) > LARGEST_PIECE}
    if not large:
        return graph
    built = Builder.rewriting(graph)
    tables = (large.get(node.input(0)) for node in graph.nodes if node.op in _GATHERS)
    tied = {x.shape[::-1] for x in tables if x is not None and len(x.shape) == 2}

    @cache  # Nodes that share a weight share its pieces.
    def pieces(name: str, axis: int, step: int) -> list[str]:
        x = every[name]
        starts = range(0, x.shape[axis], step)
        if isinstance(x, Quantised):
            return [built.keep(x.part(axis, start, start + step), name) for start in starts]
        return [built.constant(piece, name) for piece in np.split(x, starts[1:], axis)]

    for node in graph.nodes:
        first, weights = len(built.nodes), large.get(node.input(1))
        if node.op == "MatMul" and weights is not None and weights.shape in tied:
            _sum_over_pieces(built, pieces, node, _step(weights, 0))
        elif cut := _where_to_cut(node, graph, large):
            position, axis, _ = cut
            _split(built, pieces, node, _step(large[node.inputs[position]], axis), *cut)
        else:
            built.nodes.append(node)
            continue
        built.nodes[-1] = replace(built.nodes[-1], outputs=node.outputs, name=node.name)
        built.nodes[first:] = [replace(x, origins=origins_of(node)) for x in built.nodes[first:]]
    return drop_unused(built.rewritten(graph))


def _words(x: Array | Quantised) -> int:
    if isinstance(x, Quantised):
        return x.size * max(x.bits, 4) // 32 + 2 * len(x.levels) * x.blocks
    return x.size


def _step(x: Array | Quantised, axis: int) -> int:
    step = ceil_div(x.shape[axis], ceil_div(_words(x), LARGEST_PIECE))
    if isinstance(x, Quantised):
        return round_up(step, max(_ALIGNMENT, x.block if x.blocks > 1 else 0))
    return round_up(step, _ALIGNMENT) if step > 8 * _ALIGNMENT else step


def _where_to_cut(
    node: Node, graph: Graph, large: Mapping[str, Array | Quantised]
) -> tuple[int, int, int] | None:
    """The operand to cut, along which axis, and the axis of the result that follows that one."""
    position = next((place for place, name in enumerate(node.inputs) if name in large), None)
    if position is None:
        return None
    shape = large[node.inputs[position]].shape
    rank, bias = len(shape), node.input(2)
    if rank < 2 or (bias and bias not in graph.constants):
        return None
    ungrouped = node.attributes.get("group", 1) == 1
    match node.op, position:
        case "Gather" | "Lookup", 0:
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
    pieces: _Pieces,
    node: Node,
    step: int,
    position: int,
    axis: int,
    result_axis: int,
) -> None:
    name, bias, residual = node.inputs[position], node.input(2), node.input(3)
    attributes = dict(node.attributes)
    after_residual = {}
    if residual and "activation" in attributes:
        after_residual["activation"] = attributes.pop("activation")
    parts = []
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


def _sum_over_pieces(built: Builder, pieces: _Pieces, node: Node, step: int) -> None:
    """Cut a tied table along its depth, as its Gather does, so that the two share their pieces."""
    (x, name, *addends), scale = node.inputs, {"scale": node.attributes.get("scale", 1.0)}
    parts = pieces(name, 0, step)
    for index, part in enumerate(parts):
        is_last = index == len(parts) - 1
        bounds = index * step, MOST_ELEMENTS if is_last else (index + 1) * step, -1
        channels = built("Slice", x, *(np.array([bound]) for bound in bounds))
        total = built("MatMul", channels, part, *addends, **(node.attributes if is_last else scale))
        addends = ["", total]
