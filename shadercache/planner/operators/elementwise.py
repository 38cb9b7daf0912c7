"""Arithmetic, functions, activations, comparisons and logic."""

import math
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Literal

from shadercache.errors import ModelError
from shadercache.graph.activations import ACTIVATIONS, NO_ACTIVATION, Activation, Link
from shadercache.graph.model import DType
from shadercache.planner.elements import ALL_TYPES, BOOL, FLOAT, FLOATS, INT64, INTEGERS, NUMBERS
from shadercache.planner.launches.elementwise import (
    FLOAT_TABLES,
    apply,
    cast,
    program_for,
    programs_for,
    run_chain,
    where,
)
from shadercache.planner.operators.registry import Use, always, operator, using
from shadercache.planner.tensor import Tensor
from shadercache.programs import Program, opcodes
from shadercache.programs.kernels.elementwise import ARITHMETIC, CAST, POWER

_BOOLS = frozenset([BOOL])
# The attributes that a table takes as `alpha` and `beta`, with ONNX's defaults.
_CONSTANTS: dict[str, dict[str, float]] = {
    "Celu": {"alpha": 1.0},
    "Elu": {"alpha": 1.0},
    "Selu": {"alpha": 1.67326319217681884765625, "gamma": 1.05070102214813232421875},
    "Shrink": {"lambd": 0.5, "bias": 0.0},
    "ThresholdedRelu": {"alpha": 1.0},
}


def _from_table(
    op: str, x: Tensor, *others: Tensor, activation: Activation = NO_ACTIVATION
) -> Tensor:
    if op in ("Max", "Min"):
        return reduce(partial(apply, op), others, x)
    if len(others) != _arity(op) - 1:
        raise ValueError(f"it has {1 + len(others)} inputs, and takes {_arity(op)}")
    return apply(op, x, *others, activation=activation)


def _arity(op: str) -> int:
    unary = op in FLOAT_TABLES and FLOAT_TABLES[op].kernel not in (ARITHMETIC, POWER)
    return 1 if unary or op == "BitwiseNot" else 2


def _with_constants(op: str, x: Tensor, **attributes: float) -> Tensor:
    values = [attributes.pop(name, default) for name, default in _CONSTANTS[op].items()]
    if attributes:
        raise ValueError(f"it has no attribute {min(attributes)!r}")
    return apply(op, x, activation=Activation("", *values))


def _activate(
    op: str, x: Tensor, *, alpha: float | None = None, beta: float | None = None
) -> Tensor:
    _, default_alpha, default_beta = ACTIVATIONS[op]
    alpha, beta = default_alpha if alpha is None else alpha, default_beta if beta is None else beta
    return apply("", x, activation=Activation(op, alpha, beta))


# An entry of a shader table needs nothing more. The functions below replace those that do.
for _op in (*FLOAT_TABLES, *opcodes("integer")):
    _types = (FLOATS if _op in FLOAT_TABLES else frozenset()) | (
        INTEGERS if _op in opcodes("integer") else frozenset()
    )
    operator(_op, using(_op), types=_types)(partial(_from_table, _op))
for _op in opcodes("comparison"):
    operator(_op, using(_op), types=ALL_TYPES, results=always(BOOL))(partial(_from_table, _op))
for _op in ("And", "Or", "Xor"):
    operator(_op, using(f"Bitwise{_op}"), types=_BOOLS)(partial(_from_table, f"Bitwise{_op}"))
for _op in ACTIVATIONS:
    operator(_op, ARITHMETIC)(partial(_activate, _op))
for _op in _CONSTANTS:
    operator(_op, using(_op))(partial(_with_constants, _op))


@operator("Chain", ARITHMETIC)
def chain(*tensors: Tensor, links: Sequence[Link]) -> Tensor:
    return run_chain(tensors, links)


@operator("Relu", using("Max"), types=NUMBERS)
def relu(x: Tensor) -> Tensor:
    return _activate("Relu", x) if x.dtype in FLOATS else apply("Max", x, 0)


def _gelu_programs(use: Use) -> list[Program]:
    by_tanh = use.node.attributes.get("approximate") == "tanh"
    return programs_for(FLOAT, "GeluByTanh" if by_tanh else "Gelu")


@operator("Gelu", _gelu_programs)
def gelu(x: Tensor, *, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    return apply("GeluByTanh", x) if approximate == "tanh" else _activate("Gelu", x)


@operator("Clip", using("Max"), types=NUMBERS)
def clip(x: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None) -> Tensor:
    for op, bound in (("Max", min), ("Min", max)):
        if bound is not None:
            x = apply(op, x, bound.reshape(()) if isinstance(bound, Tensor) else bound)
    return x


def _power_type(base: DType, exponent: DType) -> DType:
    return FLOAT if FLOAT in (base, exponent) else base if base == exponent else INT64


def _power_programs(use: Use) -> Iterator[Program]:
    if len(set(use.dtypes)) > 1:
        yield from CAST
    yield program_for("Pow", dtype := _power_type(*use.dtypes))
    if dtype == FLOAT and use.dtypes[0] != FLOAT:
        yield from (program_for("Pow", INT64), *programs_for(FLOAT, "Floor", "Equal", "Where"))


@operator("Pow", _power_programs, types=NUMBERS, one_type=False)
def power(base: Tensor, exponent: Tensor) -> Tensor:
    dtype = _power_type(base.dtype, exponent.dtype)
    y = cast(apply("Pow", cast(base, dtype), cast(exponent, dtype)), base.dtype)
    if dtype != FLOAT or base.dtype == FLOAT:
        return y
    # A float has too few digits for an integer's whole powers.
    whole = apply("Equal", apply("Floor", exponent), exponent)
    return where(whole, power(base, cast(where(whole, exponent, 0), INT64)), y)


@operator("Mod", using("Mod"), types=NUMBERS)
def mod(a: Tensor, b: Tensor, *, fmod: Literal[0, 1] = 0) -> Tensor:
    return apply("Remainder" if fmod else "Mod", a, b)


@operator("BitShift", using("ShiftLeft"), types=INTEGERS)
def bit_shift(x: Tensor, places: Tensor, *, direction: Literal["LEFT", "RIGHT"]) -> Tensor:
    return apply(f"Shift{direction.title()}", x, places)


@operator("Not", using("Equal"), types=_BOOLS)
def not_(x: Tensor) -> Tensor:
    return apply("Equal", x, 0)


@operator("IsNaN", using("Same"), results=always(BOOL))
def is_nan(x: Tensor) -> Tensor:
    return apply("Same", x, math.nan)


@operator("IsInf", using("Abs", "Equal"), results=always(BOOL))
def is_inf(x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    if detect_negative and detect_positive:
        return apply("Equal", apply("Abs", x), math.inf)
    return apply(
        "Equal", x, -math.inf if detect_negative else math.inf if detect_positive else math.nan
    )


def _where_results(use: Use) -> list[DType]:
    if use.dtypes[1] != use.dtypes[2]:
        raise ModelError(f"the {use.node} mixes the types {use.dtypes[1]} and {use.dtypes[2]}")
    return [use.dtypes[1]]


@operator("Where", using("Where"), types=_BOOLS, one_type=False, results=_where_results)
def where_(condition: Tensor, then: Tensor, otherwise: Tensor) -> Tensor:
    return where(condition, then, otherwise)
