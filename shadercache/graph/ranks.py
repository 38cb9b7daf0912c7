"""Works out the ranks that follow from a graph alone, through its most common operators."""

import numpy as np

from shadercache.graph.model import Graph, Node

_LIKE_THE_FIRST = frozenset(
    (
        *("Cast", "Concat", "Identity", "LayerNormalization", "Neg", "Not", "Pad", "Slice"),
        *("Softmax", "Split", "Sqrt", "Tanh", "Tile", "Transpose", "Trilu"),
    )
)
_BROADCASTING = frozenset(
    ("Add", "And", "Div", "Equal", "Greater", "Less", "Mul", "Or", "Pow", "Sub", "Where")
)


def known_ranks(graph: Graph) -> dict[str, int]:
    """Return the rank of each value that has the same one whatever the inputs are."""
    ranks = {x.name: len(x.shape) for x in graph.inputs if x.shape is not None}
    ranks |= {name: x.ndim for name, x in graph.constants.items()}
    lengths = {name: x.size for name, x in graph.constants.items() if x.ndim == 1}
    for node in graph.nodes:
        if (rank := _rank(node, ranks, lengths)) is not None:
            ranks |= dict.fromkeys(node.outputs[: None if node.op == "Split" else 1], rank)
        if rank == 1 and node.op == "Unsqueeze":
            lengths[node.outputs[0]] = 1
        elif node.op == "Concat" and all(name in lengths for name in node.inputs):
            lengths[node.outputs[0]] = sum(lengths[name] for name in node.inputs)
        elif node.op == "Shape" and not node.attributes and node.inputs[0] in ranks:
            lengths[node.outputs[0]] = ranks[node.inputs[0]]
    return ranks


def _rank(node: Node, ranks: dict[str, int], lengths: dict[str, int]) -> int | None:
    """`lengths` are those of vectors, such as the shape that a Reshape is given."""
    op, first, length = node.op, ranks.get(node.input(0)), lengths.get(node.input(1))
    given = [ranks[name] for name in node.inputs if name in ranks]
    if op == "Transpose" and "perm" in node.attributes:
        return len(node.attributes["perm"])
    if op in ("Range", "Shape"):
        return 1
    if op == "Reshape":
        return length
    if first is None or op in _LIKE_THE_FIRST:
        return first
    if op == "Unsqueeze" and "axes" in node.attributes:
        return first + int(np.size(node.attributes["axes"]))
    if op in ("Expand", "Unsqueeze") and length is not None:
        return max(first, length) if op == "Expand" else first + length
    if len(given) < len(node.inputs):
        return None
    if op == "Gather":
        return sum(given) - 1
    return max(given) if op in _BROADCASTING or (op == "MatMul" and min(given) > 1) else None
