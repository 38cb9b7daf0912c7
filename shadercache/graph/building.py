"""Where a reader or a pass collects new nodes and constants, under names that are not taken."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from shadercache.graph.model import Array, Graph, Node
from shadercache.graph.quantised import Quantised


class Builder:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.nodes: list[Node] = []
        self.constants: dict[str, Array] = {}
        self.quantised: dict[str, Quantised] = {}
        self._taken = set(taken)
        self._repeats: Counter[str] = Counter()

    @classmethod
    def rewriting(cls, graph: Graph) -> Self:
        """With the graph's constants and names, but none of its nodes yet."""
        computed = (name for node in graph.nodes for name in node.outputs)
        builder = cls((*graph.constants, *(value.name for value in graph.inputs), *computed))
        builder.constants.update(graph.constants)
        builder.quantised.update(graph.quantised)
        builder._taken.update(graph.quantised)
        return builder

    def rewritten(self, graph: Graph) -> Graph:
        nodes = tuple(self.nodes)
        return replace(graph, nodes=nodes, constants=self.constants, quantised=self.quantised)

    def fresh(self, hint: str) -> str:
        name = hint
        while name in self._taken:
            self._repeats[hint] += 1
            name = f"{hint}~{self._repeats[hint]}"
        self._taken.add(name)
        return name

    def constant(self, value: Any, hint: str = "constant") -> str:
        name = self.fresh(hint)
        self.constants[name] = np.asarray(value)
        return name

    def keep(self, matrix: Quantised, hint: str = "weights") -> str:
        """Add a constant of floats that is held in its quantised form."""
        name = self.fresh(hint)
        self.quantised[name] = matrix
        return name

    def __call__(self, op: str, *inputs: str | Array | float, **attributes: Any) -> str:
        """Add a node, and return the name of its result. A bare number is a float32 constant."""
        return self.several(op, 1, *inputs, **attributes)[0]

    def several(
        self, op: str, results: int, *inputs: str | Array | float, **attributes: Any
    ) -> list[str]:
        """Add a node that has so many results."""
        names = tuple(
            str(x) if isinstance(x, str) else self.constant(np.asarray(x, getattr(x, "dtype", "f")))
            for x in inputs
        )
        outputs = [self.fresh(op) for _ in range(results)]
        self.nodes.append(Node(op, names, tuple(outputs), attributes))
        return outputs
