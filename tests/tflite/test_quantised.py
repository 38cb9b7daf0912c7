"""Quantised files compute in float, so they come near LiteRT's integers and need not equal them."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.tflite.answers import assert_as_litert, run
from tests.tflite.cases import IMAGE, built, conv
from tests.tflite.files import Network, Ref, floats, litert, options
from tests.tflite.mediapipe import fetch, photographs
from tests.tflite.quantising import quantise, quantise_weights

_EIGHT_BITS = ("int8", "uint8")
_ONE_LAYER = (
    *("ADD", "MUL", "MEAN", "HARD_SWISH", "LEAKY_RELU", "LOGISTIC", "RELU6", "SOFTMAX"),
    *("fused_activations", "fully_connected", "transposed_convolution", "prelu", "pools"),
    *("resizes", "reshapes", "slices", "space_and_depth"),
)


def most_steps_apart(content, feed, backend):
    actual, expected = run(content, feed, backend), litert(content, feed)
    for name, array in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (array.dtype, array.shape)
    return max(np.abs(actual[name].astype(int) - array).max() for name, array in expected.items())


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *((name, dtype) for name in _ONE_LAYER for dtype in _EIGHT_BITS),
        ("batch_matmul", "int8"),
        ("fully_connected", "int16"),
    ],
)
def test_an_operator_is_within_one_step(name, dtype, backend):
    built(name, n := Network())
    assert most_steps_apart(quantise(n, dtype), n.feed, backend) <= 1


@pytest.mark.parametrize("dtype", _EIGHT_BITS)
def test_convolutions_with_a_scale_for_each_channel_are_within_one_step(dtype, backend):
    n, growing = Network(), np.float32([0.1, 0.5, 1, 2])
    x, window = n.input(IMAGE), options("DepthwiseConv2D", strideW=1, strideH=1, depthMultiplier=1)
    depthwise = n("DEPTHWISE_CONV_2D", x, floats(1, 3, 3, 4) * growing, floats(4), window)
    n.finish(depthwise, conv(n, x, floats(4, 3, 3, 4) * growing[:, None, None, None]))
    assert most_steps_apart(quantise(n, dtype), n.feed, backend) <= 1


@pytest.mark.parametrize("dtype", _EIGHT_BITS)
def test_saturation_does_the_work_of_an_activation_that_the_converter_removed(dtype, backend):
    n, x, bottom = Network(), floats(50, low=-4, high=4), np.iinfo(dtype).min
    stored = n.quantise(n("QUANTIZE", n.input(x), dtype=dtype), 8 / 255, bottom + 128)
    doubled = n.quantise(n("ADD", stored, stored, options("Add"), dtype=dtype), 6 / 255, bottom)
    y = n("DEQUANTIZE", doubled)
    content, relu6 = n.finish(y), (2 * x).clip(0, 6)
    np.testing.assert_allclose(litert(content, n.feed)[n[y].name], relu6, atol=0.05)
    np.testing.assert_allclose(run(content, n.feed, backend)[n[y].name], relu6, atol=0.05)


def test_an_explicit_change_of_scale_rounds(backend):
    n = Network()
    coarse = n.quantise(n("QUANTIZE", n.input(floats(40)), dtype="int8"), 0.25, -3)
    unsigned = n.quantise(n("QUANTIZE", coarse, dtype="uint8"), 0.25, 125)
    assert_as_litert(n.finish(n("DEQUANTIZE", coarse), unsigned), n.feed, backend)


def test_a_cast_sees_the_stored_numbers(backend):
    n = Network()
    pixels = n.quantise(n.input(np.arange(0, 256, 5, np.uint8)), 1 / 128, 128)
    assert_as_litert(n.finish(n("CAST", pixels)), n.feed, backend)


def test_a_join_brings_its_parts_to_one_scale(backend):
    n, numbers = Network(), np.arange(0, 256, 5, np.uint8)
    parts = [n.quantise(n.input(numbers), *pair) for pair in ((0.1, 128), (0.03, 0))]
    y = n.quantise(n("CONCATENATION", *parts, options("Concatenation"), dtype="uint8"), 0.05, 100)
    assert most_steps_apart(n.finish(y), n.feed, backend) <= 1


@pytest.mark.parametrize("axis", [None, 0])
def test_a_hybrid_layer_is_nearer_the_float_one_than_litert_is(axis, backend):
    n = Network()
    filters, window = n.constant(floats(5, 3, 3, 4)), options("Conv2D", strideW=1, strideH=1)
    y = n("CONV_2D", n.input(IMAGE), filters, floats(5), window)
    exact = litert(n.finish(y), n.feed)[n[y].name]
    quantise_weights(n, filters, axis)
    ours, theirs = (
        side[n[y].name] for side in (run(n.packed(), n.feed, backend), litert(n.packed(), n.feed))
    )
    assert np.abs(ours - theirs).max() < 0.01 * np.ptp(theirs)
    assert np.std(ours - exact) < np.std(theirs - exact)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", _EIGHT_BITS)
def test_a_deep_model_is_a_few_steps_from_litert_and_nearer_the_float_model(dtype, backend):
    name = "iris_landmark/iris_landmark"
    content, n = fetch(name).read_bytes(), Network()
    n.model = schema.ModelT.InitFromPackedBuf(content)
    n.graph, n.feed = n.model.subgraphs[0], {"input_1": photographs(name, (1, 64, 64, 3))[0]}
    exact = litert(content, n.feed)
    content = quantise(n, dtype)
    ours, theirs = run(content, n.feed, backend), litert(content, n.feed)
    for output in (n[Ref(index)] for index in n.graph.outputs):
        key, scale = output.name.decode(), output.quantization
        ideal = exact[key] / scale.scale[0] + scale.zeroPoint[0]
        assert np.abs(ours[key].astype(int) - theirs[key]).max() <= 4
        assert np.linalg.norm(ours[key] - ideal) < np.linalg.norm(theirs[key] - ideal)


@pytest.mark.parametrize(("scale", "steps"), [(0.125, 0), (0.003, 1), (7.3, 1)])
@pytest.mark.parametrize(
    ("source", "target"), [("int32", "int8"), ("int32", "int16"), ("int16", "int32")]
)
def test_quantize_to_or_from_int32(backend, source, target, scale, steps):
    n = Network()
    stored = np.r_[-32768:32768:997, -40:40].astype(source)
    x = n.quantise(n.input(stored), 0.5, 11 if source == "int32" else 0)
    y = n.quantise(n("QUANTIZE", x, dtype=target), scale, -3 if target == "int8" else 0)
    assert most_steps_apart(n.finish(y), n.feed, backend) <= steps
