"""Arithmetic, comparisons, activations and changes of type."""

from functools import partial, reduce

import numpy as np

from shadercache.graph.tflite.builder import Builder, Value
from shadercache.graph.tflite.builtins.registry import ALL, Unsupported, builtin
from shadercache.graph.tflite.tensors import FLOAT, QUANTISABLE, Tensor

_INT32_IN_FLOATS = (-(2.0**31), 2.0**31 - 128)
_UNARY = {
    "ABS": "Abs",
    "CEIL": "Ceil",
    "COS": "Cos",
    "ELU": "Elu",
    "EXP": "Exp",
    "FLOOR": "Floor",
    "HARD_SWISH": "HardSwish",
    "LOG": "Log",
    "LOGICAL_NOT": "Not",
    "LOGISTIC": "Sigmoid",
    "NEG": "Neg",
    "RELU": "Relu",
    "ROUND": "Round",
    "SIGN": "Sign",
    "SIN": "Sin",
    "SQRT": "Sqrt",
    "TANH": "Tanh",
}
_BINARY = {
    "ADD": "Add",
    "BITWISE_XOR": "BitwiseXor",
    "DIV": "Div",
    "EQUAL": "Equal",
    "GREATER": "Greater",
    "GREATER_EQUAL": "GreaterOrEqual",
    "LESS": "Less",
    "LESS_EQUAL": "LessOrEqual",
    "LOGICAL_AND": "And",
    "LOGICAL_OR": "Or",
    "MUL": "Mul",
    "POW": "Pow",
    "PRELU": "PRelu",
    "SUB": "Sub",
}
_CLIPS = {"RELU6": (0.0, 6.0), "RELU_0_TO_1": (0.0, 1.0), "RELU_N1_TO_1": (-1.0, 1.0)}


def _unary(op: str, g: Builder, x: Value) -> str:
    return g(op, x)


def _binary(op: str, g: Builder, a: Value, b: Value) -> str:
    return g(op, a, b)


def _clip(bounds: tuple[float, float], g: Builder, x: Value) -> str:
    return g("Clip", x, *bounds)


for _table, _translate in ((_UNARY, _unary), (_BINARY, _binary)):
    for _name, _op in _table.items():
        builtin(_name, elementwise=True)(partial(_translate, _op))
for _name, _op in {"MAXIMUM": "Max", "MINIMUM": "Min"}.items():
    builtin(_name, elementwise=True, copies=ALL)(partial(_binary, _op))
for _name, _bounds in _CLIPS.items():
    builtin(_name, elementwise=True)(partial(_clip, _bounds))


@builtin("LEAKY_RELU", elementwise=True)
def leaky_relu(g: Builder, x: Value, *, alpha: float = 0.0) -> str:
    return g("LeakyRelu", x, alpha=alpha)


@builtin("GELU", elementwise=True)
def gelu(g: Builder, x: Value, *, approximate: bool = False) -> str:
    return g("Gelu", x, approximate="tanh" if approximate else "none")


@builtin("RSQRT", elementwise=True)
def rsqrt(g: Builder, x: Value) -> str:
    return g("Div", 1.0, g("Sqrt", x))


@builtin("SQUARE", elementwise=True)
def square(g: Builder, x: Value) -> str:
    return g("Mul", x, x)


@builtin("SQUARED_DIFFERENCE", elementwise=True)
def squared_difference(g: Builder, a: Value, b: Value) -> str:
    difference = g("Sub", a, b)
    return g("Mul", difference, difference)


@builtin("ADD_N", elementwise=True)
def add_n(g: Builder, first: Value, *others: Value) -> str:
    return reduce(partial(g, "Add"), others, g.name_of(first))


@builtin("NOT_EQUAL", elementwise=True)
def not_equal(g: Builder, a: Value, b: Value) -> str:
    return g("Not", g("Equal", a, b))


@builtin("FLOOR_DIV", elementwise=True)
def floor_div(g: Builder, a: Value, b: Value) -> str:
    if a.tensor.computed_as == FLOAT:
        return g("Floor", g("Div", a, b))
    return g("Div", g("Sub", a, g("Mod", a, b)), b)


@builtin("FLOOR_MOD", elementwise=True)
def floor_mod(g: Builder, a: Value, b: Value) -> str:
    if a.tensor.computed_as != FLOAT:
        return g("Mod", a, b)
    rest = g("Mod", a, b, fmod=1)
    opposed = g("Less", g("Mul", rest, g("Sign", b)), 0.0)
    return g("Where", opposed, g("Add", rest, b), rest)


@builtin("SELECT_V2", elementwise=True, copies=slice(1, None))
def select_v2(g: Builder, condition: Value, a: Value, b: Value) -> str:
    return g("Where", condition, a, b)


@builtin("SELECT", copies=slice(1, None))
def select(g: Builder, condition: Value, a: Value, b: Value) -> str:
    """A condition of one axis chooses along the first, which reversing the axes makes the last."""
    return g("Transpose", g("Where", *(g("Transpose", x) for x in (condition, a, b))))


@builtin("ZEROS_LIKE")
def zeros_like(g: Builder, x: Value) -> str:
    return g("Expand", np.zeros((), x.tensor.computed_as), g("Shape", x))


@builtin("CAST", elementwise=True)
def cast(g: Builder, x: Value, *, result: Tensor) -> str:
    """It converts the stored numbers, whatever they stand for."""
    return g.from_stored(g.cast(g.to_stored(g.name_of(x), x.tensor), result.dtype), result)


def _check_real(tensor: Tensor) -> None:
    """Check that the tensor holds floats, or stands for them in a type that is read as floats."""
    if tensor.computed_as == FLOAT:
        return
    if tensor.dtype.name in QUANTISABLE:
        raise ValueError("it lacks a scale")
    raise Unsupported(f"{tensor.dtype} data")


@builtin("QUANTIZE", elementwise=True)
def quantize(g: Builder, x: Value, *, result: Tensor) -> str:
    if x.tensor.integer_scale:
        scale, zero_point = x.tensor.integer_scale
        real = g("Mul", g.cast(g("Sub", x, np.array(zero_point, np.int32)), FLOAT), scale)
    else:
        _check_real(x.tensor)
        real = g.name_of(x)
    if result.integer_scale:
        scale, zero_point = result.integer_scale
        steps = g("Add", g("Round", g("Div", real, scale)), float(zero_point))
        return g.cast(g("Clip", steps, *_INT32_IN_FLOATS), np.int32)
    _check_real(result)
    return g.from_stored(g.to_stored(real, result), result)


@builtin("DEQUANTIZE")
def dequantize(g: Builder, x: Value) -> Value:
    _check_real(x.tensor)
    return x


@builtin("DENSIFY", copies=ALL)
def densify(g: Builder, x: Value) -> Value:
    return x
