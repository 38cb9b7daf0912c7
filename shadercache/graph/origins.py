"""Keeps track, through the passes, of the nodes in the model's file that each node stands for."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from shadercache.graph.model import Graph, Node, Origin


def origins_of(*nodes: Node) -> tuple[Origin, ...]:
    return tuple(dict.fromkeys(each for node in nodes for each in node.origins or _own(node)))


def credit_removed(before: Graph, after: Graph, *, folded: bool) -> Graph:
    """Let the nodes of `after` stand for those of `before` that led to them, and are gone.

    Each is credited once, to its first reader. What has no reader left becomes `Graph.dropped`.
    """
    if len(before.nodes) == len(after.nodes):
        return after
    kept = {node.outputs for node in after.nodes}
    gone = {place: node for place, node in enumerate(before.nodes) if node.outputs not in kept}
    producers = {name: place for place, node in gone.items() for name in node.outputs if name}
    inputs = {node.outputs: node.inputs for node in before.nodes}
    # A definition may lose some of its parts, and still run.
    running = set(origins_of(*after.nodes))

    def claim(names: Iterable[str]) -> Iterator[Origin]:
        claimed, pending = {}, list(names)
        while pending:
            if (place := producers.get(pending.pop())) in gone:
                claimed[place] = gone.pop(place)
                pending += claimed[place].inputs
        for origin in origins_of(*(claimed[place] for place in sorted(claimed))):
            if not (folded and origin in running):
                yield origin._replace(folded=folded or origin.folded)

    nodes = []
    for node in after.nodes:
        absorbed = tuple(claim(inputs[node.outputs]))
        if absorbed:
            node = replace(node, origins=tuple(dict.fromkeys((*absorbed, *origins_of(node)))))
        nodes.append(node)
    constant_outputs = tuple(claim(output.name for output in before.outputs))
    unread = (origin for origin in origins_of(*gone.values()) if origin not in running)
    return replace(after, nodes=tuple(nodes), dropped=(*after.dropped, *constant_outputs, *unread))


def _own(node: Node) -> tuple[Origin, ...]:
    if node.op == "Switch":  # It and `Merge` are what the reader makes of an `If`.
        return ()
    return (node.source,)
