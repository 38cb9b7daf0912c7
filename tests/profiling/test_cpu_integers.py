"""The CPU's integer products, which `verify` takes for the truth, are exact on any processor."""

import numpy as np
import pytest

import shadercache as sc
from tests.operators.building import Input, onnx_type, op, typed_model

# AVX2 adds two such products in 16 bits, which they overflow.
X = np.full((1, 64, 2, 2), 255, np.uint8)
WEIGHTS = np.full((16, 64, 1, 1), 127, np.int8)
SUM = 64 * 255 * 127


def product():
    return op.MatMulInteger(Input(X.reshape(4, 64), "x"), WEIGHTS.reshape(64, 16)), np.int32(SUM)


def convolution():
    unsigned, signed, one = np.uint8(0), np.int8(0), np.float32(1)
    operands = (Input(X, "x", X.shape), one, unsigned, WEIGHTS, one, signed)
    return op.QLinearConv(*operands, np.float32(2**14), unsigned), np.uint8(round(SUM / 2**14))


@pytest.mark.parametrize(("layer", "x"), [(product, X.reshape(4, 64)), (convolution, X)])
def test_signed_weights_at_full_range_do_not_saturate(layer, x):
    y, expected = layer()
    model = typed_model(y)
    model.graph.output[0].type.tensor_type.elem_type = onnx_type(expected.dtype)
    with sc.load(model, backend="cpu") as loaded:
        assert np.unique(loaded.run(x)["y0"]).tolist() == [expected]
