"""Outputs that the file names without a type, as `build` leaves them."""

import numpy as np
import pytest

import shadercache as sc
from tests.operators.building import Input, build, onnx_type, op
from tests.operators.comparing import assert_close, onnx_runtime

X = np.linspace(-2, 3, 6, dtype=np.float32).reshape(2, 3)


def test_each_takes_the_type_that_onnx_runtime_gives_it(backend, tmp_path):
    x = Input(X)
    half = op.Cast(x, to=onnx_type("float16"))
    model, feeds = build(
        op.Neg(x),
        op.Transpose(half),
        op.Less(x, 0.0),
        op.ArgMax(x),
        op.Shape(x),
        op.QuantizeLinear(x, 0.3, np.int8(1)),
        op.Neg(np.array([1, 2], np.int32)),
    )
    expected, path = onnx_runtime(model, feeds), tmp_path / "untyped.onnx"
    path.write_bytes(model.SerializeToString())
    for _ in ("cold", "warm"):
        with sc.load(path, backend=backend, workers=0) as loaded:
            assert [output.dtype for output in loaded.outputs] == [y.dtype for y in expected]
            for actual, wanted in zip(loaded.run(feeds).values(), expected, strict=True):
                assert_close(actual, wanted)


def test_one_after_an_unsupported_node_is_refused_for_that_node():
    with pytest.raises(sc.UnsupportedModelError, match=r"support:\s+Det\nTry"):
        sc.load(build(op.Neg(op.Det(Input(X))))[0])
