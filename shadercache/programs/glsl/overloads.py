"""GLSL functions that stand in for the WGSL operators that GLSL lacks or defines otherwise.

GLSL's overloading picks the right one, so the rewriter needs no type inference.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial

SCALARS = {"f32": "float", "i32": "int", "u32": "uint", "bool": "bool"}
_VECTOR_PREFIXES = {"float": "", "int": "i", "uint": "u", "bool": "b"}
_NUMBERS = ("float", "int", "uint")
_WIDTHS = (1, 2, 3, 4)


def vector(scalar: str, width: int) -> str:
    return scalar if width == 1 else f"{_VECTOR_PREFIXES[scalar]}vec{width}"


def _comparison(name: str, symbol: str, function: str) -> Iterator[str]:
    for scalar in _NUMBERS:
        for width in _WIDTHS:
            body = f"a {symbol} b" if width == 1 else f"{function}(a, b)"
            operand = vector(scalar, width)
            yield f"{vector('bool', width)} {name}({operand} a, {operand} b) {{ return {body}; }}"


def _bitwise(name: str, symbol: str) -> Iterator[str]:
    for width in _WIDTHS:
        signed, unsigned, truth = (vector(scalar, width) for scalar in ("int", "uint", "bool"))
        for operand in (signed, unsigned):
            yield f"{operand} {name}({operand} a, {operand} b) {{ return a {symbol} b; }}"
        body = f"{truth}({unsigned}(a) {symbol} {unsigned}(b))"
        yield f"{truth} {name}({truth} a, {truth} b) {{ return {body}; }}"


def _negation(name: str) -> Iterator[str]:
    for width in _WIDTHS:
        truth = vector("bool", width)
        yield f"{truth} {name}({truth} a) {{ return {'!a' if width == 1 else 'not(a)'}; }}"


def _remainder(name: str) -> Iterator[str]:
    for scalar in _NUMBERS:
        quotient = "trunc(a / b)" if scalar == "float" else "(a / b)"
        for operand in (vector(scalar, width) for width in _WIDTHS):
            yield f"{operand} {name}({operand} a, {operand} b) {{ return a - b * {quotient}; }}"


def _select(name: str) -> Iterator[str]:
    for scalar in _NUMBERS:
        for width in _WIDTHS:
            value = vector(scalar, width)
            head = f"{value} {name}({value} f, {value} t"
            yield f"{head}, bool c) {{ return c ? t : f; }}"
            if width > 1:
                lanes = ", ".join(f"c.{lane} ? t.{lane} : f.{lane}" for lane in "xyzw"[:width])
                yield f"{head}, {vector('bool', width)} c) {{ return {value}({lanes}); }}"


def _bits(name: str) -> Iterator[str]:
    for scalar in _NUMBERS:
        for width in _WIDTHS:
            unsigned = vector("uint", width)
            convert = "floatBitsToUint" if scalar == "float" else unsigned
            yield f"{unsigned} {name}({vector(scalar, width)} a) {{ return {convert}(a); }}"


def _barrier(name: str) -> Iterator[str]:
    yield f"void {name}() {{ memoryBarrierShared(); barrier(); }}"


_GENERATORS: dict[str, Callable[[str], Iterator[str]]] = {
    "wgslLess": partial(_comparison, symbol="<", function="lessThan"),
    "wgslAtMost": partial(_comparison, symbol="<=", function="lessThanEqual"),
    "wgslGreater": partial(_comparison, symbol=">", function="greaterThan"),
    "wgslAtLeast": partial(_comparison, symbol=">=", function="greaterThanEqual"),
    "wgslEqual": partial(_comparison, symbol="==", function="equal"),
    "wgslUnequal": partial(_comparison, symbol="!=", function="notEqual"),
    "wgslAnd": partial(_bitwise, symbol="&"),
    "wgslOr": partial(_bitwise, symbol="|"),
    "wgslNot": _negation,
    "wgslRemainder": _remainder,
    "wgslSelect": _select,
    "wgslBits": _bits,
    "wgslBarrier": _barrier,
}


@cache
def _definitions(name: str) -> str:
    return "\n".join(_GENERATORS[name](name)) + "\n"


def overloads_for(glsl: str) -> str:
    """The definitions of the stand-ins that `glsl` calls."""
    return "".join(_definitions(name) for name in _GENERATORS if f"{name}(" in glsl)
