"""What the conformance suite does not ask of the Fourier transforms."""

import numpy as np

import shadercache as sc
from tests.operators.building import Input, op, typed_model
from tests.operators.comparing import assert_close, onnx_runtime


def test_the_lowest_and_highest_frequencies_of_a_real_signal_are_exactly_real(backend):
    signal = np.random.default_rng(0).standard_normal((1, 200, 1), np.float32)
    window = np.hanning(20).astype(np.float32)
    model = typed_model(op.STFT(Input(signal, "x"), 5, window))
    with sc.load(model, backend=backend, workers=0) as loaded:
        (spectrum,) = loaded.run(signal).values()
    assert_close(spectrum, *onnx_runtime(model, {"x": signal}))
    np.testing.assert_array_equal(spectrum[:, :, [0, -1], 1], 0)
