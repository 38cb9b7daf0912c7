"""Typed expressions, literals, and the conversions that WGSL makes without being asked."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from shadercache.programs.glsl.tokens import InvalidError, UnportableError
from shadercache.programs.glsl.types import (
    NUMBERS,
    REAL,
    WHOLE,
    ArrayOf,
    Atomic,
    Plain,
    Struct,
    Type,
)

Number = int | float

_RANGES = {
    "i32": (-(2**31), 2**31 - 1),
    "u32": (0, 2**32 - 1),
    "f32": (-3.4028235677e38, 3.4028235677e38),
    WHOLE: (-(2**63), 2**63 - 1),
    REAL: (-1.7e308, 1.7e308),
}
_BECOMES = {WHOLE: NUMBERS, REAL: (REAL, "f32")}
_DEFAULTS = {WHOLE: "i32", REAL: "f32"}
_SUFFIXES = {"i": "i32", "u": "u32", "f": "f32"}
_WHOLE_LITERAL = re.compile(r"(0[xX][0-9a-fA-F]{1,30}|0|[1-9]\d{0,30})([iu]?)")
_REAL_LITERAL = re.compile(r"(?!0\d+[fh]?$)(.*?\.?(?:[eEpP][+-]?\d+)?)((?<=[\d.])[fh])?")


class Value(NamedTuple):
    """An expression. One of an abstract type has no `glsl` yet, and always has `numbers`."""

    glsl: str
    type: Type
    numbers: tuple[Number, ...] | None = None
    """Each lane, if it is known at compile time."""
    variable: str | None = None
    """The variable that it is part of, if it may be assigned to."""

    @property
    def plain(self) -> Plain:
        if not isinstance(self.type, Plain):
            raise InvalidError(f"expected a number, vector or matrix, found {self.type}")
        return self.type

    @property
    def is_abstract(self) -> bool:
        return not self.glsl


def literal(token: str) -> Value:
    if whole := _WHOLE_LITERAL.fullmatch(token):
        return known(Plain(_SUFFIXES.get(whole[2], WHOLE)), [int(whole[1], 0)])
    real = _REAL_LITERAL.fullmatch(token)
    if real and real[2] == "h":
        raise UnportableError("the type 'f16'")
    try:
        digits = real[1] if real else ""
        number = float.fromhex(digits) if "x" in token.lower() else float(digits)
    except (ValueError, OverflowError):
        raise InvalidError(f"'{token}' is not a number") from None
    return known(Plain("f32" if real and real[2] else REAL), [number])


def known(type: Plain, numbers: Sequence[Number]) -> Value:
    low, high = _RANGES[type.scalar]
    for number in numbers:
        if not low <= number <= high:
            raise InvalidError(f"the value {number} does not fit {type.scalar}")
    if type.scalar in _DEFAULTS:
        return Value("", type, tuple(map(float, numbers) if type.scalar == REAL else numbers))
    lanes = ", ".join(_spelled(number, type.scalar) for number in numbers)
    glsl = f"{type.glsl}({lanes})" if type.width > 1 else lanes
    # Only the driver can round as an f32 does.
    return Value(glsl, type, None if type.scalar == "f32" else tuple(numbers))


def _spelled(number: Number, scalar: str) -> str:
    if scalar == "i32" and number == -(2**31):
        return "int(0x80000000u)"
    text = repr(float(number)) if scalar == "f32" else f"{number}{'u' * (scalar == 'u32')}"
    return f"({text})" if text[0] == "-" else text


def converted(value: Value, type: Type) -> Value:
    """`value` where a `type` is wanted. Only an abstract value changes its type."""
    if value.type == type:
        return value
    if value.is_abstract and isinstance(type, Plain) and value.plain.of(type.scalar) == type:
        assert value.numbers
        if type.scalar in _BECOMES[value.plain.scalar]:
            return known(type, value.numbers)
    raise InvalidError(f"expected {type}, found {value.type}")


def concrete(value: Value) -> Value:
    if not value.is_abstract:
        return value
    return converted(value, value.plain.of(_DEFAULTS[value.plain.scalar]))


def with_scalar(value: Value, scalar: str) -> Value:
    return converted(value, value.plain.of(scalar))


def unified(values: Sequence[Value]) -> list[Value]:
    """The values, with one type of scalar."""
    scalars = [value.plain.scalar for value in values]
    scalar = max(scalars, key=lambda each: (each not in _DEFAULTS, each == REAL))
    if any(each != scalar and scalar not in _BECOMES.get(each, ()) for each in scalars):
        mixed = " and ".join(dict.fromkeys(str(value.type) for value in values))
        raise InvalidError(f"{mixed} do not mix; convert one of them, as in f32(n)")
    return [with_scalar(value, scalar) for value in values]


def spread(value: Value, width: int) -> Value:
    """A scalar, in each lane of a vector."""
    if value.plain.width == width:
        return value
    if value.plain.width > 1:
        raise InvalidError(f"expected {width} lanes, found {value.type}")
    type = Plain(value.plain.scalar, width)
    glsl = value.glsl and f"{type.glsl}({value.glsl})"
    return Value(glsl, type, value.numbers and value.numbers * width)


def zero(type: Type) -> str:
    """What WGSL gives a variable that has no initial value, and GLSL does not."""
    match type:
        case Plain() | Atomic():
            return f"{type.glsl}(0)"
        case Struct():
            return f"{type.glsl}({', '.join(zero(member) for _, member in type.members)})"
        case ArrayOf(element, int(length)):
            return f"{type.glsl}({', '.join([zero(element)] * length)})"
    raise UnportableError(f"a variable of type {type}")
