"""Puts nodes in an order that can run, and finds the graphs that have none."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from heapq import heappop, heappush

from shadercache.errors import ModelError
from shadercache.graph.loops import captured_by, loop_spans
from shadercache.graph.model import Node


def in_order(nodes: Sequence[Node], given: set[str], wanted: Iterable[str]) -> tuple[Node, ...]:
    """Each node after those that it reads, and otherwise as the file has them."""
    defined = set(given)
    for name in (name for node in nodes for name in node.outputs if name):
        if name in defined:
            raise ModelError(f"the model defines {name!r} twice")
        defined.add(name)
    for name in (*wanted, *(name for node in nodes for name in node.inputs if name)):
        if name not in defined:
            raise ModelError(f"the model uses {name!r}, which nothing defines")

    awaited = [{name for name in node.inputs if name and name not in given} for node in nodes]
    # A loop starts once all that its body reads is there, so that its nodes stay together.
    for start, end in loop_spans(nodes):
        awaited[start] |= captured_by(nodes, start, end) - given
        for names in awaited[start + 1 : end]:
            names.add(nodes[start].outputs[0])
    readers = defaultdict(list)
    for index, names in enumerate(awaited):
        for name in names:
            readers[name].append(index)
    ready = [index for index, names in enumerate(awaited) if not names]
    ordered = []
    while ready:
        ordered.append(node := nodes[heappop(ready)])
        for name in node.outputs:
            for reader in readers[name]:
                awaited[reader].remove(name)
                if not awaited[reader]:
                    heappush(ready, reader)
    if len(ordered) < len(nodes):
        stuck = next(node for node, names in zip(nodes, awaited, strict=True) if names)
        raise ModelError(f"the model's graph has a cycle, at or before the {stuck}")
    return tuple(ordered)
