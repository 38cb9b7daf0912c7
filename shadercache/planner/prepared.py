"""A graph that is ready to plan. A warm start needs only this, and none of the passes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from shadercache.device import Shader, Target
from shadercache.graph import Array, Graph
from shadercache.graph.limits import memory_as_limit
from shadercache.planner.steps import Step, choose_steps
from shadercache.programs import Program, shaders_of
from shadercache.programs.kernels.movement import COPY

_FEW = 8
"""Constants are few if they take less than one byte in so many."""


@dataclass(frozen=True, eq=False)
class PreparedGraph:
    graph: Graph
    steps: tuple[Step, ...]
    programs: frozenset[Program]
    packers: Mapping[str, Callable[[Array], Array]]
    """How to lay out a constant. That is left for later, as compiling does not need it."""

    def shaders(self, target: Target) -> tuple[Shader, ...]:
        programs = sorted(self.programs, key=lambda program: program.name)
        return shaders_of(programs, target)

    def weights(self) -> Iterator[tuple[str, Array]]:
        """Yield the constants that the device reads, each in the layout that its kernel wants."""
        wanted = {output.name for output in self.graph.outputs}
        for step in self.steps:
            wanted.update(
                name for name, on in zip(step.node.inputs, step.on_device, strict=True) if on
            )
        for name, array in self.graph.constants.items():
            if name in wanted:
                yield name, self._arranged(name, array)

    def packed(self) -> Graph:
        """Return the graph with every constant laid out, which is all that `restore` needs."""
        constants = {name: self._arranged(name, x) for name, x in self.graph.constants.items()}
        # A few biases that are still views of the model's file would keep all of it in memory.
        rest = {id(x): x for name, x in constants.items() if name not in self.packers}
        if _FEW * sum(x.nbytes for x in rest.values()) < sum(x.nbytes for x in constants.values()):
            copies = {key: x.copy() for key, x in rest.items()}
            constants = {name: copies.get(id(x), x) for name, x in constants.items()}
        return replace(self.graph, constants=constants)

    @memory_as_limit()
    def _arranged(self, name: str, array: Array) -> Array:
        return np.asarray(self.packers[name](array) if name in self.packers else array, order="C")


def restore(graph: Graph) -> PreparedGraph:
    """Rebuild a prepared graph from what `PreparedGraph.packed` gave."""
    steps, _ = choose_steps(graph)
    programs = frozenset(COPY).union(*(step.programs for step in steps))
    return PreparedGraph(graph, tuple(steps), programs, {})
