"""Arithmetic, activations and casts."""

from collections.abc import Iterator
from functools import partial, reduce
from typing import Literal

from shadercache.graph.activations import ACTIVATIONS, NO_ACTIVATION, Activation
from shadercache.graph.model import DType
from shadercache.graph.onnx_tensors import dtype_of
from shadercache.planner.elements import ALL_TYPES, FLOAT, FLOATS, NUMBERS
from shadercache.planner.launches.elementwise import apply, cast, program_for, scalar
from shadercache.planner.operators.registry import Use, operator
from shadercache.planner.tensor import Tensor
from shadercache.programs import Program, opcodes
from shadercache.programs.kernels.elementwise import ARITHMETIC, CAST, FUNCTION


def _table_program(use: Use) -> list[Program]:
    return [program_for(use.node.op, use.dtypes[0])]


def _from_table(
    op: str, x: Tensor, *others: Tensor, activation: Activation = NO_ACTIVATION
) -> Tensor:
    if op in ("Max", "Min"):
        return reduce(partial(apply, op), others, x)
    return apply(op, x, *others, activation=activation)


def _activate(
    op: str, x: Tensor, *, alpha: float | None = None, beta: float | None = None
) -> Tensor:
    _, default_alpha, default_beta = ACTIVATIONS[op]
    alpha, beta = default_alpha if alpha is None else alpha, default_beta if beta is None else beta
    return apply("", x, activation=Activation(op, alpha, beta))


# An entry of a shader table needs nothing more. The functions below replace those that do.
for _op in (*opcodes("arithmetic"), *opcodes("function")):
    _types = NUMBERS if _op in opcodes("integer") else FLOATS
    operator(_op, _table_program, types=_types)(partial(_from_table, _op))
for _op in ACTIVATIONS:
    operator(_op, ARITHMETIC)(partial(_activate, _op))


@operator("Relu", _table_program, types=NUMBERS)
def relu(x: Tensor) -> Tensor:
    return _activate("Relu", x) if x.dtype in FLOATS else apply("Max", x, scalar(x, 0))


@operator("Gelu", ARITHMETIC)
def gelu(x: Tensor, *, approximate: Literal["none"] = "none") -> Tensor:
    return _activate("Gelu", x)


@operator("Clip", _table_program, types=NUMBERS)
def clip(x: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None) -> Tensor:
    for op, bound in (("Max", min), ("Min", max)):
        if bound is not None:
            x = apply(op, x, bound.reshape(()) if isinstance(bound, Tensor) else scalar(x, bound))
    return x


def _power_programs(use: Use) -> Iterator[Program]:
    base, exponent = use.dtypes
    if base != exponent:
        yield from CAST
    yield FUNCTION[()] if exponent in FLOATS else program_for("Pow", base)


@operator("Pow", _power_programs, types=NUMBERS, one_type=False)
def power(base: Tensor, exponent: Tensor) -> Tensor:
    dtype = FLOAT if exponent.dtype in FLOATS else base.dtype
    return cast(apply("Pow", cast(base, dtype), cast(exponent, dtype)), base.dtype)


def _cast_results(use: Use) -> list[DType]:
    return [dtype_of(use.node.attributes["to"], f"the result of the {use.node}")]


def _cast_programs(use: Use) -> list[Program]:
    return [] if _cast_results(use) == use.dtypes else [CAST[()]]


@operator("Cast", _cast_programs, types=ALL_TYPES, results=_cast_results)
def cast_(x: Tensor, *, to: int, saturate: int = 1, round_mode: str = "up") -> Tensor:
    """The last two attributes concern only 8-bit floats."""
    return cast(x, dtype_of(to, "the result"))
