"""The packed weights of recurrent layers."""

import numpy as np
import pytest

import shadercache as sc
from tests.operators.building import Input, build, call, op, typed_model
from tests.operators.comparing import assert_close, assert_matches, onnx_runtime


def floats(*shape):
    return np.random.default_rng(shape).uniform(-0.4, 0.4, shape).astype(np.float32)


@pytest.mark.parametrize(("name", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_a_layer_copies_none_of_its_constant_weights_cold_or_warm(backend, tmp_path, name, gates):
    size, width = 70, 67  # Several panels, and neither a whole panel nor a whole vector at the end.
    x, weights = Input(floats(3, 1, width)), floats(2, gates * size, width)
    others = floats(2, gates * size, size), floats(2, 2 * gates * size)
    y = call(name, x, weights, *others, direction="bidirectional", hidden_size=size)
    model, feeds = typed_model(y), build(y)[1]
    (expected,) = onnx_runtime(model, feeds)
    for _ in ("cold", "warm"):
        with sc.load(model, backend=backend, cache_dir=tmp_path, workers=0) as loaded:
            assert_close(loaded.run(feeds)["y0"], expected)
            kernels = loaded.profile(feeds).kernels
        assert max(kernel.bytes_added for kernel in kernels) < weights.nbytes / 4


def test_one_constant_serves_as_both_weights_of_several_kinds_of_layer(backend):
    x, shared = Input(floats(3, 2, 6)), floats(1, 24, 6)
    assert_matches(
        backend,
        op.LSTM(x, shared, shared, hidden_size=6),
        op.LSTM(x, Input(floats(1, 24, 6) / 2), shared, hidden_size=6),
        op.GRU(x, shared, floats(1, 24, 8), hidden_size=8),
        op.RNN(x, shared, Input(floats(1, 24, 24)), hidden_size=24),
        op.MatMul(Input(floats(2, 24)), shared),
        op.Neg(shared),
    )
