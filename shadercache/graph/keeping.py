"""Decides which quantised matrices stay so: those that a product or a lookup reads as they are."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import permutations

import numpy as np

from shadercache.graph.budget import Budget
from shadercache.graph.building import Builder
from shadercache.graph.element_types import code_of, is_cast_to
from shadercache.graph.folding import drop_unused
from shadercache.graph.model import Graph, Node
from shadercache.graph.origins import credit_removed, origins_of
from shadercache.graph.quantised import Quantised

_OF_FLOATS = {"to": code_of(np.float32)}


def weights_of(node: Node) -> tuple[int, bool] | None:
    """Return which input may be a packed matrix, and whether its lines are then the columns."""
    attributes = node.attributes
    match node.op:
        case "MatMul":
            return 1, True
        case "Gemm" if not attributes.get("transA") and attributes.get("beta", 1) == 1:
            return 1, not attributes.get("transB")
        case "Gather" | "Lookup" if attributes.get("axis", 0) in (0, -2):
            return 0, False
    return None


def keep_or_widen(graph: Graph, budget: Budget) -> Graph:
    """Give each node that can read a quantised matrix its own, and the others float constants."""
    if not graph.quantised:
        return graph
    built = Builder.rewriting(graph)
    built.quantised.clear()
    views = dict(graph.quantised)
    for node in graph.nodes:
        if (x := views.get(node.input(0))) and (view := _view(node, x)):
            views[node.outputs[0]] = view
        position, by_columns = weights_of(node) or (0, None)
        matrix = None if by_columns is None else views.get(node.input(position))
        if matrix and (rows := (matrix.T if by_columns else matrix).in_rows()):
            budget.spend(len(rows.levels) * rows.blocks)
            name = built.keep(rows.T if by_columns else rows, node.inputs[position])
            node = node.with_input(position, name)
            if node.op == "Gather":
                node = replace(node, op="Lookup", attributes=_OF_FLOATS, origins=origins_of(node))
        built.nodes.append(node)
    kept = credit_removed(graph, drop_unused(built.rewritten(graph)), folded=True)
    return with_floats(kept, graph.quantised, budget)


def with_floats(graph: Graph, matrices: Mapping[str, Quantised], budget: Budget) -> Graph:
    """Widen those of the matrices that a node still reads."""
    constants = dict(graph.constants)
    read = {name for node in graph.nodes for name in node.inputs}
    for name, matrix in matrices.items():
        if name in read:
            budget.spend(matrix.size)
            constants[name] = matrix.widened()
    return replace(graph, constants=constants)


def attach_biases(graph: Graph) -> Graph:
    """Let a product of quantised weights take the bias that follows, as fusion does for floats."""
    if not graph.quantised:
        return graph
    readers = Counter(name for node in graph.nodes for name in node.inputs)
    readers.update(output.name for output in graph.outputs)
    nodes: dict[tuple[str, ...], Node] = {}

    def is_bias(name: str, weights: Quantised) -> bool:
        return name in graph.constants and graph.constants[name].shape == weights.shape[1:]

    for original in graph.nodes:
        node = original
        for name, other in permutations(node.inputs) if node.op == "Add" else ():
            first = nodes.get((name,)) if readers[name] == 1 and not node.attributes else None
            if first and first.op == "MatMul" and len(first.inputs) == 2 and not first.attributes:
                weights = graph.quantised.get(first.inputs[1])
                if weights and is_bias(other, weights):
                    del nodes[first.outputs]
                    inputs, origins = (*first.inputs, other), origins_of(first, node)
                    node = replace(first, inputs=inputs, outputs=node.outputs, origins=origins)
        nodes[node.outputs] = node
    return replace(graph, nodes=tuple(nodes.values()))


def _view(node: Node, x: Quantised) -> Quantised | None:
    """A float16 model is computed in float32, so its weights need not be rounded."""
    if node.op == "Transpose" and node.attributes.get("perm", (1, 0)) == (1, 0):
        return x.T
    same = node.op == "Identity" or is_cast_to(node, np.float32) or is_cast_to(node, np.float16)
    return x if same else None
