"""Definitions of the quantised operators. Their products run on the float matrix core."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from shadercache.graph.building import Builder
from shadercache.graph.definitions.general import sum_
from shadercache.graph.definitions.registry import Value, cast, definition
from shadercache.graph.element_types import code_of, dtype_of, is_cast_to
from shadercache.graph.model import Graph
from shadercache.graph.quantised import as_quantised

_HALF, _BYTE = code_of(np.float16), code_of(np.uint8)
_BASE = 16


def _along(g: Builder, factors: str | None, x: str, axis: int, block_size: int = 0) -> str | float:
    if factors is None:
        return 0.0
    return g("Along", cast(g, factors, "f"), x, axis=axis, block_size=block_size)


@definition("QuantizeLinear")
def quantize(
    g: Builder,
    x: str,
    scale: Value,
    zero: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> str:
    floats, divisor = cast(g, x, "f"), _along(g, scale, x, axis, block_size)
    if (precision or code_of(scale.dtype)) == _HALF:
        floats, divisor = cast(g, cast(g, g("Div", floats, divisor), "float16"), "f"), 1.0
    to = code_of(zero.dtype) if zero else output_dtype or _BYTE
    return g("Quantize", floats, divisor, _along(g, zero, x, axis, block_size), to=to)


@definition("DequantizeLinear")
def dequantize(
    g: Builder,
    x: Value,
    scale: Value,
    zero: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> str:
    dtype = dtype_of(output_dtype, "its result") if output_dtype else scale.dtype
    return cast(g, _real_values(g, x, scale, zero, axis, block_size), dtype)


def _real_values(
    g: Builder, x: str, scale: str | None, zero: str | None, axis: int, block_size: int = 0
) -> str:
    scales = g.constants.get(scale) if scale else np.ones((), np.float32)
    zeros = g.constants.get(zero) if zero else np.zeros((), np.uint8)
    if matrix := as_quantised(g.constants.get(x), scales, zeros, axis, block_size):
        return g.keep(matrix, x)
    factor = _along(g, scale, x, axis, block_size) if scale else 1.0
    return g("Dequantize", x, factor, _along(g, zero, x, axis, block_size))


@definition("DynamicQuantizeLinear")
def quantize_dynamically(g: Builder, x: str) -> list[str]:
    low = g("Min", g("ReduceMin", x, keepdims=0), 0.0)
    span = g("Sub", g("Max", g("ReduceMax", x, keepdims=0), 0.0), low)
    scale = g("Where", g("Equal", span, 0.0), 1.0, g("Div", span, 255.0))
    zero = g("Quantize", g("Sub", 0.0, low), scale, 0.0, to=_BYTE)
    return [g("Quantize", x, scale, cast(g, zero, "f"), to=_BYTE), scale, zero]


def _centred(g: Builder, x: str, zero: str | None, axis: int) -> str:
    return _real_values(g, x, None, zero, axis)


def _integer_product(g: Builder, op: str, a: str, b: str, exact: bool, **attributes: Any) -> str:
    """Sums of products of bytes outgrow a float's 24 bits, but those of their digits do not."""
    if not exact:
        return g(op, a, b, **attributes)
    terms = []
    for (a_digit, a_place), (b_digit, b_place) in product(_digits(g, a), _digits(g, b)):
        term = cast(g, g("Round", g(op, a_digit, b_digit, **attributes)), np.int32)
        terms.append(g("Mul", term, np.array(a_place * b_place, np.int32)))
    return sum_(g, *terms)


def _digits(g: Builder, x: str) -> list[tuple[str, int]]:
    high = g("Round", g("Div", x, _BASE))
    return [(high, _BASE), (g("Sub", x, g("Mul", high, _BASE)), 1)]


@definition("MatMulInteger")
def matmul_integer(
    g: Builder,
    a: str,
    b: str,
    a_zero: str | None = None,
    b_zero: str | None = None,
    *,
    exact: bool = True,
) -> str:
    a, b = _centred(g, a, a_zero, axis=-2), _centred(g, b, b_zero, axis=-1)
    return _integer_product(g, "MatMul", a, b, exact)


@definition("ConvInteger")
def conv_integer(
    g: Builder,
    x: str,
    w: str,
    x_zero: str | None = None,
    w_zero: str | None = None,
    *,
    exact: bool = True,
    **attributes: Any,
) -> str:
    x, w = _centred(g, x, x_zero, axis=1), _centred(g, w, w_zero, axis=0)
    return _integer_product(g, "Conv", x, w, exact, **attributes)


def with_float_products(graph: Graph) -> Graph:
    """An integer product that is only ever cast to float need not be exact beyond 24 bits."""
    as_integers = {output.name for output in graph.outputs}
    as_integers.update(x for y in graph.nodes if not is_cast_to(y, np.float32) for x in y.inputs)
    nodes = [
        replace(node, attributes={**node.attributes, "exact": False})
        if node.op in ("MatMulInteger", "ConvInteger") and node.outputs[0] not in as_integers
        else node
        for node in graph.nodes
    ]
    return replace(graph, nodes=tuple(nodes))


def _requantize(g: Builder, sums: str, scale: str, y_scale: str, y_zero: Value) -> str:
    scaled = g("Mul", sums, g("Div", scale, _along(g, y_scale, sums, axis=-2)))
    return g("Quantize", scaled, 1.0, _along(g, y_zero, sums, axis=-2), to=code_of(y_zero.dtype))


@definition("QLinearMatMul")
def quantised_matmul(
    g: Builder,
    a: str,
    a_scale: str,
    a_zero: str,
    b: str,
    b_scale: str,
    b_zero: str,
    y_scale: str,
    y_zero: Value,
) -> str:
    sums = matmul_integer(g, a, b, a_zero, b_zero, exact=False)
    scale = g("Mul", _along(g, a_scale, a, axis=-2), _along(g, b_scale, b, axis=-1))
    return _requantize(g, sums, scale, y_scale, y_zero)


@definition("QLinearConv")
def quantised_conv(
    g: Builder,
    x: str,
    x_scale: str,
    x_zero: str,
    w: str,
    w_scale: str,
    w_zero: str,
    y_scale: str,
    y_zero: Value,
    bias: str | None = None,
    **attributes: Any,
) -> str:
    operands = [_centred(g, x, x_zero, axis=1), _centred(g, w, w_zero, axis=0)]
    sums = g("Conv", *operands, *([cast(g, bias, "f")] if bias else []), **attributes)
    scale = g("Along", g("Mul", x_scale, w_scale), sums, axis=1)
    return _requantize(g, sums, scale, y_scale, y_zero)
