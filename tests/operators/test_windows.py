"""Convolution and pooling."""

import numpy as np
import pytest
from hypothesis import assume

from tests.operators.building import Input, op
from tests.operators.comparing import assert_matches, onnx_reference
from tests.operators.drawing import drawn


def draw_window(draw, *, pads_below_taps=False):
    """An input's spatial sizes, and the attributes of a window that fits it."""
    rank = draw.choice(2, 1, 3)
    taps = draw.integers(rank, 1, 5 if rank < 3 else 3)
    auto_pad = draw.choice("NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    # ONNX Runtime does not dilate a window that it pads by itself.
    dilations = draw.integers(rank, 1, 1 if "SAME" in auto_pad else draw.choice(1, 3))
    pads = [draw.integer(0, n - 1 if pads_below_taps else 3) for n in taps * 2]
    size = [
        (n - 1) * dilation + draw.integer(1, 20 if rank < 3 else 5)
        for n, dilation in zip(taps, dilations, strict=True)
    ]
    return size, {
        "kernel_shape": taps,
        "strides": draw.integers(rank, 1, 3),
        "dilations": dilations,
        "auto_pad": auto_pad,
        "pads": pads if auto_pad == "NOTSET" else None,
    }


def draw_channels(draw, grouping):
    """The number of groups, and the channels and filters of each."""
    if grouping == "depthwise":
        return draw.size(), 1, draw.choice(1, 1, 2)
    if grouping == "grouped":
        return draw.integers(3, 1, 6)
    return 1, draw.size(), draw.size()


def draw_bias(draw, filters):
    return [draw.operand([filters])] if draw.flag() else []


@pytest.mark.parametrize("grouping", ["plain", "grouped", "depthwise"])
@drawn
def test_conv_matches_onnx_runtime(backend, grouping, draw):
    size, window = draw_window(draw)
    group, channels, filters = draw_channels(draw, grouping)
    x = draw.tensor([draw.integer(1, 3), group * channels, *size])
    weights = draw.operand([group * filters, channels, *window["kernel_shape"]])
    bias = draw_bias(draw, group * filters)
    assert_matches(backend, op.Conv(x, weights, *bias, group=group, **window))


@drawn
def test_the_convolutions_of_vision_models_match_at_any_size(backend, draw):
    """These are the ones that have kernels of their own."""
    taps, stride = draw.choice(3, 1, 5), draw.choice(1, 2)
    group, channels, filters = draw_channels(draw, draw.choice("plain", "depthwise"))
    pads = draw.choice([taps // 2] * 4, [0, 0, taps - 1, taps - 1])
    x = draw.tensor([draw.integer(1, 2), group * channels, draw.size(), draw.size()])
    weights = draw.array([group * filters, channels, taps, taps])
    bias = draw_bias(draw, group * filters)
    y = op.Conv(x, weights, *bias, group=group, pads=pads, strides=[stride] * 2)
    assert_matches(backend, y)


@pytest.mark.parametrize("grouping", ["plain", "grouped"])
@drawn
def test_conv_transpose_matches_onnx_runtime(backend, grouping, draw):
    size, window = draw_window(draw, pads_below_taps=True)
    group, channels, filters = draw_channels(draw, grouping)
    taps, strides = np.array(window["kernel_shape"]), np.array(window["strides"])
    full = strides * np.subtract(size, 1) + (taps - 1) * window["dilations"] + 1
    if window["pads"] and draw.flag():
        shape = [max(1, int(n) - draw.integer(0, 3)) for n in full]
        window |= {"pads": None, "output_shape": shape}
    else:
        assume((full > np.reshape(window["pads"] or [0, 0], (2, -1)).sum(axis=0)).all())
        window["output_padding"] = [draw.integer(0, stride - 1) for stride in window["strides"]]
    x = draw.tensor([draw.integer(1, 2), group * channels, *size])
    weights = draw.operand([group * channels, filters, *taps])
    bias = draw_bias(draw, group * filters)
    assert_matches(backend, op.ConvTranspose(x, weights, *bias, group=group, **window))


def draw_pooling(draw):
    size, window = draw_window(draw, pads_below_taps=True)
    if "SAME" in window["auto_pad"]:  # Longer strides have a test of their own.
        window["strides"] = list(map(min, window["strides"], window["kernel_shape"]))
    window["ceil_mode"] = draw.flag() if window["pads"] else 0
    return [draw.integer(1, 2), draw.size(), *size], window


@pytest.mark.parametrize(("size", "taps", "stride"), [(6, 1, 2), (6, 1, 3), (8, 1, 4), (10, 2, 5)])
def test_pooling_that_strides_past_its_window_crops_both_ends(backend, size, taps, stride):
    """The specification's padding is negative here. Each reference follows it in one mode."""
    x = Input(np.arange(size, dtype=np.float32).reshape(1, 1, 1, size))
    window = {"kernel_shape": [1, taps], "strides": [1, stride]}
    assert_matches(backend, op.AveragePool(x, auto_pad="SAME_UPPER", **window))
    lower = op.MaxPool(x, auto_pad="SAME_LOWER", **window)
    assert_matches(backend, lower, reference=onnx_reference)


@drawn
def test_average_pool_matches_onnx_runtime(backend, draw):
    shape, window = draw_pooling(draw)
    # Runtimes count the padding of a dilated, overhanging window differently, so that is refused.
    counted = 0 if window["ceil_mode"] and max(window["dilations"]) > 1 else draw.flag()
    y = op.AveragePool(draw.tensor(shape), count_include_pad=counted, **window)
    assert_matches(backend, y)


@drawn
def test_max_pool_matches_onnx_runtime(backend, draw):
    shape, window = draw_pooling(draw)
    x = draw.tensor(shape, draw.choice("float32", "int8"), -100, 20)
    assert_matches(backend, op.MaxPool(x, **window))


@drawn
def test_max_pool_locates_the_first_of_equal_maxima(backend, draw):
    shape, window = draw_pooling(draw)
    x = draw.computed(draw.among([-3, -2, -1, 0, 1], shape))
    assert_matches(backend, *op.MaxPool(x, storage_order=draw.flag(), outputs=2, **window))


@drawn
def test_a_bank_of_long_filters_on_one_channel_matches(backend, draw):
    taps, hop, filters = draw.integer(15, 40), draw.integer(2, 45), draw.integer(1, 20)
    x = draw.tensor([draw.integer(1, 3), 1, taps + draw.integer(0, 100)])
    weights = np.random.default_rng(taps).uniform(-1, 1, (filters, 1, taps)).astype("f")
    bias, pads = draw.choice(None, draw.operand([filters])), draw.choice(None, [0, 0], [1, 2])
    assert_matches(backend, op.Relu(op.Conv(x, weights, bias, strides=[hop], pads=pads)))
