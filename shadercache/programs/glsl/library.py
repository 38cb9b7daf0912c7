"""The built-in functions of WGSL that have a counterpart in GLSL."""

from collections.abc import Callable, Sequence

from shadercache.programs.glsl.constructors import call
from shadercache.programs.glsl.prelude import Prelude
from shadercache.programs.glsl.tokens import InvalidError
from shadercache.programs.glsl.types import BOOL, F32, NOTHING, U32, Atomic, Plain, Type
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


def _alike(names: str) -> dict[str, str]:
    return {name: f"{name}({{}})" for name in names.split()}


# In these tables `{}` stands for the arguments, and `{T}` for their type.
_ON_FLOATS = _alike(
    """acos acosh asin asinh atan atanh ceil cos cosh cross degrees determinant distance exp exp2
    floor fma fract length log log2 mix normalize pow radians reflect sin sinh smoothstep sqrt step
    tan tanh transpose trunc"""
) | {
    "atan2": "atan({})",
    "inverseSqrt": "inversesqrt({})",
    "round": "roundEven({})",
    "saturate": "clamp({}, 0.0, 1.0)",
}
_ON_NUMBERS = _alike("abs clamp dot max min sign")
_ON_INTEGERS = {
    "countOneBits": "{T}(bitCount({}))",
    "firstLeadingBit": "{T}(findMSB({}))",
    "firstTrailingBit": "{T}(findLSB({}))",
    "reverseBits": "bitfieldReverse({})",
}
_FOLDS: dict[tuple[str, int], Callable[..., Number]] = {
    ("abs", 1): abs,
    ("max", 2): max,
    ("min", 2): min,
    ("clamp", 3): lambda x, low, high: min(max(x, low), high),
}
_GIVE_A_SCALAR = ("determinant", "distance", "dot", "length")
_FIXED: dict[str, tuple[str, Type, Type]] = {
    "pack2x16float": ("packHalf2x16", Plain("f32", 2), U32),
    "pack4x8unorm": ("packUnorm4x8", Plain("f32", 4), U32),
    "unpack2x16float": ("unpackHalf2x16", U32, Plain("f32", 2)),
    "unpack4x8unorm": ("unpackUnorm4x8", U32, Plain("f32", 4)),
}
_BARRIER = "workgroupBarrier"
ATOMICS = _alike("atomicAdd atomicAnd atomicExchange atomicMax atomicMin atomicOr atomicXor") | {
    "atomicLoad": "atomicOr({}, {T}(0))",
    "atomicStore": "atomicExchange({})",
    "atomicSub": "atomicAdd({})",
}
FUNCTIONS = {*_ON_FLOATS, *_ON_NUMBERS, *_ON_INTEGERS, *_FIXED, _BARRIER, "all", "any", "select"}


def built_in(prelude: Prelude, name: str, arguments: Sequence[Value]) -> Value:
    if name in _FIXED:
        glsl, takes, result = _FIXED[name]
        return call(glsl, [takes], result, arguments)
    if name == _BARRIER and not arguments:
        return Value("{ memoryBarrierShared(); barrier(); }", NOTHING)
    if name == "select" and len(arguments) == 3:
        return _select(prelude, *arguments)
    if name in ("all", "any") and len(arguments) == 1:
        x = with_scalar(arguments[0], "bool")
        return Value(f"{name}({x.glsl})" if x.plain.width > 1 else x.glsl, BOOL)
    if arguments and name in _ON_FLOATS:
        return _by_lane(name, _ON_FLOATS[name], [with_scalar(x, "f32") for x in arguments])
    if arguments and all(x.is_abstract for x in arguments) and (name, len(arguments)) in _FOLDS:
        return _folded(_FOLDS[name, len(arguments)], unified(arguments))
    if arguments and (pattern := _ON_NUMBERS.get(name) or _ON_INTEGERS.get(name)):
        return _on_numbers(prelude, name, pattern, [concrete(x) for x in unified(arguments)])
    raise InvalidError(f"'{name}' does not take {len(arguments)} arguments")


def atomic(name: str, place: Value, operands: Sequence[Value]) -> Value:
    if not isinstance(place.type, Atomic) or len(operands) != (name != "atomicLoad"):
        raise InvalidError(f"'{name}' does not take these arguments")
    type = place.type.content
    sign = "-" * (name == "atomicSub")
    texts = [place.glsl, *(sign + converted(x, type).glsl for x in operands)]
    glsl = ATOMICS[name].format(", ".join(texts), T=type.glsl)
    return Value(glsl, NOTHING if name == "atomicStore" else type)


def _folded(fold: Callable[..., Number], arguments: Sequence[Value]) -> Value:
    """Of literals, the result is as free to take a type as they are."""
    type = arguments[0].plain
    lanes = (converted(x, type).numbers or () for x in arguments)
    return known(type, list(map(fold, *lanes)))


def _on_numbers(prelude: Prelude, name: str, pattern: str, arguments: Sequence[Value]) -> Value:
    type = arguments[0].plain
    if type.scalar in ("bool", "f32" if name in _ON_INTEGERS else "u32" if name == "sign" else ""):
        raise InvalidError(f"'{name}' does not apply to {type}")
    if name == "abs" and type.scalar == "u32":
        pattern = "({})"  # GLSL would make a float of it.
    result = _by_lane(name, pattern, arguments)
    if name == "dot" and type.scalar != "f32":
        body = " + ".join(f"a.{lane} * b.{lane}" for lane in "xyzw"[: type.width])
        return prelude.call("wgslDot", result.plain, body, arguments)
    if name in ("max", "min") and all(x.numbers for x in arguments) and type.width == 1:
        pick = max if name == "max" else min
        return result._replace(numbers=pick(x.numbers or () for x in arguments))
    return result


def _by_lane(name: str, pattern: str, arguments: Sequence[Value]) -> Value:
    type = arguments[0].plain
    if name == "mix" and arguments[-1].type == F32:
        arguments = [*arguments[:-1], spread(arguments[-1], type.width)]
    glsl = pattern.format(", ".join(converted(x, type).glsl for x in arguments), T=type.glsl)
    if name == "transpose":
        return Value(glsl, Plain("f32", type.columns, type.width))
    return Value(glsl, Plain(type.scalar) if name in _GIVE_A_SCALAR else type)


def _select(prelude: Prelude, otherwise: Value, chosen: Value, condition: Value) -> Value:
    """GLSL's `mix` would let a NaN in the other value through, on some drivers."""
    otherwise, chosen = map(concrete, unified([otherwise, chosen]))
    type = converted(chosen, otherwise.type).plain
    operands = [otherwise, chosen, condition]
    if condition.type == BOOL:
        return prelude.call("wgslSelect", type, "c ? b : a", operands)
    converted(condition, type.of("bool"))
    return prelude.call_by_lane("wgslSelect", type, "c ? b : a", operands)
