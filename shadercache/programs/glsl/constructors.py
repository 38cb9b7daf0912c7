"""Values made by naming a type: conversions, vectors, matrices, arrays and structs."""

from collections.abc import Sequence

from shadercache.programs.glsl.prelude import Prelude
from shadercache.programs.glsl.tokens import InvalidError
from shadercache.programs.glsl.types import (
    INTEGERS,
    SHAPES,
    WHOLE,
    ArrayOf,
    Plain,
    Struct,
    Type,
)
from shadercache.programs.glsl.values import (
    Value,
    concrete,
    converted,
    known,
    spread,
    unified,
    with_scalar,
    zero,
)

# WGSL saturates, at the last floats that the integer can hold.
_FLOAT_RANGES = {"i32": "-2147483648.0, 2147483520.0", "u32": "0.0, 4294967040.0"}


def construct(prelude: Prelude, type: Type, parts: Sequence[Value]) -> Value:
    if not parts:
        return Value(zero(type), type)
    match type:
        case Plain() if len(parts) == 1 and parts[0].plain.of(type.scalar) == type:
            return _conversion(prelude, parts[0], type)
        case Plain():
            return _assembly(type, [with_scalar(part, type.scalar) for part in parts])
        case Struct():
            return call(type.glsl, [member for _, member in type.members], type, parts)
        case ArrayOf(element, int(length)):
            return call(type.glsl, [element] * length, type, parts)
    raise InvalidError(f"{type} has no constructor")


def inferred(name: str, parts: Sequence[Value]) -> Type:
    """The type that `vec3(...)` or `array(...)` makes."""
    if not parts:
        raise InvalidError(f"'{name}()' must state its type of element")
    if name == "array":
        first = unified(parts)[0] if isinstance(parts[0].type, Plain) else parts[0]
        return ArrayOf(concrete(first).type, len(parts))
    width, columns = SHAPES[name]
    return Plain(unified(parts)[0].plain.scalar if columns == 1 else "f32", width, columns)


def call(glsl: str, takes: Sequence[Type], result: Type, arguments: Sequence[Value]) -> Value:
    if len(arguments) != len(takes):
        raise InvalidError(f"expected {len(takes)} arguments, found {len(arguments)}")
    return Value(f"{glsl}({', '.join(x.glsl for x in map(converted, arguments, takes))})", result)


def bitcast(type: Type, x: Value) -> Value:
    if x.plain.scalar == WHOLE and x.numbers and max(x.numbers) >= 2**31:
        x = with_scalar(x, "u32")
    source = (x := concrete(x)).plain
    if not isinstance(type, Plain) or source.of(type.scalar) != type or "bool" in source + type:
        raise InvalidError(f"there is no bitcast from {source} to {type}")
    to_bits = "floatBitsToUint" if source.scalar == "f32" else source.of("u32").glsl
    from_bits = "uintBitsToFloat" if type.scalar == "f32" else type.glsl
    return Value(f"{from_bits}({to_bits}({x.glsl}))", type)


def _conversion(prelude: Prelude, x: Value, type: Plain) -> Value:
    if x.type == type:
        return x
    if x.is_abstract and (type.scalar == "f32" or (x.plain.scalar == WHOLE and "bool" not in type)):
        return converted(x, type)
    if x.numbers and type.scalar in INTEGERS and 0 <= min(x.numbers) <= max(x.numbers) < 2**31:
        return known(type, [int(number) for number in x.numbers])
    x = concrete(x)
    if prelude.guarded and x.plain.scalar == "f32" and type.scalar in _FLOAT_RANGES:
        return Value(f"{type.glsl}(clamp({x.glsl}, {_FLOAT_RANGES[type.scalar]}))", type)
    return Value(f"{type.glsl}({x.glsl})", type)


def _assembly(type: Plain, parts: Sequence[Value]) -> Value:
    widths = [part.plain.width for part in parts]
    if widths == [1] and type.columns == 1:
        return spread(parts[0], type.width)
    is_ragged = type.columns > 1 and set(widths) not in ({1}, {type.width})
    if sum(widths) != type.width * type.columns or is_ragged:
        raise InvalidError(f"{type} cannot be made of {', '.join(str(x.type) for x in parts)}")
    if all(part.numbers for part in parts):
        return known(type, [number for part in parts for number in part.numbers or ()])
    return Value(f"{type.glsl}({', '.join(part.glsl for part in parts)})", type)
