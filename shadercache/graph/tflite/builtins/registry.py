"""The table of TFLite's operators.

A translation takes the builder, then the operator's inputs. Its keywords are the options that it
wants, by the schema's names; `outputs` are the operator's own, and `result` is the first. It
returns a name for each output. The reader adds any fused activation, unless it is among those.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import tflite

from shadercache.graph.limits import HIGHEST_RANK
from shadercache.graph.model import Array
from shadercache.graph.tflite.builder import Builder, Value, channels_first
from shadercache.graph.tflite.file import Operator
from shadercache.graph.tflite.tensors import Quantisation, enum_names

Translation = TypeVar("Translation", bound=Callable[..., Any])

_ACTIVATIONS = enum_names(tflite.ActivationFunctionType)


class Unsupported(Exception):  # noqa: N818
    """The message completes "GATHER with ..."."""


class ChannelsFirst(NamedTuple):
    """What a translation returns for a result that is not in the file's order."""

    name: str
    rank: int = 4


@dataclass(frozen=True)
class Builtin:
    translate: Callable[..., Any]
    elementwise: bool
    """Its operands broadcast together, so any order of axes serves if they all share it."""
    copies: slice | None
    """The operands, if any, whose range of values the results never leave."""
    rescales: bool
    """Whether those may be quantised differently from the results."""
    states: range
    """The inputs that are variables. It starts from zeros, and is given `None` for each."""

    @property
    def takes_activation(self) -> bool:
        return "fused_activation_function" in self._signature.parameters

    @cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self.translate)

    def apply(
        self, g: Builder, operands: Sequence[Value | None], operator: Operator
    ) -> list[Value]:
        offered = {**operator.options, "outputs": operator.outputs, "result": operator.outputs[0]}
        parameters = self._signature.parameters
        keywords = {key: value for key, value in offered.items() if key in parameters}
        for name, given in self._signature.bind(g, *operands, **keywords).arguments.items():
            absent = None in given if isinstance(given, tuple) else given is None
            if absent and not _is_optional(parameters[name]):
                raise ValueError(f"it lacks its input {name!r}")

        order: tuple[int, ...] = ()
        if self.elementwise:
            order, operands = _aligned(g, [operand for operand in operands if operand])
        made = self.translate(g, *operands, **keywords)
        if isinstance(made, ChannelsFirst):
            order, made = channels_first(made.rank), made.name
        results = made if isinstance(made, list) else [made]
        if len(results) != len(operator.outputs):
            raise ValueError(f"it has {len(operator.outputs)} outputs, not {len(results)}")
        return [
            replace(result, tensor=tensor, order=result.order or order)
            if isinstance(result, Value)
            else Value(result, tensor, order)
            for result, tensor in zip(results, operator.outputs, strict=True)
        ]

    def keeps_scale(self, operands: Sequence[Value | None], result: Quantisation) -> bool:
        """Whether the results are in range already, because the operands were."""
        if self.copies is None:
            return False
        if all(result.equals(x.tensor.quantisation) for x in operands[self.copies] if x):
            return True
        if self.rescales:
            return False
        # LiteRT would copy the stored numbers, and so change the values that they stand for.
        raise Unsupported("a change of scale")


def _is_optional(parameter: inspect.Parameter) -> bool:
    return parameter.default is None or parameter.annotation == Value | None


def _aligned(g: Builder, operands: list[Value]) -> tuple[tuple[int, ...], list[Value]]:
    """The order to compute in, and the operands as if the file had them in that order."""
    order = max((x.order for x in operands), key=len, default=())
    # The rank that a file states for a computed tensor is not trusted to broadcast by.
    if not order or any(
        x.rank != len(order) if x.constant is None else x.rank > len(order) for x in operands
    ):
        return (), operands
    aligned = []
    for x in operands:
        if x.constant is None:
            aligned.append(Value(g.in_order(x, order), x.tensor))
        else:
            full = x.constant.reshape((1,) * (len(order) - x.rank) + x.constant.shape)
            aligned.append(
                Value(g.name_of(full.transpose(order) if x.rank else x.constant), x.tensor)
            )
    return order, aligned


def activation_name(code: int) -> str:
    return _ACTIVATIONS.get(code, "of a later version")


def constant(value: Value, role: str) -> Array:
    """An operand that must be known now, and has a number or two for each axis."""
    if value.constant is None:
        raise Unsupported(f"computed {role}")
    if max(value.constant.shape, default=0) > HIGHEST_RANK or value.constant.ndim > 2:
        raise ValueError(f"it has {role} of shape {value.constant.shape}")
    return value.constant


BUILTINS: dict[str, Builtin] = {}
CUSTOM: dict[str, Builtin] = {}
FIRST, ALL = slice(1), slice(None)


def builtin(
    name: str,
    *,
    elementwise: bool = False,
    copies: slice | None = None,
    rescales: bool = False,
    custom: bool = False,
    states: range = range(0),
) -> Callable[[Translation], Translation]:
    def register(translate: Translation) -> Translation:
        table = CUSTOM if custom else BUILTINS
        table[name] = Builtin(translate, elementwise, copies, rescales, states)
        return translate

    return register
