"""Sizes on either side of each class's vectors, tiles and thread groups."""

import numpy as np
import pytest

from tests.operators.building import op
from tests.operators.comparing import assert_matches
from tests.operators.drawing import drawn

EDGES = (1, 3, 4, 5, 8, 9, 16, 17, 32, 33, 63, 64, 65, 130)
LENGTHS = (*EDGES, 511, 1024, 1025, 4099)


@drawn
def test_a_product_fills_whole_and_partial_tiles(backend, draw):
    rows, depth, columns = draw.choice(*EDGES[::-1]), draw.choice(*LENGTHS), draw.choice(*EDGES)
    batch = draw.choice([], [3])
    a = draw.tensor([*batch, rows, depth])
    b = draw.operand([*draw.broadcastable(batch), depth, columns])
    y = op.Add(op.Add(op.MatMul(a, b), draw.array([columns])), draw.tensor([rows, columns]))
    assert_matches(backend, op.Relu(y))


@drawn
def test_a_convolution_steps_through_its_taps_and_channels(backend, draw):
    rank, group = draw.choice(2, 1, 3), draw.integer(1, 2)
    taps, dilations = draw.integers(rank, 1, 3), draw.integers(rank, 1, 2)
    channels, filters = draw.choice(3, 5, 12, 17, 70), draw.choice(*EDGES)
    x = draw.tensor([draw.integer(1, 2), group * channels, *draw.integers(rank, 5, 9)])
    weights = draw.operand([group * filters, channels, *taps])
    window = {"strides": draw.integers(rank, 1, 2), "pads": draw.integers(2 * rank, 0, 2)}
    bias = draw.array([group * filters])
    assert_matches(backend, op.Conv(x, weights, bias, group=group, dilations=dilations, **window))


@drawn
def test_a_convolution_slides_along_lines_of_any_width(backend, draw):
    taps, dilation = [draw.integer(1, 3), draw.integer(2, 7)], draw.integer(1, 2)
    channels, width = draw.choice(5, 3, 8), draw.integer(13, 40)
    x = draw.tensor([draw.integer(1, 2), channels, draw.integer(3, 9), width])
    weights = draw.operand([draw.choice(*EDGES), channels, *taps])
    window = {"strides": [1, draw.integer(1, 4)], "pads": draw.integers(4, 0, 3)}
    assert_matches(backend, op.Conv(x, weights, dilations=[1, dilation], **window))


@drawn
def test_a_wide_convolution_with_few_outputs_reads_each_one_s_patch(backend, draw):
    rank, group, channels = draw.choice(2, 1), draw.integer(1, 2), draw.choice(257, 256)
    taps, dilations = draw.integers(rank, 2, 3), draw.integers(rank, 1, 2)
    pads = draw.integers(2 * rank, 0, 2)
    size = [
        max(1, (taps[a] - 1) * dilations[a] - pads[a] - pads[rank + a] + draw.integer(1, 3))
        for a in range(rank)
    ]
    x = draw.tensor([draw.integer(1, 2), group * channels, *size])
    weights = draw.operand([group * 258, channels, *taps])
    window = {"strides": draw.integers(rank, 1, 2), "pads": pads, "dilations": dilations}
    assert_matches(backend, op.Conv(x, weights, group=group, **window))


@drawn
def test_a_transposed_convolution_places_its_patches(backend, draw):
    rank, channels, filters = draw.choice(2, 1, 3), draw.size(), draw.choice(1, 2, 3, 4, 5, 20)
    taps = draw.integers(rank, 2, 3)
    window = draw.choice(
        {"strides": taps},
        {"strides": taps, "output_padding": [1] * rank, "pads": [1] * rank + [0] * rank},
        {"strides": draw.integers(rank, 1, 4)},
    )
    x = draw.tensor([draw.integer(1, 2), channels, *draw.integers(rank, 1, 6)])
    weights, bias = draw.operand([channels, filters, *taps]), draw.operand([filters])
    assert_matches(backend, op.Relu(op.ConvTranspose(x, weights, bias, **window)))


@drawn
def test_a_transposed_convolution_adds_up_patches_that_overlap_by_whole_strides(backend, draw):
    rank, group, filters = draw.choice(1, 2, 3), draw.choice(1, 1, 3), draw.integer(1, 4)
    strides = draw.integers(rank, 1, (20, 4, 2)[rank - 1])
    taps = [stride * draw.integer(1, 4) for stride in strides]
    window = {
        "strides": strides,
        "pads": [draw.integer(0, (n - 1) // 2) for n in taps * 2],
        "output_padding": [draw.integer(0, stride - 1) for stride in strides],
    }
    channels = group * draw.choice(5, 1, 8, 18)
    x = draw.tensor([draw.integer(1, 2), channels, *draw.integers(rank, 1, 7)])
    weights, bias = draw.operand([channels, filters, *taps]), draw.operand([group * filters])
    assert_matches(backend, op.Relu(op.ConvTranspose(x, weights, bias, group=group, **window)))


@drawn
def test_a_transposed_convolution_keeps_a_nan_or_an_infinity_to_its_own_patch(backend, draw):
    stride, x = draw.integer(2, 8), draw.array([1, 3, 12])
    x[0, 1, draw.integer(0, 11)] = draw.choice(np.nan, np.inf)
    weights = draw.array([3, draw.integer(1, 4), 2 * stride + draw.choice(0, 1, -1)])
    assert_matches(backend, op.ConvTranspose(draw.computed(x), weights, strides=[stride]))


@drawn
def test_a_sliding_window_reaches_every_channel_and_strip(backend, draw):
    channels, taps = draw.choice(*EDGES[1:]), draw.integers(2, 2, 5)
    x = draw.tensor([draw.integer(1, 2), channels, draw.integer(3, 9), 2 + draw.size()])
    window = {"kernel_shape": taps, "strides": draw.integers(2, 1, 2), "pads": [1] * 4}
    depthwise = op.Conv(x, draw.array([channels, 1, *taps]), group=channels, **window)
    assert_matches(backend, depthwise, op.MaxPool(x, **window), op.LpPool(x, p=3, **window))


@pytest.mark.parametrize("axis", [1, 2])
@drawn
def test_a_reduction_counts_each_element_once(backend, axis, draw):
    shape = [draw.integer(1, 3), draw.choice(*EDGES)]
    shape.insert(axis, draw.choice(*LENGTHS[::-1]))
    x = draw.computed(draw.among(range(-9, 10), shape))
    assert_matches(backend, op.ReduceSum(x, [axis]), op.ReduceMin(x, [axis]))


@drawn
def test_rows_of_any_width_are_normalised(backend, draw):
    width = draw.choice(*LENGTHS[::-1])
    x = draw.tensor([draw.choice(*EDGES), width], low=-5, high=5)
    normalised = op.LayerNormalization(x, draw.array([width]), draw.array([width]))
    # Softmax is scaled up, or the tolerance would swallow a wide row's small values.
    assert_matches(backend, op.Mul(op.Softmax(x), float(width)), op.LogSoftmax(x), normalised)
