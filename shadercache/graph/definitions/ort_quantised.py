"""The operators that ONNX Runtime's quantiser writes where ONNX has no quantised form.

Each is the float operator, between a dequantisation of its inputs and a quantisation of its result.
"""

from functools import partial
from typing import Any

from shadercache.graph.building import Builder
from shadercache.graph.definitions.quantised import dequantize, quantize
from shadercache.graph.definitions.registry import Value, cast, definition
from shadercache.graph.element_types import code_of

Operand = Value | None


def _floats(g: Builder, operands: tuple[Any, ...]) -> list[str]:
    """From a tensor, its scale and its zero point, for each of several."""
    return [dequantize(g, *operands[start : start + 3]) for start in range(0, len(operands), 3)]


def _like(g: Builder, y: str, x: Any, scale: Any, zero: Operand = None) -> str:
    return quantize(g, y, scale, zero, output_dtype=code_of(x.dtype))


def _around(op: str, count: int, g: Builder, *operands: Operand, **attributes: Any) -> str:
    if attributes.pop("channels_last", 0):
        raise ValueError("channels_last is for ONNX Runtime's own use, and is not supported")
    y = g(op, *_floats(g, operands[: 3 * count]), **attributes)
    return _like(g, y, operands[0], *operands[3 * count :])


for _op in ("AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid"):
    definition(f"com.microsoft.QLinear{_op}")(partial(_around, _op, 1))
for _op in ("Add", "Mul"):
    definition(f"com.microsoft.QLinear{_op}")(partial(_around, _op, 2))
definition("com.microsoft.QuantizeLinear")(quantize)
definition("com.microsoft.DequantizeLinear")(dequantize)


@definition("com.microsoft.QLinearSoftmax")
def softmax(g: Builder, *operands: Operand, opset: int, axis: int = -1) -> str:
    (x,) = _floats(g, operands[:3])
    rows = g("Softmax", g("Flatten", x, axis=axis)) if opset < 13 else g("Softmax", x, axis=axis)
    return _like(g, g("Reshape", rows, g("Shape", x), allowzero=1), operands[0], *operands[3:])


@definition("com.microsoft.QLinearConcat")
def concat(g: Builder, scale: Value, zero: Value, *parts: Operand, axis: int) -> str:
    return _like(g, g("Concat", *_floats(g, parts), axis=axis), zero, scale, zero)


@definition("com.microsoft.QLinearWhere")
def where(g: Builder, condition: str, *operands: Operand) -> str:
    return _like(g, g("Where", condition, *_floats(g, operands[:6])), operands[0], *operands[6:])


@definition("com.microsoft.QGemm")
def gemm(
    g: Builder,
    a: Value,
    a_scale: Value,
    a_zero: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value,
    bias: Operand = None,
    y_scale: Operand = None,
    y_zero: Operand = None,
    **attributes: Any,
) -> str:
    weights = dequantize(g, b, b_scale, b_zero, axis=0 if attributes.get("transB") else 1)
    operands = [dequantize(g, a, a_scale, a_zero), weights]
    if bias:
        operands.append(g("Mul", cast(g, bias, "f"), g("Mul", a_scale, b_scale)))
    y = g("Gemm", *operands, **attributes, beta=attributes.get("alpha", 1.0))
    return _like(g, y, a, y_scale, y_zero) if y_scale else y
