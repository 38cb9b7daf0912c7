"""WGSL's operators, in GLSL. Those on literals are worked out here, in 64 bits, as WGSL's are."""

import math
import operator
from collections.abc import Callable, Container
from typing import Any

from shadercache.programs.glsl.prelude import Prelude
from shadercache.programs.glsl.tokens import InvalidError
from shadercache.programs.glsl.types import BOOL, INTEGERS, NUMBERS, WHOLE, Plain
from shadercache.programs.glsl.values import (
    Number,
    Value,
    concrete,
    converted,
    known,
    spread,
    unified,
    with_scalar,
)

_COMPARISONS = {
    "<": "lessThan",
    "<=": "lessThanEqual",
    ">": "greaterThan",
    ">=": "greaterThanEqual",
    "==": "equal",
    "!=": "notEqual",
}
_TAKES = (
    dict.fromkeys(("+", "-", "*", "/", "%", "<", "<=", ">", ">="), NUMBERS)
    | dict.fromkeys(("==", "!="), (*NUMBERS, "bool"))
    | dict.fromkeys(("&", "|"), (*INTEGERS, "bool"))
    | {"^": INTEGERS}
)
# WGSL divides by 1 where the quotient would not exist.
_SAFE_DIVISOR = {
    "i32": "(b == 0 || (b == -1 && a == int(0x80000000u)) ? 1 : b)",
    "u32": "max(b, 1u)",
}


def _quotient(a: Number, b: Number) -> Number:
    if not b:
        raise InvalidError("this divides by zero")
    return a / b if isinstance(a, float) else abs(a) // abs(b) * (1 if a * b > 0 else -1)


def _remainder(a: Number, b: Number) -> Number:
    return math.fmod(a, b) if b and isinstance(a, float) else a - b * _quotient(a, b)


_FOLDS: dict[str, Callable[[Any, Any], Number]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "%": _remainder,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
}


def unary(symbol: str, x: Value) -> Value:
    takes = {"-": set(NUMBERS) - {"u32"}, "~": set(INTEGERS), "!": {"bool"}}[symbol]
    _require(symbol, x, takes)
    if x.numbers:
        return _folded(x.plain, [-n if symbol == "-" else ~int(n) for n in x.numbers])
    if symbol == "!" and x.plain.width > 1:
        return Value(f"not({x.glsl})", x.type)
    return Value(f"({symbol}{x.glsl})", x.type)


def binary(prelude: Prelude, a: Value, symbol: str, b: Value) -> Value:
    if symbol in ("&&", "||"):
        return Value(f"({converted(a, BOOL).glsl} {symbol} {converted(b, BOOL).glsl})", BOOL)
    if symbol in ("<<", ">>"):
        return _shift(prelude, a, symbol, with_scalar(b, "u32"))
    a, b = unified([a, b])
    _require(symbol, a, _TAKES[symbol])
    if a.plain.columns > 1 or b.plain.columns > 1:
        return Value(f"({a.glsl} {symbol} {b.glsl})", _matrix_result(a.plain, symbol, b.plain))
    if symbol in "+-*/%":
        width = max(a.plain.width, b.plain.width)
        a, b = spread(a, width), spread(b, width)
    type = converted(b, a.type).plain
    if symbol in _COMPARISONS:
        x, y = concrete(a).glsl, concrete(b).glsl
        glsl = f"{_COMPARISONS[symbol]}({x}, {y})" if type.width > 1 else f"({x} {symbol} {y})"
        return Value(glsl, type.of("bool"))
    if a.numbers and b.numbers:
        return _folded(type, list(map(_FOLDS[symbol], a.numbers, b.numbers)))
    if symbol in "/%":
        return _division(prelude, a, symbol, b)
    if type.scalar == "bool":
        bits = type.of("u32").glsl
        return Value(f"{type.glsl}({bits}({a.glsl}) {symbol} {bits}({b.glsl}))", type)
    return Value(f"({a.glsl} {symbol} {b.glsl})", type)


def _require(symbol: str, operand: Value, scalars: Container[str]) -> None:
    if operand.plain.scalar not in scalars:
        raise InvalidError(f"'{symbol}' does not apply to {operand.type}")


def _folded(type: Plain, numbers: list[Number]) -> Value:
    if type.scalar in ("i32", "u32"):
        low = -(2**31) if type.scalar == "i32" else 0
        numbers = [(number - low) % 2**32 + low for number in numbers]
    return known(type, numbers)


def _shift(prelude: Prelude, a: Value, symbol: str, b: Value) -> Value:
    _require(symbol, a, INTEGERS)
    converted(b, a.plain.of("u32"))
    if b.numbers and max(b.numbers) >= (64 if a.plain.scalar == WHOLE else 32):
        raise InvalidError(f"this shifts by {max(b.numbers)} bits")
    if a.numbers and b.numbers:
        return _folded(a.plain, list(map(_FOLDS[symbol], a.numbers, b.numbers)))
    a = concrete(a)
    count = f"({b.glsl} & 31u)" if prelude.guarded and not b.numbers else b.glsl
    return Value(f"({a.glsl} {symbol} {count})", a.type)


def _division(prelude: Prelude, a: Value, symbol: str, b: Value) -> Value:
    """GLSL's own `%` is undefined for a negative operand."""
    type, name = a.plain, "wgslDivide" if symbol == "/" else "wgslRemainder"
    is_safe = b.numbers and min(b.numbers) > 0
    if type.scalar != "f32" and prelude.guarded and not is_safe:
        divisor = _SAFE_DIVISOR[type.scalar]
        body = f"a / {divisor}" if symbol == "/" else f"a - {divisor} * (a / {divisor})"
        return prelude.call_by_lane(f"{name}Safely", type, body, [a, b])
    if symbol == "/":
        return Value(f"({a.glsl} / {b.glsl})", type)
    quotient = "trunc(a / b)" if type.scalar == "f32" else "(a / b)"
    return prelude.call(name, type, f"a - b * {quotient}", [a, b])


def _matrix_result(a: Plain, symbol: str, b: Plain) -> Plain:
    if symbol in "+-" and a == b:
        return a
    if symbol == "*" and 1 in (a.width, b.width):
        return b if a.width == 1 else a
    if symbol == "*" and a.columns == b.width:
        return Plain("f32", a.width, b.columns)
    if symbol == "*" and a.columns == 1 and a.width == b.width:
        return Plain("f32", b.columns)
    raise InvalidError(f"'{symbol}' does not apply to {a} and {b}")
