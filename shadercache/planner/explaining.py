"""What becomes of each node of a model. It needs no device, and compiles nothing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from shadercache.device import Target
from shadercache.errors import UnsupportedModelError
from shadercache.graph import Graph, ModelSource, read_model
from shadercache.graph.model import Origin
from shadercache.graph.origins import origins_of
from shadercache.planner.prepared import PreparedGraph
from shadercache.planner.steps import Problem, Step, attempt_steps, tally
from shadercache.programs import Program
from shadercache.programs.kernel import launchable
from shadercache.programs.kernels.movement import COPY

Role = Literal["unsupported", "unknown", "device", "host", "folded", "unused"]


@dataclass(frozen=True)
class NodeExplanation:
    """One node of the model's file.

    Attributes:
        role: Where it runs, or why it does not. After an unsupported node it is "unknown".
        programs: Those that it chooses from, by shape. With only "copy", it may launch nothing.
        fused_into: The name of the node that does its work, if that is another.
        reason: What about it is unsupported.
    """

    name: str
    op: str
    role: Role
    programs: tuple[str, ...] = ()
    fused_into: str | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Explanation:
    """`programs` is all that loading makes ready. A model that cannot load has none.

    Before a device is known, it leaves out the variants that only a hardware GPU needs.
    """

    nodes: tuple[NodeExplanation, ...]
    programs: tuple[str, ...]
    unsupported: tuple[str, ...]


def explain_model(model: ModelSource) -> Explanation:
    """What is unsupported is listed, not raised."""
    # A loaded model needs no passes.
    from shadercache.planner.preparing import budget_for, prepare, simplify

    try:
        graph = read_model(model)
    except UnsupportedModelError as error:
        return Explanation((), (), (str(error),))
    try:
        return explain_prepared(prepare(graph))
    except UnsupportedModelError as error:
        refusal = str(error)
    try:
        graph = simplify(graph, budget_for(graph))
    except UnsupportedModelError as error:
        return Explanation((), (), (str(error),))
    steps, _, problems = attempt_steps(graph)
    return Explanation(
        _nodes(graph, steps, problems, None), (), tuple(tally(problems) or [refusal])
    )


def explain_prepared(prepared: PreparedGraph, target: Target | None = None) -> Explanation:
    nodes = _nodes(prepared.graph, prepared.steps, (), target)
    return Explanation(nodes, _names(prepared.programs, target), ())


def _names(programs: Iterable[Program], target: Target | None) -> tuple[str, ...]:
    return tuple(sorted(program.name for program in launchable(programs, target)))


def _nodes(
    graph: Graph, steps: Iterable[Step], problems: Iterable[Problem], target: Target | None
) -> tuple[NodeExplanation, ...]:
    step_of = {step.node.outputs: step for step in steps}
    reasons = {_leader(origins_of(node)): what for node, what in problems if node}
    # A definition or a TFLite operator is several steps, and a fused step several origins.
    parts: defaultdict[Origin, list[Step | None]] = defaultdict(list)
    leaders = {}
    for node in graph.nodes:
        origins = origins_of(node)
        for origin in origins:
            parts[origin].append(step_of.get(node.outputs))
            if not origin.folded and origin != (leader := _leader(origins)) and leader:
                leaders[origin] = leader.name
    return (
        *(_node(x, own, leaders.get(x), reasons.get(x), target) for x, own in parts.items()),
        *(
            NodeExplanation(x.name, x.op, "folded" if x.folded else "unused")
            for x in dict.fromkeys(graph.dropped)
            if x not in parts
        ),
    )


def _leader(origins: Iterable[Origin]) -> Origin | None:
    return next((origin for origin in origins if not origin.folded), None)


def _node(
    origin: Origin,
    steps: Sequence[Step | None],
    fused_into: str | None,
    reason: str | None,
    target: Target | None,
) -> NodeExplanation:
    name, op = origin.name, origin.op
    if origin.folded:
        return NodeExplanation(name, op, "folded")
    if None in steps:
        return NodeExplanation(name, op, "unsupported" if reason else "unknown", reason=reason)
    on_device = [step for step in steps if step and not step.on_host]
    if not on_device:
        return NodeExplanation(name, op, "host")
    programs = {program for step in on_device for program in step.programs} or COPY
    return NodeExplanation(name, op, "device", _names(programs, target), fused_into)
