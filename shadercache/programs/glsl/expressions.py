"""Types and expressions, from WGSL tokens to typed GLSL text."""

import re

from shadercache.programs.glsl import library
from shadercache.programs.glsl.constructors import bitcast, call, construct, inferred
from shadercache.programs.glsl.operators import binary, unary
from shadercache.programs.glsl.prelude import Prelude
from shadercache.programs.glsl.scope import LOCAL, Effects, Function, Scope
from shadercache.programs.glsl.tokens import InvalidError, Tokens, UnportableError
from shadercache.programs.glsl.types import (
    BOOL,
    I32,
    INTEGERS,
    SHAPES,
    U32,
    ArrayOf,
    Atomic,
    Plain,
    Struct,
    Type,
    identifier,
    leaves,
)
from shadercache.programs.glsl.values import Value, concrete, known, literal

_LEVELS = ("||", "&&", "|", "^", "&", "== != < <= > >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {symbol: rank for rank, level in enumerate(_LEVELS, 1) for symbol in level.split()}
_SWIZZLE = re.compile("[xyzw]{1,4}|[rgba]{1,4}")
_LONGEST_ARRAY = 65_536


class Expressions:
    def __init__(self, tokens: Tokens, scope: Scope, prelude: Prelude) -> None:
        self._tokens, self._scope, self._prelude = tokens, scope, prelude

    def type(self) -> Type:
        name = self._tokens.take()
        meaning = self._scope.meaning(name)
        if isinstance(meaning, Value | Function):
            raise InvalidError(f"'{name}' is not a type")
        return self._generic_type(name) if meaning is None else meaning

    def expression(self, above: int = 0) -> Value:
        left = self._unary()
        while (rank := _PRECEDENCE.get(self._tokens.next, 0)) > above:
            symbol = self._tokens.take()
            left = binary(self._prelude, left, symbol, self.expression(rank))
        return left

    def initialiser(self, stated: Type | None) -> Value:
        """The literals in a bare `array(...)` take the type that its declaration states."""
        tokens = self._tokens
        if isinstance(stated, ArrayOf) and tokens.are_next("array", "("):
            tokens.take()
            parts = [self.initialiser(stated.element) for _ in tokens.listed("(", ")")]
            return construct(self._prelude, stated, parts)
        return self.expression()

    def whole_number(self, above: int = 0) -> int:
        """One that is known at compile time."""
        value = self.expression(above)
        if self._tokens.accept("<<"):  # Unlike `>>`, it cannot end the list of a type.
            value = binary(self._prelude, value, "<<", self.expression(above))
        if not value.numbers or value.plain.scalar not in INTEGERS or value.plain.width > 1:
            raise UnportableError("a size that is not plain arithmetic on integer constants")
        return int(value.numbers[0])

    def _generic_type(self, name: str) -> Type:
        tokens = self._tokens
        if name not in (*SHAPES, "array", "atomic"):
            raise UnportableError(f"the type '{name}'")
        tokens.expect("<")
        element = self.type()
        type: Type
        if name == "array":
            length = self.whole_number(_PRECEDENCE[">>"]) if tokens.accept(",") else None
            if length is not None and length < 1:
                raise InvalidError(f"an array cannot have {length} elements")
            if leaves(type := ArrayOf(element, length)) > _LONGEST_ARRAY:
                raise UnportableError(f"an array of more than {_LONGEST_ARRAY:,} elements")
        elif name == "atomic" and isinstance(element, Plain) and element in (I32, U32):
            type = Atomic(element)
        elif name in SHAPES and isinstance(element, Plain) and element.width == 1:
            type = Plain(element.scalar, *SHAPES[name])
            if type.columns > 1 and element.scalar != "f32":
                raise InvalidError(f"there is no type {type}")
        else:
            raise InvalidError(f"there is no type {name}<{element}>")
        tokens.close_angle()
        return type

    def _unary(self) -> Value:
        tokens = self._tokens
        if tokens.next in ("-", "~", "!"):
            return unary(tokens.take(), self._unary())
        return self.part_of(self._primary())

    def part_of(self, value: Value) -> Value:
        """Follow the members and indices that come next."""
        tokens = self._tokens
        while tokens.next in (".", "["):
            if tokens.take() == ".":
                value = _member(value, tokens.take())
            else:
                value = self._element(concrete(value), concrete(self.expression()))
                tokens.expect("]")
        return value

    def _element(self, whole: Value, index: Value) -> Value:
        type: Type
        match whole.type:
            case ArrayOf(element, length):
                type = element
            case Plain(scalar, width, columns) if width > 1:
                type, length = (
                    (Plain(scalar, width), columns) if columns > 1 else (Plain(scalar), width)
                )
            case _:
                raise InvalidError(f"{whole.type} cannot be indexed")
        if index.type not in (I32, U32):
            raise InvalidError(f"an index is i32 or u32, not {index.type}")
        if index.numbers and not 0 <= index.numbers[0] < (length or 2**31):
            raise InvalidError(f"the index {index.numbers[0]} is outside {whole.type}")
        position = index.glsl
        if self._prelude.guarded and length and not index.numbers:
            position = f"min(uint({position}), {length - 1}u)"
        return Value(f"{whole.glsl}[{position}]", type, variable=whole.variable)

    def _primary(self) -> Value:
        tokens, scope = self._tokens, self._scope
        token = tokens.take()
        if token == "(":
            inner = self.expression()
            tokens.expect(")")
            return inner
        if token in ("true", "false"):
            return Value(token, BOOL)
        if token in ("&", "*"):
            raise UnportableError(f"a pointer, as in '{token}{tokens.next}',")
        if token.removeprefix(".")[:1].isdigit():
            return literal(token)
        if not token.isidentifier():
            raise InvalidError(f"expected a value, found '{token}'")
        meaning = scope.meaning(token)
        if isinstance(meaning, Value):
            if meaning.variable not in (None, LOCAL):
                scope.touch(Effects({token}))
            return meaning
        if isinstance(meaning, Function):
            with scope.call(meaning.effects):
                return call(identifier(token), meaning.takes, meaning.result, self._arguments())
        if meaning is None:
            return self._built_in(token)
        return construct(self._prelude, meaning, self._arguments())

    def _built_in(self, name: str) -> Value:
        tokens = self._tokens
        if name in SHAPES or name == "array":
            stated = self._generic_type(name) if tokens.next == "<" else None
            parts = self._arguments()
            return construct(self._prelude, stated or inferred(name, parts), parts)
        if name == "bitcast":
            tokens.expect("<")
            type = self.type()
            tokens.close_angle()
            tokens.expect("(")
            value = bitcast(type, self.expression())
            tokens.expect(")")
            return value
        if name in library.FUNCTIONS:
            return library.built_in(self._prelude, name, self._arguments())
        if name in library.ATOMICS:
            return self._atomic(name)
        if tokens.next == "(":
            raise UnportableError(f"the function '{name}'", 'declare it, or use backend="wgpu"')
        raise InvalidError(f"'{name}' is not declared")

    def _atomic(self, name: str) -> Value:
        tokens, effects = self._tokens, Effects()
        with self._scope.call(effects):
            tokens.expect("(", "&")
            place = self._unary()
            operands = [self.expression()] if tokens.accept(",") else []
            tokens.expect(")")
            if place.variable and name != "atomicLoad":
                effects.changes.add(place.variable)
        return library.atomic(name, place, operands)

    def _arguments(self) -> list[Value]:
        return [self.expression() for _ in self._tokens.listed("(", ")")]


def _member(whole: Value, name: str) -> Value:
    match whole.type:
        case Struct(_, members) if name in dict(members):
            glsl = f"{whole.glsl}.{identifier(name)}"
            return Value(glsl, dict(members)[name], variable=whole.variable)
        case Plain(scalar, width, 1) if width > 1 and _SWIZZLE.fullmatch(name):
            lanes = ["xyzwrgba".index(letter) % 4 for letter in name]
            if max(lanes) < width:
                type = Plain(scalar, len(lanes))
                if whole.numbers:
                    return known(type, [whole.numbers[lane] for lane in lanes])
                variable = whole.variable if len(lanes) == 1 else None
                return Value(f"{whole.glsl}.{name}", type, variable=variable)
    raise InvalidError(f"{whole.type} has no member '{name}'")
