"""What ONNX Runtime's own quantiser makes of a small network, in both of its formats."""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

import shadercache as sc
from tests.operators.building import Input, op, typed_model
from tests.operators.comparing import onnx_runtime

_RANDOM = np.random.default_rng(0)


def normal(*shape, scale=1.0):
    return (_RANDOM.standard_normal(shape) * scale).astype(np.float32)


PICTURES = normal(4, 3, 12, 12)


def network():
    x = Input(PICTURES, "x", PICTURES.shape)
    first = op.LeakyRelu(op.Conv(x, normal(8, 3, 3, 3, scale=0.2), normal(8), pads=[1] * 4))
    gated = op.Mul(first, op.Sigmoid(op.Conv(first, normal(8, 8, 1, 1, scale=0.3))))
    joined = op.Concat(op.Add(first, gated), gated, axis=1)
    pooled = op.GlobalAveragePool(op.AveragePool(joined, kernel_shape=[2, 2], strides=[2, 2]))
    logits = op.Gemm(op.Flatten(pooled), normal(10, 16, scale=0.3), normal(10), transB=1)
    return typed_model(logits, op.Softmax(logits))


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self._batches = iter([{"x": PICTURES}])

    def get_next(self):
        return next(self._batches, None)


@pytest.mark.parametrize("form", quantization.QuantFormat)
def test_outputs_are_within_two_steps_of_onnx_runtimes(form, backend, tmp_path):
    path, unsigned = tmp_path / "quantised.onnx", quantization.QuantType.QUInt8
    options = {"activation_type": unsigned, "weight_type": unsigned, "per_channel": True}
    quantization.quantize_static(network(), path, Calibration(), quant_format=form, **options)
    model = onnx.load(path)
    contributed = {node.op_type for node in model.graph.node if node.domain}
    assert len(contributed) == (9 if form == quantization.QuantFormat.QOperator else 0)
    with sc.load(path, backend=backend, workers=0) as loaded:
        actual = loaded.run(PICTURES).values()
    for y, expected in zip(actual, onnx_runtime(model, {"x": PICTURES}), strict=True):
        step = max(np.ptp(expected), expected.max()) / 255
        np.testing.assert_allclose(y, expected, rtol=0, atol=2.1 * step)
