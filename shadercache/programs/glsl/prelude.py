"""GLSL functions that stand in for what GLSL lacks or defines otherwise, made as they are met."""

import re
from collections.abc import Sequence

from shadercache.programs.glsl.types import Plain
from shadercache.programs.glsl.values import Value

_PARAMETERS = "abc"


class Prelude:
    def __init__(self, *, guarded: bool) -> None:
        self.guarded = guarded
        """Whether to add WGSL's run-time guards, where GLSL leaves a result undefined."""
        self._definitions: dict[str, None] = {}
        self._not_constant: set[str] = set()

    def text(self) -> str:
        return "".join(self._definitions)

    def qualified(self, name: str, declaration: str) -> str:
        """A GLSL `const` cannot call these functions, so a constant that does is a variable."""
        if self._not_constant.isdisjoint(re.findall(r"\w+", declaration)):
            return f"const {declaration}"
        self._not_constant.add(name)
        return declaration

    def call(self, name: str, result: Plain, body: str, operands: Sequence[Value]) -> Value:
        """`body` is an expression of `a`, `b` and `c`, which are each evaluated once, in order."""
        self._define(name, result, body, [operand.plain for operand in operands])
        return Value(f"{name}({', '.join(operand.glsl for operand in operands)})", result)

    def call_by_lane(self, name: str, result: Plain, body: str, operands: Sequence[Value]) -> Value:
        """The same, for a `body` that suits only scalars."""
        if result.width > 1:
            scalars = [Plain(operand.plain.scalar) for operand in operands]
            self._define(name, Plain(result.scalar), body, scalars)
            lanes = (
                f"{name}({', '.join(f'{each}.{lane}' for each in _PARAMETERS[: len(operands)])})"
                for lane in "xyzw"[: result.width]
            )
            body = f"{result.glsl}({', '.join(lanes)})"
        return self.call(name, result, body, operands)

    def _define(self, name: str, result: Plain, body: str, types: Sequence[Plain]) -> None:
        self._not_constant.add(name)
        pairs = zip(types, _PARAMETERS, strict=False)
        parameters = ", ".join(f"{type.glsl} {parameter}" for type, parameter in pairs)
        self._definitions[f"{result.glsl} {name}({parameters}) {{ return {body}; }}\n"] = None
