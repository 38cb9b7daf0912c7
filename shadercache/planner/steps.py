"""Decides where each node runs and with which programs, or lists all that is not supported."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from shadercache.errors import ModelError, UnsupportedModelError
from shadercache.graph.host import HOST_OPERATORS
from shadercache.graph.model import DType, Graph, Node
from shadercache.planner.elements import ALL_TYPES
from shadercache.planner.operators import OPERATORS, Operator
from shadercache.planner.operators.registry import Unsupported, Use
from shadercache.programs import Program


@dataclass(frozen=True, slots=True)
class Step:
    node: Node
    function: Callable[..., Any]
    keywords: Mapping[str, Any]
    on_host: bool
    on_device: tuple[bool, ...]
    """For each input, whether `function` wants it as a tensor."""
    programs: frozenset[Program]


def host_values(graph: Graph) -> set[str]:
    """The values that feed a shape, axis or scale operand, and all that those are computed from."""
    wanted: set[str] = set()
    for node in reversed(graph.nodes):
        if node.op in HOST_OPERATORS and node.op != "Shape" and node.outputs[0] in wanted:
            wanted.update(node.inputs)
        elif node.op in OPERATORS:
            wanted.update(map(node.input, OPERATORS[node.op].host_inputs))
    return wanted - {""}


def choose_steps(graph: Graph) -> tuple[list[Step], dict[str, DType]]:
    """A step for each node, and the type of every value."""
    dtypes = {value.name: value.dtype for value in graph.inputs}
    dtypes |= {name: array.dtype for name, array in graph.constants.items()}
    on_host = host_values(graph)
    steps = []
    problems: Counter[str] = Counter()
    for node in graph.nodes:
        operator = OPERATORS.get(node.op)
        if operator is None:
            problems[node.op] += 1
            continue
        try:
            if objection := operator.objection(node):
                raise Unsupported(objection)
            # After an unsupported node, types are unknown, and nothing more can be said.
            if all(name in dtypes for name in node.inputs if name):
                steps.append(_step(node, operator, dtypes, on_host))
        except Unsupported as reason:
            problems[f"{node.op} with {reason}"] += 1
    for output in graph.outputs:
        if not problems and dtypes[output.name] not in ALL_TYPES:
            problems[f"an output of {dtypes[output.name]}"] += 1
    if problems:
        listed = "".join(
            f"\n  {what}" + (f" ({count} nodes)" if count > 1 else "")
            for what, count in sorted(problems.items())
        )
        raise UnsupportedModelError(
            f"{graph.name!r} uses what shadercache does not support:{listed}"
        )
    return steps, dtypes


def _step(node: Node, operator: Operator, dtypes: dict[str, DType], host: set[str]) -> Step:
    keywords = operator.keywords(node)
    try:
        operator.signature.bind(*node.inputs, **keywords)
    except TypeError as error:
        raise ModelError(f"the {node} is malformed: {error}") from error
    use = Use(node, [dtypes[name] for name in node.inputs if name])
    results = operator.results(use)
    if len(node.outputs) > len(results):
        raise Unsupported(f"{len(node.outputs)} outputs")
    dtypes.update(zip(node.outputs, results, strict=False))

    if node.op == "Shape" or not host.isdisjoint(node.outputs):
        if node.op not in HOST_OPERATORS:
            raise Unsupported("a result that decides a shape")
        on_device = (False,) * len(node.inputs)
        return Step(node, HOST_OPERATORS[node.op], node.attributes, True, on_device, frozenset())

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
    return Step(node, operator.lower, keywords, False, on_device, frozenset(operator.programs(use)))
