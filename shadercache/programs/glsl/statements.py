"""Statements, from WGSL tokens to GLSL text on the same lines."""

from shadercache.programs.glsl.expressions import Expressions
from shadercache.programs.glsl.operators import binary
from shadercache.programs.glsl.prelude import Prelude
from shadercache.programs.glsl.scope import LOCAL, Effects, Scope
from shadercache.programs.glsl.tokens import InvalidError, Tokens, UnportableError
from shadercache.programs.glsl.types import BOOL, NOTHING, Atomic, Type, identifier
from shadercache.programs.glsl.values import Value, concrete, converted, literal, zero

_COMPOUND = {f"{symbol}=": symbol for symbol in ("<<", ">>", *"+-*/%&|^")}
_STEPS = {"++": "+", "--": "-"}
_UNPORTABLE = ("continuing", "const_assert", "discard", "@")


class Statements:
    """Those of one declaration. A method that returns a bool says if its code always returns."""

    def __init__(self, tokens: Tokens, scope: Scope, prelude: Prelude) -> None:
        self._tokens, self._scope, self._prelude = tokens, scope, prelude
        self.read = Expressions(tokens, scope, prelude)
        self.result: Type = NOTHING
        self.output = [f"#line {tokens.line}\n"]
        self._emit = self.output.append
        self._line, self._depth = tokens.line, 0
        self._breaks = 0

    def definition(self, keyword: str, variable: str = LOCAL) -> tuple[str, Value, str]:
        """What follows `let`, `var` or `const`: the name, its meaning, and its declaration."""
        tokens = self._tokens
        name = tokens.name()
        type = self.read.type() if tokens.accept(":") else None
        if keyword == "var" and type and tokens.next != "=":
            value = Value(zero(type), type)
        else:
            tokens.expect("=")
            value = self.read.initialiser(type)
        if keyword == "const" and not type and value.is_abstract:
            return name, value, ""
        value = converted(value, type) if type else concrete(value)
        if value.type == NOTHING or isinstance(value.type, Atomic):
            raise InvalidError(f"'{name}' cannot hold {value.type}")
        meaning = Value(
            identifier(name),
            value.type,
            value.numbers if keyword == "const" else None,
            variable if keyword == "var" else None,
        )
        return name, meaning, f"{value.type.glsl} {meaning.glsl} = {value.glsl}"

    def block(self) -> bool:
        tokens, returns = self._tokens, False
        tokens.expect("{")
        self._emit("{")
        self._depth += 1
        with self._scope.block():
            while tokens.next != "}":
                self._keep_line()
                returns |= self._statement()
        self._depth -= 1
        self._keep_line()
        self._emit(tokens.take())
        return returns

    def _keep_line(self) -> None:
        if (line := self._tokens.next_line) > self._line:
            self._emit("\n" * (line - self._line) + "    " * self._depth)
            self._line = line

    def _statement(self) -> bool:
        tokens = self._tokens
        keyword, tokens.line = tokens.next, tokens.next_line
        if keyword in _UNPORTABLE:
            raise UnportableError(f"'{tokens.take()}{tokens.next * (keyword == '@')}'")
        if keyword == "{":
            return self.block()
        if tokens.accept("if"):
            self._emit(f"if ({self._condition()}) ")
            returns = self.block()
            if not tokens.accept("else"):
                return False
            self._emit(" else ")
            return self._statement() and returns
        if keyword in ("loop", "while", "for", "switch"):
            breaks, self._breaks = self._breaks, 0
            returns = self._switch() if tokens.take() == "switch" else self._loop(keyword)
            returns, self._breaks = returns and not self._breaks, breaks
            return returns
        self._emit(f"{self._simple_statement(';')};")
        return keyword == "return"

    def _condition(self) -> str:
        glsl = converted(self.read.expression(), BOOL).glsl
        self._scope.end_statement()
        return glsl

    def _loop(self, keyword: str) -> bool:
        tokens = self._tokens
        if keyword != "for":
            self._emit(f"while ({'true' if keyword == 'loop' else self._condition()}) ")
            self.block()
            return keyword == "loop"
        with self._scope.block():
            tokens.expect("(")
            first = self._simple_statement(";")
            condition = "" if tokens.next == ";" else self._condition()
            tokens.expect(";")
            # In GLSL, the body would share its scope with the counter.
            self._emit(f"for ({first}; {condition}; {self._simple_statement(')')}) {{")
            self.block()
            self._emit("}")
        return not condition

    def _switch(self) -> bool:
        tokens, returns = self._tokens, True
        selector = concrete(self.read.expression())
        self._scope.end_statement()
        self._emit(f"switch ({selector.glsl}) {{")
        tokens.expect("{")
        labels = []
        while not tokens.accept("}"):
            self._keep_line()
            if tokens.next != "default":
                tokens.expect("case")
            while tokens.next not in (":", "{"):
                if tokens.accept("default"):
                    labels.append("default: ")
                else:
                    labels.append(f"case {converted(self.read.expression(), selector.type).glsl}: ")
                self._emit(labels[-1])
                tokens.accept(",")
            tokens.accept(":")
            returns &= self.block()
            self._emit(" break;")
        if "default: " not in labels:
            raise InvalidError("a switch needs a default")
        self._emit(" }")
        return returns

    def _simple_statement(self, end: str) -> str:
        tokens = self._tokens
        if tokens.next == end:
            glsl = ""
        elif tokens.next in ("let", "var", "const"):
            glsl = self._local(tokens.take())
        elif tokens.accept("return"):
            value = Value(" ", NOTHING) if tokens.next == end else self.read.expression()
            glsl = f"return {converted(value, self.result).glsl}".strip()
        elif tokens.next in ("break", "continue"):
            glsl = tokens.take()
            self._breaks += glsl == "break"
        elif tokens.accept("_"):
            tokens.expect("=")
            glsl = concrete(self.read.expression()).glsl
        else:
            glsl = self._assignment_or_call()
        self._scope.end_statement()
        tokens.expect(end)
        return glsl

    def _local(self, keyword: str) -> str:
        if keyword == "var" and self._tokens.accept("<"):
            self._tokens.expect("function", ">")
        name, meaning, glsl = self.definition(keyword)
        self._scope.declare(name, meaning)
        return glsl

    def _assignment_or_call(self) -> str:
        tokens, scope = self._tokens, self._scope
        if not isinstance(whole := scope.meaning(tokens.next), Value):
            return self.read.expression().glsl
        name, place = tokens.take(), self.read.part_of(whole)
        if tokens.next != "=" and tokens.next not in _COMPOUND | _STEPS:
            raise InvalidError(f"expected an assignment, found '{tokens.next}'")
        written = set() if place.variable == LOCAL else {name}
        if not place.variable or isinstance(place.type, Atomic):
            raise InvalidError(
                f"this part of '{name}' cannot be assigned to; that takes a `var` or an array that "
                "the kernel writes, and one lane or all of a vector"
            )
        symbol = tokens.take()
        if symbol == "=":
            value = self.read.expression()
        elif scope.pending.changes:
            raise UnportableError(
                f"'{symbol}' at an index that changes a variable", "give the index a `let`"
            )
        else:
            scope.touch(Effects(written))
            operand = literal("1") if symbol in _STEPS else self.read.expression()
            value = binary(self._prelude, place, (_COMPOUND | _STEPS)[symbol], operand)
        scope.effects.include(Effects(written, written))
        return f"{place.glsl} = {converted(value, place.type).glsl}"
