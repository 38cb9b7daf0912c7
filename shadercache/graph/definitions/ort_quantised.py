"""The operators that ONNX Runtime's quantiser writes where ONNX has no quantised form.

Each is the float operator, between a dequantisation of its inputs and a quantisation of its result.
The dynamic ones instead round their float input to 256 levels, and give floats.
"""

from functools import partial
from typing import Any

import numpy as np

from shadercache.graph.building import Builder
from shadercache.graph.definitions.quantised import (
    dequantize,
    matmul_integer,
    quantize,
    quantize_dynamically,
)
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
        raise NotImplementedError("channels_last=1")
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


@definition("com.microsoft.MatMulIntegerToFloat")
def matmul_to_float(
    g: Builder,
    a: str,
    b: str,
    a_scale: str,
    b_scale: str,
    a_zero: Operand | str = None,
    b_zero: Operand = None,
    bias: Operand = None,
) -> str:
    sums = matmul_integer(g, a, b, a_zero, b_zero, exact=False)
    y = g("Mul", sums, g("Mul", a_scale, b_scale))
    return g("Add", y, bias) if bias else y


@definition("com.microsoft.DynamicQuantizeMatMul")
def dynamic_matmul(
    g: Builder, a: str, b: str, b_scale: str, b_zero: Operand = None, bias: Operand = None
) -> str:
    levels, scale, zero = quantize_dynamically(g, a)
    return matmul_to_float(g, levels, b, scale, b_scale, zero, b_zero, bias)


@definition("com.microsoft.DynamicQuantizeLSTM")
def dynamic_lstm(
    g: Builder,
    x: str,
    weights: str,
    recurrence: str,
    biases: Operand,
    lengths: Operand,
    initial_h: Operand,
    initial_c: Operand,
    peepholes: Operand,
    weights_scale: str,
    weights_zero: str,
    recurrence_scale: str,
    recurrence_zero: str,
    **attributes: Any,
) -> list[str]:
    """The input is rounded as a whole, and the layer rounds its state at every step."""
    levels, scale, zero = quantize_dynamically(g, _until_longest(g, x, lengths) if lengths else x)
    operands = (
        g("Dequantize", levels, scale, cast(g, zero, "f")),
        _gate_weights(g, weights, weights_scale, weights_zero),
        _gate_weights(g, recurrence, recurrence_scale, recurrence_zero),
        *(name or "" for name in (biases, lengths, initial_h, initial_c, peepholes)),
    )
    return g.several("LSTM", 3, *operands, **attributes, quantised_state=1)


def _until_longest(g: Builder, x: str, lengths: str) -> str:
    """Time steps that no sequence reaches do not widen the input's range."""
    steps = g("Range", np.array(0), g("Gather", g("Shape", x), np.array(0)), np.array(1))
    reached = g("Less", steps, cast(g, g("ReduceMax", lengths), np.int64))
    return g("Where", g("Unsqueeze", reached, np.array([1, 2])), x, 0.0)


def _gate_weights(g: Builder, levels: str, scale: str, zero: str) -> str:
    """They are stored transposed, with a scale for each direction or for each of its columns."""
    factors = (g("Reshape", cast(g, x, "f"), np.array([0, 1, -1])) for x in (scale, zero))
    return g("Transpose", g("Dequantize", levels, *factors), perm=(0, 2, 1))
