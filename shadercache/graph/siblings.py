"""Merges dense layers that read the same input, such as attention's query, key and value.

Their weights are laid side by side, and the results are views of one wider product.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shadercache.graph.activations import ACTIVATIONS
from shadercache.graph.budget import Budget
from shadercache.graph.building import Builder
from shadercache.graph.folding import drop_unused
from shadercache.graph.fusion import count_readers
from shadercache.graph.limits import LARGEST_PIECE
from shadercache.graph.loops import END, START
from shadercache.graph.model import Array, Graph, Node
from shadercache.graph.origins import origins_of
from shadercache.graph.quantised import Quantised

Weights = Array | Quantised

_MOST_ROWS = 2**16
"""A merged result that is the widest of its model must fit a binding with so many rows."""


def gates(graph: Graph) -> Iterator[str]:
    """Yield each `gate` of `activation(gate) * up`, where the two are sibling layers.

    They can merge only if the activation stays out of the product, and joins the Mul instead.
    """
    producers = {node.outputs[0]: node for node in graph.nodes}

    def layer_input(name: str) -> str | None:
        node = producers.get(name)
        if node and node.op == "Add":
            node = next(filter(None, map(producers.get, node.inputs)), None)
        return node.inputs[0] if node and node.op in ("Gemm", "MatMul") else None

    for node in graph.nodes:
        if node.op == "Mul":
            for activated, up in zip(node.inputs, reversed(node.inputs), strict=True):
                gate = producers.get(activated)
                x = gate and gate.op in ACTIVATIONS and layer_input(gate.inputs[0])
                if gate and x and x == layer_input(up):
                    yield gate.inputs[0]


def merge_siblings(graph: Graph, binding_bytes: int, budget: Budget) -> Graph:
    """Runs after fusion, so a product may have a bias, a residual and an activation."""
    built = Builder.rewriting(graph)
    weights_of = {node.outputs: x for node in graph.nodes if (x := _dense(node, graph)) is not None}
    widest = max([binding_bytes // (4 * _MOST_ROWS), *(x.shape[1] for x in weights_of.values())])
    replacements: dict[tuple[str, ...], Sequence[Node]] = {}
    for family in _families(graph, weights_of):
        weights = [weights_of[node.outputs] for node in family]
        size = sum(x.size for x in weights)
        fits = size <= LARGEST_PIECE and sum(x.shape[1] for x in weights) <= widest
        if len(family) > 1 and fits and budget.try_spend(size):
            replacements |= {node.outputs: () for node in family}
            replacements[family[0].outputs] = _merged(built, family, weights)
    built.nodes = [new for node in graph.nodes for new in replacements.get(node.outputs, [node])]
    return drop_unused(built.rewritten(graph))


def _dense(node: Node, graph: Graph) -> Weights | None:
    """Return the weights of a product by a constant matrix, whose bias is a constant row."""
    weights = graph.constants.get(node.input(1), graph.quantised.get(node.input(1)))
    if node.op != "MatMul" or weights is None or node.inputs[0] in graph.constants:
        return None
    bias = graph.constants.get(node.input(2))
    has_plain_bias = not node.input(2) or (bias is not None and bias.shape == weights.shape[1:])
    return weights if len(weights.shape) == 2 and has_plain_bias else None


def _families(graph: Graph, weights_of: Mapping[tuple[str, ...], Weights]) -> Iterable[list[Node]]:
    """Group the layers that differ only in their weights, which nothing else reads."""
    readers, outputs = count_readers(graph), {output.name for output in graph.outputs}
    # Each reader of a quantised matrix has its own name for it.
    users = Counter(x.levels.ctypes.data for x in graph.quantised.values())
    families: defaultdict[Hashable, list[Node]] = defaultdict(list)
    stretch = 0  # No layer may move past the start or the end of a loop.
    for node in graph.nodes:
        stretch += node.op in (START, END)
        weights = weights_of.get(node.outputs)
        if weights is None or node.input(3) or readers[node.inputs[1]] > 1:
            continue
        # An output, or a row that starts inside a vector of four, would have to be copied out.
        if node.outputs[0] in outputs or weights.shape[1] % 4:
            continue
        form: Hashable = None
        if isinstance(weights, Quantised):
            levels = weights.levels
            if users[levels.ctypes.data] > 1:
                continue
            form = weights.bits, weights.block, levels.dtype, levels.shape[1]
        key = stretch, node.inputs[0], node.attributes_key(), weights.shape[0], form
        families[key].append(node)
    return families.values()


def _merged(built: Builder, family: Sequence[Node], weights: Sequence[Any]) -> list[Node]:
    first, widths = family[0], [x.shape[1] for x in weights]
    if isinstance(weights[0], Quantised):
        inputs = [first.inputs[0], built.keep(_side_by_side(weights), first.inputs[1])]
    else:
        inputs = [first.inputs[0], built.constant(np.hstack(weights), first.inputs[1])]
    if any(node.input(2) for node in family):
        biases = [
            built.constants.get(node.input(2), np.zeros(width, np.float32))
            for node, width in zip(family, widths, strict=True)
        ]
        inputs.append(built.constant(np.concatenate(biases), "bias"))
    whole, origins = (built.fresh(first.outputs[0]),), origins_of(*family)
    parts = tuple(node.outputs[0] for node in family)
    return [
        replace(first, inputs=tuple(inputs), outputs=whole, origins=origins),
        Node("Split", (*whole, built.constant(widths)), parts, {"axis": -1}, origins=origins),
    ]


def _side_by_side(matrices: Sequence[Quantised]) -> Quantised:
    """Join matrices of one form, whose lines are their columns. Nothing is unpacked."""
    shapes = [(len(x.levels), x.blocks) for x in matrices]
    return replace(
        matrices[0],
        levels=np.vstack([x.levels for x in matrices]),
        scales=np.vstack(list(map(np.broadcast_to, [x.scales for x in matrices], shapes))),
        zeros=np.vstack(list(map(np.broadcast_to, [x.zeros for x in matrices], shapes))),
    )
