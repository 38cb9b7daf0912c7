"""Types and expressions, from WGSL tokens to GLSL text."""

import re

from shadercache.programs.glsl.overloads import SCALARS, vector
from shadercache.programs.glsl.tokens import Tokens

_LEVELS = ("||", "&&", "|", "^", "&", "== != < <= > >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {symbol: rank for rank, level in enumerate(_LEVELS, 1) for symbol in level.split()}
_STAND_INS = {
    "<": "wgslLess",
    "<=": "wgslAtMost",
    ">": "wgslGreater",
    ">=": "wgslAtLeast",
    "==": "wgslEqual",
    "!=": "wgslUnequal",
    "&": "wgslAnd",
    "|": "wgslOr",
    "%": "wgslRemainder",
}
_SAME_IN_BOTH = """abs acos acosh all any asin asinh atan atanh ceil clamp cos cosh dot exp exp2
    floor fma fract log log2 max min mix pow sign sin sinh sqrt tan tanh transpose trunc"""
_FUNCTIONS = {name: name for name in _SAME_IN_BOTH.split()} | {
    "atan2": "atan",
    "inverseSqrt": "inversesqrt",
    "round": "roundEven",
    "select": "wgslSelect",
    "workgroupBarrier": "wgslBarrier",
}
_VECTORS = {"vec2": 2, "vec3": 3, "vec4": 4}
_SWIZZLE = re.compile("[xyzw]{1,4}|[rgba]{1,4}")


def identifier(name: str) -> str:
    """A suffix keeps names clear of GLSL's many reserved words. Swizzles must stay as they are."""
    return name if _SWIZZLE.fullmatch(name) else f"{name}_"


def binary(left: str, symbol: str, right: str) -> str:
    if symbol in _STAND_INS:
        return f"{_STAND_INS[symbol]}({left}, {right})"
    return f"({left} {symbol} {right})"


class Expressions:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self.types = dict(SCALARS)
        self.functions = dict(_FUNCTIONS)

    def type(self) -> str:
        tokens = self._tokens
        name = tokens.take()
        if name in self.types:
            return self.types[name]
        if name not in (*_VECTORS, "mat4x4", "array"):
            tokens.reject(f"the type '{name}'")
        tokens.expect("<")
        element = self.type()
        if name in _VECTORS:
            result = vector(element, _VECTORS[name])
        elif name == "mat4x4":
            result = "mat4"
        else:
            # GLSL writes the outer length of an array of arrays first.
            base, bracket, inner = element.partition("[")
            result = f"{base}[{self._unary() if tokens.accept(',') else ''}]{bracket}{inner}"
        tokens.close_angle()
        return result

    def expression(self, above: int = 0) -> str:
        left = self._unary()
        while (rank := _PRECEDENCE.get(self._tokens.next, 0)) > above:
            symbol = self._tokens.take()
            left = binary(left, symbol, self.expression(rank))
        return left

    def _unary(self) -> str:
        tokens = self._tokens
        if tokens.accept("!"):
            return f"wgslNot({self._unary()})"
        if tokens.next in ("-", "~"):
            return f"({tokens.take()}{self._unary()})"
        value = self._primary()
        while tokens.next in (".", "["):
            if tokens.take() == ".":
                value += f".{identifier(tokens.take())}"
            else:
                value += f"[{self.expression()}]"
                tokens.expect("]")
        return value

    def _primary(self) -> str:
        tokens = self._tokens
        if tokens.next in self.types or tokens.next in (*_VECTORS, "mat4x4", "array"):
            constructor = self.type()
            arguments = self._arguments()
            if not arguments:
                tokens.reject("a constructor without arguments")
            return f"{constructor}({arguments})"
        token = tokens.take()
        if token == "(":
            inner = self.expression()
            tokens.expect(")")
            return inner
        if token == "bitcast":
            tokens.expect("<")
            target = self.type()
            tokens.close_angle()
            convert = "uintBitsToFloat" if target.startswith(("float", "vec")) else target
            return f"{convert}(wgslBits({self._arguments()}))"
        if token[0].isdigit():
            return f"{token[:-1]}.0" if re.fullmatch(r"\d+f", token) else token.removesuffix("i")
        if not token.isidentifier():
            tokens.reject(f"'{token}'")
        if tokens.next != "(":
            return token if token in ("true", "false") else identifier(token)
        if token not in self.functions:
            tokens.reject(f"the function '{token}' is not portable, or not declared yet")
        return f"{self.functions[token]}({self._arguments()})"

    def _arguments(self) -> str:
        self._tokens.expect("(")
        arguments = []
        while not self._tokens.accept(")"):
            arguments.append(self.expression())
            self._tokens.accept(",")
        return ", ".join(arguments)
