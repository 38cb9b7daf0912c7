"""Merges an Add into the layer norm or RMS norm that reads its sum."""

from collections.abc import Callable
from dataclasses import replace

from shadercache.graph.fusion import count_readers
from shadercache.graph.model import Graph, Node
from shadercache.graph.origins import origins_of

_NORMS = ("LayerNormalization", "RMSNormalization")


def merge_residuals(graph: Graph, is_float: Callable[[str], bool]) -> Graph:
    """The merged node takes the Add's place, and also gives the sum if anything else reads it."""
    readers = count_readers(graph)
    nodes = {node.outputs: node for node in graph.nodes}
    for norm in graph.nodes:
        if norm.op not in _NORMS or len(norm.outputs) > 1 or not is_float(total := norm.inputs[0]):
            continue
        add = nodes.get((total,))
        if not add or (add.op, len(add.inputs)) != ("Add", 2) or add.attributes:
            continue
        if all(name in graph.constants for name in norm.inputs[1:] if name):
            del nodes[norm.outputs]
            nodes[add.outputs] = Node(
                "NormaliseSum",
                (*add.inputs, *norm.inputs[1:]),
                (*norm.outputs, total) if readers[total] > 1 else norm.outputs,
                {**norm.attributes, "uncentred": norm.op == "RMSNormalization"},
                norm.name,
                origins=origins_of(add, norm),
            )
    return replace(graph, nodes=tuple(nodes.values()))
