"""The table of operators. A lowering function's signature says most of what there is to know.

Its positional parameters are the node's inputs, and its keywords the attributes. An input annotated
as a `Tensor` is on the device; any other is a shape, axis or scale, and arrives as a numpy array.
A `Literal` lists the supported values of an attribute. A function that asks for `opset` or
`outputs` is given the node's opset or the number of the node's outputs.
"""

import inspect
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from types import UnionType
from typing import Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

from shadercache.errors import ModelError
from shadercache.graph.model import Array, DType, Node
from shadercache.graph.views import View
from shadercache.planner.elements import FLOATS
from shadercache.planner.launches.elementwise import programs_for
from shadercache.planner.tensor import Tensor
from shadercache.programs import Program

_CONTEXT = ("opset", "outputs")

Lowering = TypeVar("Lowering", bound=Callable[..., Any])


class Unsupported(Exception):  # noqa: N818
    """Raised while choosing programs. The message completes "Resize with ..."."""


class Use(NamedTuple):
    """All that may choose a node's programs. Shapes are absent on purpose."""

    node: Node
    dtypes: Sequence[DType]
    """Of the inputs that are given."""


class Packing(NamedTuple):
    """A node that reads one of its inputs, a constant, after `arrange` has laid it out."""

    node: Node
    arrange: Callable[[Array], Array]
    size: int
    """How many elements that makes, with their padding."""


Packer = Callable[[Node, tuple[int, ...]], Packing | None]
"""From a node and the shape of its constant. None leaves the constant as it is."""

PACKED_FROM = {1: "packed_from", 2: "recurrence_packed_from"}
"""By the position of a packed input, the attribute that keeps its former shape."""


@dataclass(eq=False)
class Operator:
    lower: Callable[..., Any]
    programs: Callable[[Use], Iterable[Program]]
    """Every program that `lower` may launch, at any shape. The copy is always there."""
    types: frozenset[DType]
    """What the first input may hold."""
    one_type: bool
    """Whether the other tensors must hold the same."""
    results: Callable[[Use], Sequence[DType]]
    pack: Mapping[int, Packer]
    """By the position of the input."""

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
        context = dict(zip(_CONTEXT, (node.opset, len(node.outputs)), strict=True))
        wanted = {key: value for key, value in context.items() if key in self.signature.parameters}
        return {**node.attributes, **wanted}

    def check_attributes(self, node: Node) -> None:
        parameters = self.signature.parameters
        for name, value in node.attributes.items():
            parameter = parameters.get(name, parameters.get("attributes"))
            if parameter is None or name in _CONTEXT:
                raise Unsupported(f"the attribute {name!r}")
            if not _suits(value, parameter.annotation):
                raise Unsupported(f"{name}={reprlib.repr(value)}")

    def result_types(self, use: Use) -> Sequence[DType]:
        node = use.node
        try:
            self.signature.bind(*node.inputs, **self.keywords(node))
        except TypeError as error:
            raise ModelError(f"the {node} is malformed: {error}") from error
        slots = [
            each for each in self.signature.parameters.values() if each.kind < each.KEYWORD_ONLY
        ]
        for position, name in enumerate(node.inputs):
            if not name and slots[min(position, len(slots) - 1)].default is inspect.Parameter.empty:
                raise ModelError(f"the {node} is malformed: it leaves out input {position}")
        results = self.results(use)
        if len(node.outputs) > len(results):
            raise Unsupported(f"{len(node.outputs)} outputs")
        return results


def _suits(value: Any, annotation: Any) -> bool:
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if isinstance(origin, TypeVar):
        return False
    if origin is Literal:
        return isinstance(value, int | str) and value in arguments
    if origin in (Union, UnionType):
        return value is not None and any(_suits(value, each) for each in arguments)
    if origin in (Sequence, tuple):
        return isinstance(value, tuple | list) and all(_suits(x, arguments[0]) for x in value)
    return isinstance(value, {int: Integral, float: Real}.get(origin, origin))


REGISTERED: dict[str, Operator] = {}


def using(*ops: str) -> Callable[[Use], list[Program]]:
    """The programs of these elementwise operators, for the type of a node's first input."""
    return lambda use: programs_for(use.dtypes[0], *ops)


def always(dtype: DType) -> Callable[[Use], list[DType]]:
    return lambda _: [dtype]


def operator(
    name: str,
    programs: Iterable[Program] | Callable[[Use], Iterable[Program]] = (),
    *,
    types: frozenset[DType] = FLOATS,
    one_type: bool = True,
    results: Callable[[Use], Sequence[DType]] = lambda use: use.dtypes[:1],
    pack: Mapping[int, Packer] | None = None,
) -> Callable[[Lowering], Lowering]:
    def register(lower: Lowering) -> Lowering:
        choose = programs if callable(programs) else lambda _: programs
        REGISTERED[name] = Operator(lower, choose, types, one_type, results, pack or {})
        return lower

    return register
