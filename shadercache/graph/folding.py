"""Passes that remove nodes: those on constants, identities, and those that nothing reads."""

from collections import Counter
from collections.abc import Hashable, Set
from dataclasses import replace

import numpy as np

from shadercache.errors import ModelError, UnsupportedModelError
from shadercache.graph.branches import branches_of
from shadercache.graph.budget import Budget
from shadercache.graph.constants import ConstantPool
from shadercache.graph.element_types import is_cast_to
from shadercache.graph.host import HOST_OPERATORS, MALFORMED, cost, evaluate
from shadercache.graph.limits import LimitError
from shadercache.graph.model import Array, Graph, Node
from shadercache.graph.origins import credit_removed, origins_of
from shadercache.graph.views import is_taken, is_unreached

_SMALLEST_WEIGHT = 64
"""A branch must see a weight as the constant that it is. Smaller ones wait behind a `Switch`."""
_LARGE, _MOST_COPIES = 2**14, 2
"""A constant of this size that folding would copy more often is left for the device to derive."""


def fold_constants(graph: Graph, budget: Budget, *, halves: bool = True) -> Graph:
    """Evaluate the nodes that read only constants, as far as the budget goes.

    Folded float16 is float32. Without `halves`, such nodes are left, so that their types survive.
    """
    graph = _with_the_models_names(graph)
    folder = _Folder(graph, budget, halves, frozenset())
    folded = folder.folded()
    if folder.overused:  # Start again, without the copies that were made before that was known.
        folder = _Folder(graph, budget, halves, folder.overused)
        folded = folder.folded()
    # A node that fails is a fault only if every run needs it.
    branches = branches_of(folded) if folder.failures else {}
    for node in folded.nodes:
        if (error := folder.failures.get(node.outputs)) and node.outputs not in branches:
            raise ModelError(f"the {node} is malformed: {error}") from error
    return credit_removed(graph, folded, folded=True)


def makes_halves(node: Node) -> bool:
    """Return whether the node gives float16 whatever its operands are."""
    fill = node.attributes.get("value") if node.op == "ConstantOfShape" else None
    return is_cast_to(node, np.float16) or _is_half(fill)


def _is_half(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == np.float16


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
    def __init__(self, graph: Graph, budget: Budget, halves: bool, overused: Set[str]) -> None:
        self._graph, self._budget, self._halves = graph, budget, halves
        self.constants: dict[str, Array] = {}
        self.failures: dict[tuple[str, ...], Exception] = {}
        self.overused = set(overused)
        self._outputs = {output.name for output in graph.outputs}
        self._aliases: dict[str, str] = {}
        self._unreached: set[str] = set()
        self._pool = ConstantPool()
        self._results: dict[Hashable, list[Array | None]] = {}
        self._copied: Counter[str] = Counter()

    def folded(self) -> Graph:
        for name, value in self._graph.constants.items():
            self._define(name, value)
        with np.errstate(all="ignore"):
            nodes = tuple(filter(None, map(self._fold, self._graph.nodes)))
        return drop_unused(replace(self._graph, nodes=nodes, constants=self.constants))

    def _define(self, name: str, value: Array) -> None:
        first = self._pool.intern(name, value)
        self.constants[name] = self.constants.get(first, value)
        if first != name:
            self._aliases[name] = first

    def _fold(self, node: Node) -> Node | None:
        """Return what is left of the node."""
        if not self._aliases.keys().isdisjoint(node.inputs):
            node = replace(node, inputs=tuple(self._aliases.get(x, x) for x in node.inputs))
        try:
            return self._simplified(node)
        except (LimitError, UnsupportedModelError):
            return node  # A later stage refuses it, if it is needed.
        except MALFORMED as error:
            self.failures[node.outputs] = error
            return node

    def _simplified(self, node: Node) -> Node | None:
        if is_unreached(node, self._unreached) or not (live := self._decided(node)):
            self._unreached.update(filter(None, node.outputs))
            return None
        if live.op == "Identity" and live.input(0) and live.outputs[0] not in self._outputs:
            self._aliases[live.outputs[0]] = live.inputs[0]
            return None
        known = live.op in HOST_OPERATORS and all(x in self.constants for x in live.inputs if x)
        return None if known and self._evaluate(live) else live

    def _evaluate(self, node: Node) -> bool:
        """Make the node's results constants, and return whether that was done."""
        operands = [self.constants.get(name) for name in node.inputs]
        if not self._halves and (makes_halves(node) or any(map(_is_half, operands))):
            return False
        key = (node.op, node.inputs, node.attributes_key(), len(node.outputs))
        if key not in self._results:
            work = cost(node, operands)
            if self._is_barred(node, work) or not self._budget.try_spend(work):
                return False
            results = evaluate(node, operands)
            # A view costs nothing now, but is written out in full when it is stored.
            size = sum(y.size for y in results if y is not None and y is not operands[0])
            if self._is_barred(node, size) or not self._budget.try_spend(max(size - work, 0)):
                return False
            self._count_copies(node, size)
            self._results[key] = results
        for name, value in zip(node.outputs, self._results[key], strict=True):
            if name and value is not None:
                self._define(name, value)
        return True

    def _is_barred(self, node: Node, size: int) -> bool:
        return size >= _LARGE and not self.overused.isdisjoint(node.inputs)

    def _count_copies(self, node: Node, size: int) -> None:
        for name in set(filter(None, node.inputs)):
            if (whole := self.constants[name].size) >= _LARGE:
                self._copied[name] += min(size, whole)
                if self._copied[name] > _MOST_COPIES * whole:
                    self.overused.add(name)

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
