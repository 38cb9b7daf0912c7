"""Models from before opset 7. No runtime has them all, so NumPy follows their description."""

import numpy as np
import pytest

import shadercache as sc
from tests.operators.building import Input, build, op
from tests.operators.comparing import assert_close

RNG = np.random.default_rng(0)
# With equal extents, a slope or an addend along the wrong axis would still fit.
X, BY_CHANNEL = RNG.standard_normal((3, 3, 3, 3), "f"), np.float32([0.5, 2, -3])
COLUMN, MATRIX = BY_CHANNEL.reshape(3, 1, 1), X[0, 0]


CASES = {
    "reshape": (op.Reshape(Input(X), shape=[0, -1], consumed_inputs=[0]), X.reshape(3, -1)),
    "concat": (op.Concat(Input(X), X), np.concatenate([X, X], 1)),
    "cast": (op.Cast(Input(np.int32([3])), to="FLOAT"), np.float32([3])),
    "cast through shorts": (op.Cast(op.Cast(Input(X), to="INT16"), to="FLOAT"), np.trunc(X)),
    "tile": (op.Tile(Input(X), np.float32(2), np.float32(1)), np.tile(X, (1, 2, 1, 1))),
    "tile the last": (op.Tile(Input(X), [3], [-1]), np.tile(X, 3)),
    "fractional norms": (
        op.GlobalLpPool(op.LpPool(Input(X), kernel_shape=[1, 3], p=1.5), p=1.5),
        (abs(X) ** 1.5).sum((2, 3), keepdims=True) ** (1 / 1.5),
    ),
    "upsample": (
        op.Upsample(Input(X), height_scale=2.0, width_scale=3.0),
        X.repeat(2, 2).repeat(3, 3),
    ),
    "add along an axis": (op.Add(Input(X), BY_CHANNEL, broadcast=1, axis=1), X + COLUMN),
    "mul along the last": (op.Mul(Input(X), BY_CHANNEL, broadcast=1), X * BY_CHANNEL),
    "sub along the first": (
        op.Sub(Input(X), MATRIX, broadcast=1, axis=0),
        X - MATRIX[..., None, None],
    ),
    "div along an axis": (op.Div(Input(X), BY_CHANNEL, broadcast=1, axis=1), X / COLUMN),
    "pow along an axis": (op.Pow(Input(abs(X)), BY_CHANNEL, broadcast=1, axis=1), abs(X) ** COLUMN),
    "less along an axis": (op.Less(Input(X), BY_CHANNEL, broadcast=1, axis=1), X < COLUMN),
    "prelu by channel": (op.PRelu(Input(X), BY_CHANNEL), np.where(X < 0, X * COLUMN, X)),
    "prelu shared": (
        op.PRelu(Input(X), np.float32([0.1])),
        np.where(X < 0, X * np.float32(0.1), X),
    ),
    "gemm": (op.Gemm(Input(MATRIX), MATRIX, BY_CHANNEL, broadcast=1), MATRIX @ MATRIX + BY_CHANNEL),
    "batch norm": (
        op.BatchNormalization(
            Input(X),
            BY_CHANNEL,
            -BY_CHANNEL,
            np.ones(3, "f"),
            np.full(3, 4, "f"),
            is_test=1,
            epsilon=0.0,
        ),
        (X - 1) / 2 * COLUMN - COLUMN,
    ),
    "dropout": (op.Dropout(Input(X), is_test=1), X),
}


def model_of(result, opset):
    model, feeds = build(result, opset=opset)
    model.graph.output[0].type.tensor_type.elem_type = 9 if result.call.op == "Less" else 1
    return model, feeds


@pytest.mark.parametrize("name", CASES)
def test_an_operator_keeps_the_meaning_that_it_had(name):
    result, expected = CASES[name]
    model, feeds = model_of(result, 1)
    with sc.load(model, workers=0) as loaded:
        assert_close(loaded.run(feeds)["y0"], expected)


def test_training_is_refused_with_the_file_and_the_next_step(tmp_path):
    model, _ = model_of(op.Dropout(Input(X), is_test=0), 6)
    (path := tmp_path / "old.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(
        sc.UnsupportedModelError, match=r"(?s)'old.onnx'.*Dropout.*is_test.*fallback="
    ):
        sc.load(path)
