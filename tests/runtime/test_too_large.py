"""With a fallback, the CPU answers a run that is past the device's limit on sizes."""

from dataclasses import replace

import numpy as np
import pytest

import shadercache as sc
import shadercache.onnxruntime as ort
from shadercache.backends import open_backend
from tests.operators.building import Input, op, typed_model

LIMIT = 2**20
# The first is too large as an input, and the second once it is multiplied out.
LENGTHS = [(LIMIT, 1), (1024, 1024)]


@pytest.fixture
def source(backend, monkeypatch):
    """The greatest of all products of "x" and "y", for a device that binds only 1 MiB."""
    opened = open_backend(backend)
    monkeypatch.setattr(opened, "limits", replace(opened.limits, binding_bytes=LIMIT))
    x, y = Input(np.zeros((1, 1), "f"), "x", ("m", 1)), Input(np.zeros((1, 1), "f"), "y", (1, "n"))
    return typed_model(op.ReduceMax(op.MatMul(x, y), keepdims=0))


def feed(m, n):
    return {"x": np.full((m, 1), 2, "f"), "y": np.full((1, n), 3, "f")}


@pytest.mark.parametrize("lengths", LENGTHS)
def test_the_cpu_answers_that_run_alone_and_says_so(source, backend, lengths, caplog):
    with pytest.raises(sc.InputError, match="limit for one binding"):
        sc.load(source, backend=backend).run(feed(*lengths))
    model = sc.load(source, backend=backend, fallback="cpu", wait=True)
    large = feed(*lengths)
    large["y"] = sc.DeviceArray(large["y"], model.device)
    runs = [model.run(inputs) for inputs in (large, large, feed(2, 2))]
    assert [(y["y0"], y.backend) for y in runs] == [(6, "cpu"), (6, "cpu"), (6, backend)]
    (warning,) = [text for text in caplog.messages if "from the CPU" in text]
    assert "limit for one binding" in warning
    with pytest.raises(sc.InputError, match="limit for one binding"):
        model.run(large, on_device=True)


def test_a_binding_to_the_gpu_is_answered_too(source, backend):
    session = ort.InferenceSession(source, backend=backend, fallback="cpu", wait=True)
    binding = session.io_binding()
    for name, x in feed(*LENGTHS[0]).items():
        binding.bind_ortvalue_input(name, ort.OrtValue.ortvalue_from_numpy(x, "cuda"))
    binding.bind_output("y0", "cuda")
    session.run_with_iobinding(binding)
    assert binding.copy_outputs_to_cpu() == [6]
