"""The CPU backend, behind the same `Model`."""

import sys

import numpy as np
import onnx
import pytest

import shadercache as sc
from bench.models import mismatches
from bench.models.inputs import astronaut
from tests.operators.building import Input, op, typed_model
from tests.tflite.files import Network, floats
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


def test_tflite_names_that_repeat_or_are_missing_are_those_of_a_gpu(backend):
    n = Network()
    a, b = n.input(floats(3), "x"), n.input(floats(3), "x")
    y, z = n("SUB", a, b), n("MUL", a, b)
    n[y].name = n[z].name = ""
    source, feed = n.packed(y, z, y), {"x": [5, 6, 7], "x_1": [1, 2, 4]}
    outputs = sc.load(source, backend="cpu").run(feed)
    assert {name: y.tolist() for name, y in outputs.items()} == {
        "tensor_2": [4, 4, 3],
        "tensor_3": [5, 12, 28],
    }
    assert sc.verify(source, feed, backend=backend, workers=0).matches


def test_a_type_that_numpy_lacks_is_refused_when_loading():
    source = typed_model(op.Identity(Input(np.zeros(1, "f"))))
    for value in (*source.graph.input, *source.graph.output):
        value.type.tensor_type.elem_type = onnx.TensorProto.BFLOAT16
    with pytest.raises(sc.UnsupportedModelError, match="bfloat16"):
        sc.load(source, backend="cpu")


def test_a_profile_lists_nodes_whose_types_numpy_lacks():
    text = op.Cast(Input(np.zeros(2, "f")), to=onnx.TensorProto.STRING)
    source = typed_model(op.Cast(op.Concat(text, text, axis=0), to=onnx.TensorProto.FLOAT))
    profile = sc.load(source, backend="cpu").profile([1, 2])
    assert profile.outputs["y0"].tolist() == [1, 2, 1, 2]
    assert [kernel.outputs[0].dtype for kernel in profile.kernels] == [object, object, np.float32]


def test_the_cpu_and_verify_take_external_data_through_a_hubs_links(tmp_path):
    from shadercache.tools.verify.reference import reference_values
    from tests.runtime.test_warm_start import X, weights, write_model

    snapshot = write_model(tmp_path / "snapshot", 1, external=True).parent
    for number, link in enumerate(list(snapshot.iterdir())):
        (tmp_path / str(number)).mkdir()
        link.symlink_to(link.rename(tmp_path / str(number) / "blob"))
    path = snapshot / "net.onnx"
    assert sc.verify(path, X).matches
    product = reference_values(path).values(["p"], {"x": X}, {})["p"]
    np.testing.assert_allclose(product, X @ weights(1), atol=1e-3)


def test_a_variable_sets_the_fallback_unless_an_argument_does(monkeypatch):
    source = typed_model(op.Relu(Input(np.zeros(1, "f"))))
    monkeypatch.setenv("SHADERCACHE_FALLBACK", "CPU ")
    assert sc.load(source, device="no such GPU", wait=True).run([1]).backend == "cpu"
    with pytest.raises(sc.DeviceError, match="no such GPU"):
        sc.load(source, device="no such GPU", fallback="none")
    with pytest.raises(sc.DeviceError, match="no such GPU"):
        sc.verify(source, device="no such GPU")
    monkeypatch.setenv("SHADERCACHE_FALLBACK", "gpu")
    with pytest.raises(ValueError, match="SHADERCACHE_FALLBACK must be"):
        sc.load(source)
