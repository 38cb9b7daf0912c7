"""Gives each node its types and programs, or lists all that is not supported."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from shadercache.errors import ModelError, UnsupportedModelError
from shadercache.graph.model import REFUSAL, DType, Graph, Node
from shadercache.planner.elements import ALL_TYPES, FLOAT, computed_as
from shadercache.planner.operators import OPERATORS
from shadercache.planner.operators.registry import Unsupported, Use
from shadercache.planner.placement import place
from shadercache.programs import Program

Problem = tuple[Node | None, str]
"""What is not supported, after the node that has it, if one does."""


class Step(NamedTuple):
    node: Node
    form: int
    """The same number for steps that differ only in the names of their node and its values."""
    on_host: bool
    on_device: tuple[bool, ...]
    """For each input, whether the step wants it as a tensor."""
    keywords: Mapping[str, Any]
    programs: frozenset[Program]
    result_types: Sequence[DType]


def steps_for(names: Iterable[str], steps: Sequence[Step]) -> tuple[Step, ...]:
    """Return the steps that these values depend on."""
    needed, kept = set(names), []
    for step in reversed(steps):
        if not needed.isdisjoint(step.node.outputs):
            needed.update(filter(None, step.node.inputs))
            kept.append(step)
    return tuple(reversed(kept))


def choose_steps(graph: Graph) -> tuple[list[Step], dict[str, DType]]:
    """A step for each node, and the type that every value is computed in."""
    steps, dtypes, problems = attempt_steps(graph)
    if problems:
        listed = "".join(f"\n  {line}" for line in tally(problems))
        raise UnsupportedModelError(
            f"{graph.name!r} uses what shadercache does not support:{listed}"
        )
    return steps, dtypes


def tally(problems: Iterable[Problem]) -> list[str]:
    return [
        what + (f" ({count} nodes)" if count > 1 else "")
        for what, count in sorted(Counter(what for _, what in problems).items())
    ]


def attempt_steps(graph: Graph) -> tuple[list[Step], dict[str, DType], list[Problem]]:
    """A node that has a problem gets no step, and nor do those that depend on it."""
    dtypes = {value.name: computed_as(value.dtype) for value in graph.inputs}
    dtypes |= {name: computed_as(array.dtype) for name, array in graph.constants.items()}
    dtypes |= dict.fromkeys(graph.quantised, FLOAT)
    on_host = place(graph).computed
    steps = []
    first_of_form: dict[Hashable, Step] = {}
    problems: list[Problem] = []
    for node in graph.nodes:
        hosted = not on_host.isdisjoint(node.outputs)
        form = _form(node, dtypes, hosted)
        if first := first_of_form.get(form):
            step = Step(node, *first[1:])
        else:
            match _attempt(node, len(first_of_form), dtypes, hosted):
                case Step() as step:
                    first_of_form[form] = step
                case str(what):
                    problems.append((node, what))
                    continue
                case None:
                    continue
        steps.append(step)
        dtypes.update(zip(node.outputs, step.result_types, strict=False))
        dtypes.pop("", None)
    for output in graph.outputs:
        if not problems and output.name not in dtypes:
            raise ModelError(f"the output {output.name!r} comes from a branch that is never taken")
        if not problems and dtypes[output.name] not in ALL_TYPES:
            problems.append((None, f"an output of {dtypes[output.name]}"))
    return steps, dtypes, problems


def _form(node: Node, dtypes: Mapping[str, DType], on_host: bool) -> Hashable:
    """Return all that decides a step."""
    types = [dtypes[name].char if name in dtypes else bool(name) for name in node.inputs]
    return node.op, node.opset, node.attributes_key(), len(node.outputs), on_host, *types


def _attempt(
    node: Node, form: int, dtypes: Mapping[str, DType], on_host: bool
) -> Step | str | None:
    """The step, or what is not supported. After an unsupported node there may be neither."""
    typed = all(name in dtypes for name in node.inputs if name)
    if node.op.startswith(REFUSAL):
        return f"{node.source.op} {node.op}"
    if node.op not in OPERATORS:
        from shadercache.planner.expanding import is_defined  # A warm start needs no definitions.

        within = f", in the definition of {node.within}" if node.within else ""
        return node.op + within if typed or not is_defined(node) else None
    try:
        OPERATORS[node.op].check_attributes(node)
        return _step(node, form, dtypes, on_host) if typed else None
    except Unsupported as reason:
        return f"{node.source.op} with {reason}"


def _step(node: Node, form: int, dtypes: Mapping[str, DType], on_host: bool) -> Step:
    operator = OPERATORS[node.op]
    use = Use(node, [dtypes[name] for name in node.inputs if name])
    results = [computed_as(dtype) for dtype in operator.result_types(use)]
    if on_host:
        return Step(node, form, True, (False,) * len(node.inputs), {}, frozenset(), results)

    on_device = tuple(position not in operator.host_inputs for position in range(len(node.inputs)))
    data = [
        dtypes[name] for name, wanted in zip(node.inputs, on_device, strict=True) if name and wanted
    ]
    if data and data[0] not in operator.types:
        raise Unsupported(f"{data[0]} data")
    for dtype in (*data, *results):
        if dtype not in ALL_TYPES:
            raise Unsupported(f"{dtype} data")
    if operator.one_type and len(set(data)) > 1:
        raise ModelError(f"the {node} mixes the types {', '.join(map(str, data))}")
    programs = frozenset(operator.programs(use))
    return Step(node, form, False, on_device, operator.keywords(node), programs, results)
