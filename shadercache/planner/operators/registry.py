"""The table of operators. A lowering function's signature says most of what there is to know.

Its positional parameters are the node's inputs, and its keywords the attributes. An input annotated
as a `Tensor` is on the device; any other is a shape, axis or scale, and arrives as a numpy array.
A `Literal` lists the supported values of an attribute. A function that asks for `opset` or
`outputs` is given the node's opset or the number of the node's outputs.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin

from shadercache.graph.model import Array, DType, Node
from shadercache.graph.views import View
from shadercache.planner.elements import FLOATS
from shadercache.planner.tensor import Tensor
from shadercache.programs import Program

Lowering = TypeVar("Lowering", bound=Callable[..., Any])


class Unsupported(Exception):  # noqa: N818
    """Raised while choosing programs. The message completes "Resize with ..."."""


class Use(NamedTuple):
    """All that may choose a node's programs. Shapes are absent on purpose."""

    node: Node
    dtypes: Sequence[DType]
    """Of the inputs that are given."""


class Packing(NamedTuple):
    """A node that reads its second input, a constant, after `arrange` has laid it out."""

    node: Node
    arrange: Callable[[Array], Array]


@dataclass(frozen=True)
class Operator:
    lower: Callable[..., Any]
    programs: Callable[[Use], Iterable[Program]]
    """Every program that `lower` may launch, at any shape. The copy is always there."""
    types: frozenset[DType]
    """What the first input may hold."""
    one_type: bool
    """Whether the other tensors must hold the same."""
    results: Callable[[Use], Sequence[DType]]
    pack: Callable[[Node, tuple[int, ...]], Packing | None] | None

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.lower)

    @cached_property
    def host_inputs(self) -> frozenset[int]:
        return frozenset(
            position
            for position, parameter in enumerate(self.signature.parameters.values())
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD
            and {Tensor, View}.isdisjoint((parameter.annotation, *get_args(parameter.annotation)))
        )

    def keywords(self, node: Node) -> Mapping[str, Any]:
        context = {"opset": node.opset, "outputs": len(node.outputs)}
        wanted = {key: value for key, value in context.items() if key in self.signature.parameters}
        return {**node.attributes, **wanted}

    def objection(self, node: Node) -> str | None:
        """Which of the node's attributes is not supported, if any."""
        for name, value in node.attributes.items():
            parameter = self.signature.parameters.get(name)
            if parameter is None:
                return f"the attribute {name!r}"
            allowed = parameter.annotation
            if get_origin(allowed) is Literal and value not in get_args(allowed):
                return f"{name}={value!r}"
        return None


OPERATORS: dict[str, Operator] = {}


def operator(
    name: str,
    programs: Iterable[Program] | Callable[[Use], Iterable[Program]] = (),
    *,
    types: frozenset[DType] = FLOATS,
    one_type: bool = True,
    results: Callable[[Use], Sequence[DType]] = lambda use: use.dtypes[:1],
    pack: Callable[[Node, tuple[int, ...]], Packing | None] | None = None,
) -> Callable[[Lowering], Lowering]:
    def register(lower: Lowering) -> Lowering:
        choose = programs if callable(programs) else lambda _: programs
        OPERATORS[name] = Operator(lower, choose, types, one_type, results, pack)
        return lower

    return register
