"""Merges dense layers that read the same input, such as attention's query, key and value.

Their weights are laid side by side, and the results are views of one wider product.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from shadercache.graph.activations import ACTIVATIONS
from shadercache.graph.budget import Budget
from shadercache.graph.building import Builder
from shadercache.graph.folding import drop_unused
from shadercache.graph.fusion import count_readers
from shadercache.graph.limits import LARGEST_PIECE
from shadercache.graph.loops import END, START
from shadercache.graph.model import Graph, Node
from shadercache.graph.origins import origins_of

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
    layers = [node for node in graph.nodes if _is_dense(node, graph)]
    widths = {node.outputs: graph.constants[node.inputs[1]].shape[1] for node in layers}
    widest = max([binding_bytes // (4 * _MOST_ROWS), *widths.values()])

    readers, outputs = count_readers(graph), {output.name for output in graph.outputs}
    families: defaultdict[Hashable, list[Node]] = defaultdict(list)
    stretch = 0  # No layer may move past the start or the end of a loop.
    for node in graph.nodes:
        stretch += node.op in (START, END)
        if node.outputs not in widths:
            continue
        # An output, or a row that starts inside a vector of four, would have to be copied out.
        is_viewable = node.outputs[0] not in outputs and not widths[node.outputs] % 4
        if is_viewable and readers[node.inputs[1]] == 1 and not node.input(3):
            depth = graph.constants[node.inputs[1]].shape[0]
            families[stretch, node.inputs[0], depth, node.attributes_key()].append(node)

    replacements: dict[tuple[str, ...], Sequence[Node]] = {}
    for family in families.values():
        own = [widths[node.outputs] for node in family]
        size = sum(graph.constants[node.inputs[1]].size for node in family)
        if len(own) > 1 and sum(own) <= widest and size <= LARGEST_PIECE and budget.try_spend(size):
            replacements |= {node.outputs: () for node in family}
            replacements[family[0].outputs] = _merged(built, family, own)
    built.nodes = [new for node in graph.nodes for new in replacements.get(node.outputs, [node])]
    return drop_unused(built.rewritten(graph))


def _is_dense(node: Node, graph: Graph) -> bool:
    weights = graph.constants.get(node.input(1))
    if node.op != "MatMul" or weights is None or node.inputs[0] in graph.constants:
        return False
    bias = graph.constants.get(node.input(2))
    has_plain_bias = not node.input(2) or (bias is not None and bias.shape == weights.shape[1:])
    return weights.ndim == 2 and weights.dtype == np.float32 and has_plain_bias


def _merged(built: Builder, family: Sequence[Node], widths: Sequence[int]) -> list[Node]:
    first, constants = family[0], built.constants
    weights = np.concatenate([constants[node.inputs[1]] for node in family], axis=1)
    inputs = [first.inputs[0], built.constant(weights, first.inputs[1])]
    if any(node.input(2) for node in family):
        biases = (
            constants.get(node.input(2), np.zeros(width, np.float32))
            for node, width in zip(family, widths, strict=True)
        )
        inputs.append(built.constant(np.concatenate(list(biases)), "bias"))
    whole, origins = (built.fresh(first.outputs[0]),), origins_of(*family)
    parts = tuple(node.outputs[0] for node in family)
    return [
        replace(first, inputs=tuple(inputs), outputs=whole, origins=origins),
        Node("Split", (*whole, built.constant(widths)), parts, {"axis": -1}, origins=origins),
    ]
