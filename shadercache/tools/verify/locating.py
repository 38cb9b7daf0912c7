"""Finds the first node whose result differs from the CPU's.

To ask a model for more outputs would undo its fusion, and so test other programs than those that
failed. Here they are added after the passes, and every node is launched as it was before.

A sound node differs too if it magnifies the rounding in its operands. So the CPU repeats each node
that differs on the device's own operands, and only one that still differs is blamed.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace

from shadercache.backends import open_backend
from shadercache.graph import Array, Node, TensorInfo
from shadercache.graph.origins import origins_of
from shadercache.graph.sequences import sequence_names
from shadercache.planner import PreparedGraph
from shadercache.planner.steps import choose_steps
from shadercache.runtime.executor import Executor
from shadercache.runtime.profiling.records import Profile
from shadercache.tools.verify.comparing import Comparison
from shadercache.tools.verify.reference import ReferenceValues

# So many elements are kept at once, on the device and again on the CPU.
_BATCH_ELEMENTS = 2**25


@dataclass(frozen=True)
class Divergence:
    """A result that differs, and the nodes and programs that made it."""

    nodes: tuple[str, ...]
    ops: tuple[str, ...]
    programs: tuple[str, ...]
    inputs: tuple[tuple[int | str | None, ...], ...]
    """The shapes that those programs were given."""
    result: Comparison
    amplified: bool
    """Whether no node is wrong, and these only magnify a small difference in their operands."""


def locate_divergence(
    prepared: PreparedGraph,
    profile: Profile,
    cpu: ReferenceValues,
    inputs: Mapping[str, Array],
    wrong_outputs: Iterable[str],
    compare: Callable[[str, Array, Array], Comparison],
) -> Divergence | None:
    """Find the first node that is wrong on its own operands, or else the first that differs."""
    on_host = {step.node.outputs for step in prepared.steps if step.on_host}
    nodes = _leading_to(wrong_outputs, prepared.graph.nodes)
    on_device = [node for node in nodes if node.outputs not in on_host]
    tensors = cpu.names - sequence_names(prepared.graph.nodes)
    checked = [name for node in on_device for name in node.outputs if name in tensors]
    operands = _nearest_before(nodes, set(checked))
    amplifying = None
    for names in _batches(checked, profile):
        read = sorted(set(names).union(*(operands[name] for name in names)))
        actual = _values(prepared, profile, read, inputs)
        reference = cpu.values(read, inputs, given={})
        for name in names:
            if (result := compare(name, actual[name], reference[name])).matches:
                continue
            given = {x: actual[x].astype(reference[x].dtype) for x in operands[name]}
            alone = compare(name, actual[name], cpu.values([name], inputs, given)[name])
            # The file has no name for what passes between the parts of one of its nodes.
            unseen = [x for x in on_device if name in x.outputs or not cpu.names & {*x.outputs}]
            if not alone.matches:
                return _describe(_leading_to([name], unseen), profile, alone, amplified=False)
            amplifying = amplifying or (_leading_to([name], unseen), profile, result)
    return _describe(*amplifying, amplified=True) if amplifying else None


def _nearest_before(nodes: Sequence[Node], checked: Set[str]) -> dict[str, Set[str]]:
    """For each value, those of `checked` that it is computed from with no other between."""
    nearest: dict[str, Set[str]] = {}
    for node in nodes:
        sources = ({x} if x in checked else nearest.get(x, ()) for x in node.inputs if x)
        nearest |= dict.fromkeys(node.outputs, frozenset().union(*sources))
    return nearest


def _leading_to(names: Iterable[str], nodes: Sequence[Node]) -> list[Node]:
    wanted, found = set(names), []
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.outputs):
            found.append(node)
            wanted.update(filter(None, node.inputs))
    return found[::-1]


def _batches(names: Iterable[str], profile: Profile) -> Iterator[list[str]]:
    sizes = {
        tensor.name: math.prod(axis for axis in tensor.shape or () if isinstance(axis, int))
        for kernel in profile.kernels
        for tensor in (*kernel.inputs, *kernel.outputs)
    }
    batch: list[str] = []
    elements = 0
    for name in names:
        batch.append(name)
        elements += sizes.get(name, 0)
        if elements >= _BATCH_ELEMENTS:
            yield batch
            batch, elements = [], 0
    if batch:
        yield batch


def _values(
    prepared: PreparedGraph, profile: Profile, names: Sequence[str], inputs: Mapping[str, Array]
) -> Mapping[str, Array]:
    _, dtypes = choose_steps(prepared.graph)
    outputs = tuple(TensorInfo(name, dtypes[name], None) for name in names)
    exposed = replace(prepared, graph=replace(prepared.graph, outputs=outputs))
    executor = Executor(exposed, open_backend(profile.device.backend, profile.device))
    try:
        return executor.run(inputs)
    finally:
        executor.close()


def _describe(
    nodes: Sequence[Node], profile: Profile, result: Comparison, *, amplified: bool
) -> Divergence:
    made = {name for node in nodes for name in node.outputs}
    kernels = [x for x in profile.kernels if any(y.name in made for y in x.outputs)]
    inner = {y.name for kernel in kernels for y in kernel.outputs}
    shapes = {x.name: x.shape or () for each in kernels for x in each.inputs if x.name not in inner}
    # The others are views, or belong to a branch that was not taken.
    active = [*(node for node in nodes[:-1] if not inner.isdisjoint(node.outputs)), nodes[-1]]
    origins = [origin for origin in origins_of(*active) if not origin.folded]
    return Divergence(
        nodes=tuple(origin.name for origin in origins),
        ops=tuple(origin.op for origin in origins),
        # What launches nothing is a view, and only a copy reads that back.
        programs=tuple(dict.fromkeys(kernel.program for kernel in kernels)) or ("copy",),
        inputs=tuple(shapes.values()),
        result=result,
        amplified=amplified,
    )
