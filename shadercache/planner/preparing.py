"""All the work on a graph that needs neither a device nor input shapes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from shadercache.device import DeviceClass, Shader
from shadercache.graph import Array, Graph
from shadercache.graph.folding import drop_unused, fold_constants
from shadercache.graph.fusion import fuse
from shadercache.graph.idioms import recognise_idioms
from shadercache.planner.elements import FLOATS
from shadercache.planner.operators import OPERATORS
from shadercache.planner.steps import Step, choose_steps
from shadercache.programs import Program, shader_of
from shadercache.programs.kernels.movement import COPY


@dataclass(frozen=True)
class PreparedGraph:
    graph: Graph
    steps: tuple[Step, ...]
    programs: frozenset[Program]
    packers: Mapping[str, Callable[[Array], Array]]
    """How to lay out a constant. That is left for later, as compiling does not need it."""

    def shaders(self, device_class: DeviceClass) -> tuple[Shader, ...]:
        programs = sorted(self.programs, key=lambda program: program.name)
        return tuple(shader_of(program, device_class) for program in programs)

    def weights(self) -> Iterator[tuple[str, Array]]:
        """The constants that the device reads, each in the layout that its kernel wants."""
        wanted = {output.name for output in self.graph.outputs}
        for step in self.steps:
            wanted.update(
                name for name, on in zip(step.node.inputs, step.on_device, strict=True) if on
            )
        for name, array in self.graph.constants.items():
            if name in wanted:
                yield name, self._packed(name, array)

    def packed(self) -> Graph:
        """The graph with every constant laid out. It is all that `restore` needs."""
        constants = {name: self._packed(name, x) for name, x in self.graph.constants.items()}
        return drop_unused(replace(self.graph, constants=constants))

    def _packed(self, name: str, array: Array) -> Array:
        return np.asarray(self.packers[name](array) if name in self.packers else array, order="C")


def prepare(graph: Graph) -> PreparedGraph:
    graph = fold_constants(graph)
    # This refuses what is unsupported or malformed, so the passes below need not expect it.
    steps, dtypes = choose_steps(graph)
    on_host = {step.node.outputs[0] for step in steps if step.on_host}

    def is_float(name: str) -> bool:
        return dtypes.get(name) in FLOATS and name not in on_host

    with np.errstate(all="ignore"):
        graph = fuse(recognise_idioms(graph, is_float), is_float)
    graph, packers = _with_packed_weights(graph)
    return replace(restore(graph), packers=packers)


def restore(graph: Graph) -> PreparedGraph:
    """From what `PreparedGraph.packed` gave."""
    steps, _ = choose_steps(graph)
    programs = frozenset(COPY).union(*(step.programs for step in steps))
    return PreparedGraph(graph, tuple(steps), programs, {})


def _with_packed_weights(graph: Graph) -> tuple[Graph, dict[str, Callable[[Array], Array]]]:
    constants = dict(graph.constants)
    taken = {*constants, *(value.name for value in graph.inputs)}
    taken.update(name for node in graph.nodes for name in node.outputs)
    packers, nodes = {}, []
    for node in graph.nodes:
        pack, name = OPERATORS[node.op].pack, node.input(1)
        weights = constants.get(name)
        packing = pack(node, weights.shape) if pack and weights is not None else None
        if weights is None or packing is None:
            nodes.append(node)
            continue
        # Nodes that read one constant in the same way share its packed form.
        name = f"{name} for {node.op} in {node.attributes.get('group', 1)} groups"
        while name in taken:
            name += "'"
        constants[name], packers[name] = weights, packing.arrange
        nodes.append(replace(packing.node, inputs=(node.inputs[0], name, *node.inputs[2:])))
    return replace(graph, nodes=tuple(nodes), constants=constants), packers
