"""Quantised operators. Their scales here are powers of two, so every runtime rounds alike."""

import numpy as np

from tests.operators.building import op
from tests.operators.comparing import assert_matches, onnx_reference
from tests.operators.drawing import drawn


def codes(draw, shape, dtype):
    return draw.operand(shape, dtype, np.iinfo(dtype).min, np.iinfo(dtype).max)


def scales(draw, shape=(), among=(0.25, 0.5, 2.0)):
    array = draw.among(among, shape)
    return draw.choice(array, draw.computed(array))


@drawn
def test_quantising_rounds_halves_to_even_and_saturates(backend, draw):
    shape, dtype = draw.shape(1), draw.choice("uint8", "int8", "uint16", "int16")
    axis, block = draw.axis(len(shape)), draw.choice(0, 0, 2, 3)
    each = list(shape) if block else draw.choice([], [shape[axis]])
    if block:
        each[axis] = -(-shape[axis] // block)
    x = draw.computed(draw.among([*np.arange(-200, 200, 0.125), *[1e6, -1e6] * 99], shape))
    scale, zero = scales(draw, each), codes(draw, each, dtype)
    y = op.QuantizeLinear(x, scale, zero, axis=axis, block_size=block)
    back = op.DequantizeLinear(y, scale, zero, axis=axis, block_size=block)
    assert_matches(backend, y, back, reference=onnx_reference)


@drawn
def test_dynamic_quantisation_always_includes_zero(backend, draw):
    low, high = draw.choice((-2, 3), (1, 3), (-3, -1), (0, 0))
    x = draw.tensor(draw.shape(1), low=low, high=high)
    assert_matches(backend, *op.DynamicQuantizeLinear(x, outputs=3))


@drawn
def test_an_integer_product_is_exact_beyond_the_24_bits_of_a_float(backend, draw):
    rows, depth, columns = draw.size(), draw.choice(draw.size(), 1500), draw.size()
    first, second = draw.choice("uint8", "int8"), draw.choice("uint8", "int8")
    a = draw.tensor(
        [*draw.integers(draw.flag(), 1, 3), rows, depth], first, 90, np.iinfo(first).max
    )
    b = draw.operand([depth, columns], second, 90, np.iinfo(second).max)
    zeros = [codes(draw, (), first), codes(draw, draw.choice((), [columns]), second)]
    y = op.MatMulInteger(a, b, *zeros[: draw.integer(0, 2)])
    assert_matches(backend, y, reference=onnx_reference)


def draw_convolution(draw):
    """The shapes of an input and of weights, and attributes."""
    group, channels, filters = draw.integers(3, 1, 5)
    taps = draw.integers(2, 1, 3)
    window = {"group": group, "pads": draw.integers(4, 0, 2), "strides": draw.integers(2, 1, 2)}
    x = [draw.integer(1, 2), group * channels, *draw.integers(2, 3, 9)]
    return x, [group * filters, channels, *taps], window


@drawn
def test_an_integer_convolution_pads_with_the_zero_point(backend, draw):
    *shapes, window = draw_convolution(draw)
    operands = [codes(draw, shape, "uint8") for shape in (*shapes, (), ())]
    assert_matches(backend, op.ConvInteger(*operands[: draw.integer(2, 4)], **window))


@drawn
def test_qlinear_conv_requantises_each_filter_by_its_own_scale(backend, draw):
    x, weights, window = draw_convolution(draw)
    each = draw.choice((), weights[:1])
    y = op.QLinearConv(
        *(codes(draw, x, "uint8"), scales(draw), codes(draw, (), "uint8")),
        *(codes(draw, weights, "uint8"), scales(draw, each), codes(draw, (), "uint8")),
        *(scales(draw, among=[512.0]), codes(draw, (), "uint8")),
        *[draw.operand(weights[:1], "int32", -9999, 9999)] * draw.flag(),
        **window,
    )
    assert_matches(backend, y)


@drawn
def test_qlinear_matmul_requantises_its_product(backend, draw):
    rows, depth, columns = draw.size(), draw.size(), draw.size()
    y = op.QLinearMatMul(
        *(codes(draw, [2, rows, depth], "uint8"), scales(draw), codes(draw, (), "uint8")),
        *(codes(draw, [depth, columns], "uint8"), scales(draw), codes(draw, (), "uint8")),
        *(scales(draw, among=[512.0]), codes(draw, (), "uint8")),
    )
    assert_matches(backend, y)
