"""What ONNX Runtime's own quantiser makes of small networks, in each of its formats."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization

import shadercache as sc
from tests.operators.building import Input, op, typed_model
from tests.operators.comparing import assert_close, onnx_runtime


def normal(*shape, scale=1.0):
    """Different for each shape, and the same whichever tests have run before."""
    return (np.random.default_rng(shape).standard_normal(shape) * scale).astype(np.float32)


FEEDS = {"x": normal(4, 3, 12, 12), "features": normal(4, 16)}


def network():
    """The classifier has an input of its own, as it would magnify one step of `pooled`.

    Which way a value on a boundary rounds varies with the processor that ONNX Runtime runs on.
    """
    x, features = (Input(array, name, array.shape) for name, array in FEEDS.items())
    first = op.LeakyRelu(op.Conv(x, normal(8, 3, 3, 3, scale=0.2), normal(8), pads=[1] * 4))
    gated = op.Mul(first, op.Sigmoid(op.Conv(first, normal(8, 8, 1, 1, scale=0.3))))
    joined = op.Concat(op.Add(first, gated), gated, axis=1)
    pooled = op.GlobalAveragePool(op.AveragePool(joined, kernel_shape=[2, 2], strides=[2, 2]))
    logits = op.Gemm(features, normal(10, 16, scale=0.1), normal(10), transB=1)
    return typed_model(pooled, logits, op.Softmax(logits))


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self._batches = iter([FEEDS])

    def get_next(self):
        return next(self._batches, None)


@pytest.mark.parametrize("form", quantization.QuantFormat)
def test_outputs_are_within_two_steps_of_onnx_runtimes(form, backend, tmp_path):
    path, unsigned = tmp_path / "quantised.onnx", quantization.QuantType.QUInt8
    options = {"activation_type": unsigned, "weight_type": unsigned, "per_channel": True}
    # A convolution's weights come out signed all the same, so they get seven bits, as below.
    options["reduce_range"] = True
    quantization.quantize_static(network(), path, Calibration(), quant_format=form, **options)
    model = onnx.load(path)
    assert len(contributed(model)) == (9 if form == quantization.QuantFormat.QOperator else 0)
    with sc.load(path, backend=backend, workers=0) as loaded:
        actual = loaded.run(FEEDS).values()
    expected = onnx_runtime(model, FEEDS)
    for output, y, wanted in zip(model.graph.output, actual, expected, strict=True):
        step = step_of(model, output.name)
        assert np.ptp(wanted) > 20 * step, "a flat output would prove nothing"
        np.testing.assert_allclose(y, wanted, rtol=0, atol=2.1 * step, strict=True)


def step_of(model, output):
    """The scale by which the model dequantises an output."""
    (last,) = (node for node in model.graph.node if output in node.output)
    assert last.op_type == "DequantizeLinear"
    (scale,) = (tensor for tensor in model.graph.initializer if tensor.name == last.input[1])
    return onnx.numpy_helper.to_array(scale).item()


def quantised_dynamically(model, path, **options):
    """Signed weights get seven bits, or ONNX Runtime's sums would saturate on some processors."""
    quantization.quantize_dynamic(model, path, reduce_range=True, **options)
    return onnx.load(path)


def contributed(model):
    return {node.op_type for node in model.graph.node if node.domain}


@pytest.mark.parametrize(
    ("direction", "lengths", "weight_type", "per_channel"),
    [
        ("forward", None, quantization.QuantType.QUInt8, False),
        ("reverse", None, quantization.QuantType.QInt8, True),
        ("bidirectional", [5, 3, 5, 4], quantization.QuantType.QUInt8, False),
        ("bidirectional", None, quantization.QuantType.QInt8, True),
    ],
)
def test_a_dynamic_lstm_rounds_where_onnx_runtime_does(
    direction, lengths, weight_type, per_channel, backend, tmp_path
):
    random, sides = np.random.default_rng(1), 1 + (direction == "bidirectional")
    x = random.standard_normal((6, 4, 7), np.float32)
    x[-1] *= 3  # With `lengths`, no sequence reaches the widest values.
    weights, recurrence, biases, h, c, peepholes = (
        random.uniform(-0.7, 0.7, (sides, *shape)).astype(np.float32)
        for shape in ((20, 7), (20, 5), (40,), (4, 5), (4, 5), (15,))
    )
    optional = (np.array(lengths, np.int32), h, c, peepholes) if lengths else ()
    layer = {"direction": direction, "hidden_size": 5, "outputs": 3}
    results = op.LSTM(Input(x, "x"), weights, recurrence, biases, *optional, **layer)
    options = {"weight_type": weight_type, "per_channel": per_channel}
    model = quantised_dynamically(typed_model(*results), tmp_path / "lstm.onnx", **options)
    assert contributed(model) == {"DynamicQuantizeLSTM"}
    with sc.load(model, backend=backend, workers=0) as loaded:
        actual = loaded.run(x).values()
    # It finds one range for the sequences that share a thread, so each is given its own.
    for y, expected in zip(actual, onnx_runtime(model, {"x": x}, threads=4), strict=True):
        # A value on a boundary may send one sequence another way. Not rounding would send all.
        assert np.median(np.abs(y - expected)[expected != 0]) < 1e-6
        np.testing.assert_allclose(y, expected, rtol=0, atol=0.01, strict=True)


@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamic_products_match_after_the_optimiser_has_fused_them(per_channel, backend, tmp_path):
    random = np.random.default_rng(2)
    shapes = ((2, 3, 8), (2, 3, 8), (8, 6), (8, 6), (8, 6), (6,))
    x, z, first, second, third, bias = (random.standard_normal(s, np.float32) for s in shapes)
    alone, shared = Input(x, "x", x.shape), Input(z, "z", z.shape)
    products = op.MatMul(alone, first), op.MatMul(shared, second), op.MatMul(shared, third)
    network = typed_model(op.Add(products[0], bias), op.Add(products[1], bias), products[2])
    path, options = tmp_path / "products.onnx", onnxruntime.SessionOptions()
    quantised_dynamically(network, path, per_channel=per_channel)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    expected = onnxruntime.InferenceSession(path, options).run(None, {"x": x, "z": z})
    model = onnx.load(options.optimized_model_filepath)
    assert contributed(model) == {"DynamicQuantizeMatMul", "MatMulIntegerToFloat"}
    with sc.load(model, backend=backend, workers=0) as loaded:
        for y, wanted in zip(loaded.run({"x": x, "z": z}).values(), expected, strict=True):
            assert_close(y, wanted)
