"""The operators with many options, at drawn shapes and settings, against LiteRT."""

import struct

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.tflite.answers import assert_as_litert, run
from tests.tflite.files import ACTIVATION, SAME, VALID, Network, floats, ints, options

quick = settings(max_examples=40)
paddings = st.sampled_from([SAME, VALID])
activations = st.sampled_from(
    [ACTIVATION.NONE, ACTIVATION.RELU, ACTIVATION.RELU6, ACTIVATION.RELU_N1_TO_1]
)


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def window(kind, padding, strides, **others):
    return options(kind, padding=padding, strideH=strides[0], strideW=strides[1], **others)


@quick
@given(
    pairs(5, 9),
    pairs(1, 3),
    pairs(1, 3),
    pairs(1, 2),
    pairs(1, 3),
    paddings,
    activations,
    st.booleans(),
)
def test_convolutions_agree_in_any_window_and_grouping(
    backend, size, taps, strides, dilations, channels, padding, activation, depthwise
):
    n, (groups, each) = Network(), channels
    others = {
        "dilationHFactor": dilations[0],
        "dilationWFactor": dilations[1],
        "fusedActivationFunction": activation,
    }
    if depthwise:
        x, filters = n.input(floats(2, *size, groups)), floats(1, *taps, groups * each)
        settings = window("DepthwiseConv2D", padding, strides, **others)
        y = n("DEPTHWISE_CONV_2D", x, filters, floats(groups * each), settings)
    else:
        x, filters = n.input(floats(2, *size, groups * each)), floats(2 * groups, *taps, each)
        y = n(
            "CONV_2D", x, filters, floats(2 * groups), window("Conv2D", padding, strides, **others)
        )
    assert_as_litert(n.finish(y), n.feed, backend)


@quick
@given(pairs(0, 4), pairs(0, 4), st.sampled_from([(0, 0), (0, 0), (0, 1)]), pairs(1, 2), paddings)
def test_a_convolution_after_a_pad_sees_its_zeros(backend, rows, columns, more, strides, padding):
    n, channels = Network(), 3 + sum(more)
    x = n("PAD", n.input(floats(2, 4, 5, 3)), ints((0, 0), rows, columns, more))
    dense = n(
        "CONV_2D", x, floats(2, 3, 2, channels), floats(2), window("Conv2D", padding, strides)
    )
    settings = window("DepthwiseConv2D", padding, strides)
    depthwise = n("DEPTHWISE_CONV_2D", x, floats(1, 2, 3, channels), floats(channels), settings)
    assert_as_litert(n.finish(dense, depthwise), n.feed, backend)


@quick
@given(pairs(4, 11), pairs(1, 4), pairs(1, 3), paddings, st.booleans())
def test_transposed_convolutions_fill_a_stated_or_a_computed_size(
    backend, size, taps, strides, padding, computed
):
    n, size = Network(), np.array(size)
    extents = -(-(size if padding == SAME else size - taps + 1) // strides)
    x, shape = n.input(floats(1, *extents, 2)), ints(1, *size, 3)
    if computed:
        like = n.input(floats(*shape), open_axes=(1, 2))
        shape = n("SHAPE", like, options("Shape", outType=2), dtype="int32")
    settings = window("TransposeConv", padding, strides)
    y = n("TRANSPOSE_CONV", shape, floats(3, *taps, 2), x, floats(3), settings)
    assert_as_litert(n.finish(y), n.feed, backend)


@quick
@given(pairs(1, 5), pairs(3, 5), pairs(1, 3), paddings)
def test_mediapipe_s_transposed_convolution_agrees_with_xnnpack_s(
    backend, extents, taps, strides, padding
):
    n = Network()
    size = np.multiply(extents, strides) + (0 if padding == SAME else np.subtract(taps, strides))
    settings = struct.pack("<3i", padding + 1, strides[1], strides[0])
    x = n.input(floats(1, *extents, 2))
    y = n("Convolution2DTransposeBias", x, floats(3, *taps, 2), floats(3), settings)
    n[y].shape = [1, *size, 3]
    assert_as_litert(n.packed(y), n.feed, backend, xnnpack=True)


@quick
@given(
    st.sampled_from(["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"]),
    *(pairs(4, 9), pairs(1, 4), pairs(1, 4), paddings, activations),
)
def test_pools_agree_in_any_window(backend, name, size, taps, strides, padding, activation):
    n = Network()
    settings = window("Pool2D", padding, strides, filterHeight=taps[0], filterWidth=taps[1])
    settings.fusedActivationFunction = activation
    assert_as_litert(n.finish(n(name, n.input(floats(2, *size, 3)), settings)), n.feed, backend)


@settings(max_examples=80)
@given(
    st.sampled_from(["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"]),
    *(pairs(1, 14), pairs(1, 46)),
    st.sampled_from([{}, {"alignCorners": True}, {"halfPixelCenters": True}]),
)
def test_resizes_agree_between_any_sizes(backend, name, before, after, mode):
    n = Network()
    settings = options(name.title().replace("_", ""), **mode)
    y = n(name, n.input(floats(1, *before, 2)), ints(*after), settings)
    assert_as_litert(n.finish(y), n.feed, backend)


_bounds = st.none() | st.integers(-7, 7)
_slices = st.builds(slice, _bounds, _bounds, st.sampled_from([1, 2, 3, -1, -2]))
_entries = st.one_of(_slices, _slices, st.integers(-3, 2), st.none(), st.just(...))


@settings(max_examples=120)
@given(st.lists(_entries, min_size=1, max_size=4))
def test_a_strided_slice_is_numpy_s_indexing(backend, key):
    assume(key.count(...) < 2 and key.count(None) < 2)
    n, x = Network(), floats(3, 4, 5, 3)

    def mask(holds):
        return sum(1 << position for position, entry in enumerate(key) if holds(entry))

    spans = [
        entry if isinstance(entry, slice)
        else slice(entry, entry + 1, 1) if isinstance(entry, int)
        else slice(0, 0, 1)
        for entry in key
    ]  # fmt: skip
    masks = options(
        "StridedSlice",
        beginMask=mask(lambda entry: isinstance(entry, slice) and entry.start is None),
        endMask=mask(lambda entry: isinstance(entry, slice) and entry.stop is None),
        ellipsisMask=mask(lambda entry: entry is ...),
        newAxisMask=mask(lambda entry: entry is None),
        shrinkAxisMask=mask(lambda entry: isinstance(entry, int)),
    )
    operands = ints(*[[span.start or 0, span.stop or 0, span.step] for span in spans]).T
    y = n("STRIDED_SLICE", n.input(x), *operands, masks)
    np.testing.assert_array_equal(
        run(n.packed(y), n.feed, backend)[n[y].name], x[tuple(key)], strict=True
    )
