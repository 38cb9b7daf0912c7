"""The CPU backend, behind the same `Model`."""

import sys

import numpy as np
import pytest

import shadercache as sc
from bench.models import mismatches
from bench.models.inputs import astronaut
from tests.operators.building import Input, op, typed_model
from tests.tflite.mediapipe import fetch


def test_onnx_has_the_same_inputs_and_answers_as_on_a_gpu(backend):
    x = Input(np.zeros((2, 3), np.float32), "pixels", ("batch", 3))
    source = typed_model(op.Softmax(x), op.Identity(x))
    given = np.arange(6, dtype=np.float32).reshape(2, 3)
    with sc.load(source, backend="cpu") as cpu, sc.load(source, backend=backend) as gpu:
        assert (cpu.inputs, cpu.programs, cpu.ready) == (gpu.inputs, (), True)
        outputs = cpu.run(given)
        np.testing.assert_allclose(outputs["y0"], gpu.run(given.tolist())["y0"], rtol=1e-5)
        assert not np.shares_memory(outputs["y1"], given)
        assert "ONNX Runtime" in outputs.device.driver
        with pytest.raises(sc.InputError, match=r"takes \('batch', 3\)"):
            cpu.run(given.T)
    with pytest.raises(sc.ShaderCacheError, match="closed"):
        cpu.run(given)


@pytest.mark.slow
def test_tflite_has_the_same_inputs_and_answers_as_on_a_gpu(backend):
    path = fetch("selfie_segmentation/selfie_segmentation")
    with sc.load(path, backend="cpu") as cpu, sc.load(path, backend=backend) as gpu:
        assert (cpu.inputs, cpu.outputs) == (gpu.inputs, gpu.outputs)
        picture = np.moveaxis(astronaut((1, 3, 256, 256)), 1, -1)
        outputs = cpu.run(picture)
        assert not mismatches(gpu.run(picture), outputs)
        assert "LiteRT" in outputs.device.driver


def test_its_failures_are_ours():
    with pytest.raises(sc.UnsupportedModelError, match="Nonsense"):
        sc.load(typed_model(op.Nonsense(Input(np.zeros(1, "f")))), backend="cpu")
    lookup = typed_model(op.Gather([1.0, 2.0], Input(np.zeros(1, int))))
    with pytest.raises(sc.InputError, match="out of data bounds"):
        sc.load(lookup, backend="cpu").run([2])


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(sc.DeviceError, match="pip install onnxruntime"):
        sc.load(typed_model(op.Relu(Input(np.zeros(1, "f")))), fallback="cpu")


def test_it_has_nothing_to_precompile():
    with pytest.raises(sc.DeviceError, match="no shaders"):
        sc.precompile(typed_model(op.Relu(Input(np.zeros(1, "f")))), backend="cpu")
