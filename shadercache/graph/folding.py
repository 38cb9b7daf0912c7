"""Passes that remove nodes: those on constants, identities, and those that nothing reads."""

from dataclasses import replace

import numpy as np

from shadercache.errors import ModelError
from shadercache.graph.host import HOST_OPERATORS, MALFORMED, cost, evaluate
from shadercache.graph.model import Graph, Node
from shadercache.graph.origins import credit_removed, origins_of
from shadercache.graph.views import is_taken, is_unreached

# Folding may make this many elements, and so many for each that the model has. Whatever is left
# runs on the device, which refuses a tensor that is too large before it allocates anything.
_ALLOWANCE, _ALLOWANCE_PER_ELEMENT = 2**22, 16
# A branch must see a weight as the constant that it is. Smaller constants wait behind their
# `Switch`, because the branch that is not taken often makes no sense of them.
_SMALLEST_WEIGHT = 64


def fold_constants(graph: Graph) -> Graph:
    graph = _with_the_models_names(graph)
    folder = _Folder(graph)
    nodes = []
    with np.errstate(all="ignore"):
        for node in graph.nodes:
            try:
                if left := folder.fold(node):
                    nodes.append(left)
            except MALFORMED as error:
                raise ModelError(f"the {node} is malformed: {error}") from error
    left_over = drop_unused(replace(graph, nodes=tuple(nodes), constants=folder.constants))
    return credit_removed(graph, left_over, folded=True)


def _with_the_models_names(graph: Graph) -> Graph:
    """A definition ends in an `Identity`, which must not take the result's name with it."""
    parts = {name: node for node in graph.nodes if node.within for name in node.outputs}
    for output in graph.outputs:
        parts.pop(output.name, None)
    names: dict[str, str] = {}
    nodes = []
    for node in reversed(graph.nodes):
        part = parts.get(node.input(0)) if node.op == "Identity" else None
        if part and origins_of(part) == origins_of(node) and node.inputs[0] not in names:
            names[node.inputs[0]] = names.get(node.outputs[0], node.outputs[0])
        else:
            nodes.append(node)

    def renamed(node: Node) -> Node:
        if names.keys().isdisjoint((*node.inputs, *node.outputs)):
            return node
        inputs, outputs = ([names.get(x, x) for x in side] for side in (node.inputs, node.outputs))
        return replace(node, inputs=tuple(inputs), outputs=tuple(outputs))

    return replace(graph, nodes=tuple(map(renamed, reversed(nodes)))) if names else graph


class _Folder:
    def __init__(self, graph: Graph) -> None:
        self.constants = dict(graph.constants)
        self._outputs = {output.name for output in graph.outputs}
        self._aliases: dict[str, str] = {}
        self._unreached: set[str] = set()
        elements = sum(value.size for value in graph.constants.values())
        self._allowance = _ALLOWANCE + _ALLOWANCE_PER_ELEMENT * elements

    def fold(self, node: Node) -> Node | None:
        """What is left of the node."""
        if not self._aliases.keys().isdisjoint(node.inputs):
            node = replace(node, inputs=tuple(self._aliases.get(x, x) for x in node.inputs))
        if is_unreached(node, self._unreached) or not (live := self._decided(node)):
            self._unreached.update(filter(None, node.outputs))
            return None
        if live.op in HOST_OPERATORS and all(x in self.constants for x in live.inputs if x):
            operands = [self.constants.get(name) for name in live.inputs]
            if (needed := cost(live, operands)) <= self._allowance:
                self._allowance -= needed
                results = zip(live.outputs, evaluate(live, operands), strict=True)
                self.constants.update((name, y) for name, y in results if name and y is not None)
                return None
        if live.op == "Identity" and live.input(0) and live.outputs[0] not in self._outputs:
            self._aliases[live.outputs[0]] = live.inputs[0]
            return None
        return live

    def _decided(self, node: Node) -> Node | None:
        """A `Switch` or `Merge` whose condition is known is an identity, or is never reached."""
        if node.op not in ("Switch", "Merge"):
            return node
        first, condition = self.constants.get(node.input(0)), self.constants.get(node.inputs[-1])
        if condition is None:
            is_weight = node.op == "Switch" and first is not None and first.size >= _SMALLEST_WEIGHT
            return Node("Identity", node.inputs[:1], node.outputs) if is_weight else node
        if node.op == "Merge":
            source = node.inputs[0 if is_taken(condition, when=1) else 1]
        elif is_taken(condition, **node.attributes):
            source = node.inputs[0]
        else:
            return None
        if source in self._unreached:
            return None
        return Node("Identity", (source,), node.outputs, origins=origins_of(node))


def drop_unused(graph: Graph) -> Graph:
    used = {output.name for output in graph.outputs}
    nodes = []
    for node in reversed(graph.nodes):
        if not used.isdisjoint(node.outputs):
            nodes.append(node)
            used.update(filter(None, node.inputs))
    constants = {name: value for name, value in graph.constants.items() if name in used}
    return replace(graph, nodes=tuple(reversed(nodes)), constants=constants)
