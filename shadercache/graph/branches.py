"""Which branch of an `If` each node lies in, once the reader has made it `Switch` and `Merge`."""

from dataclasses import replace

from shadercache.graph.building import Builder
from shadercache.graph.loops import START
from shadercache.graph.model import Graph, Node
from shadercache.graph.onnx.ordering import in_order

Branch = tuple[str, int]
"""A condition, and the value of it for which the branch is taken."""


def branches_of(graph: Graph) -> dict[tuple[str, ...], Branch]:
    """Return the innermost branch of each node that lies in one, by the node's outputs."""
    if all(node.op != "Merge" for node in graph.nodes):
        return {}
    nests: dict[str, tuple[Branch, ...]] = {}
    innermost = {}
    for node in reversed(graph.nodes):
        nest = next((nests[name] for name in node.outputs if name in nests), ())
        if nest:
            innermost[node.outputs] = nest[-1]
        outer = nest[:-1] if node.op == "Switch" else nest
        nests.update((name, outer) for name in node.inputs if name)
        if node.op == "Merge" and len(node.inputs) == 3:
            then, otherwise, condition = node.inputs
            nests[then], nests[otherwise] = (*nest, (condition, 1)), (*nest, (condition, 0))
    return innermost


def guard_branches(graph: Graph) -> Graph:
    """Put a `Switch` before each node of a branch that reads only constants, or starts a loop.

    Nothing else would keep it from running, and perhaps failing, when its branch is not taken.
    """
    if not (branches := branches_of(graph)):
        return graph
    built = Builder.rewriting(graph)

    def guarded(node: Node) -> Node:
        constant = node.input(0) and all(name in graph.constants for name in node.inputs if name)
        if not (constant or node.op == START) or node.outputs not in branches:
            return node
        condition, when = branches[node.outputs]
        first = built("Switch", node.inputs[0], condition, when=when)
        return replace(node, inputs=(first, *node.inputs[1:]))

    for node in graph.nodes:
        built.nodes.append(guarded(node))
    given = {*graph.constants, *graph.quantised, *(value.name for value in graph.inputs)}
    return replace(graph, nodes=in_order(built.nodes, given, ()))
