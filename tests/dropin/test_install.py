"""`install` changes a process for good, so each test has its own."""

import importlib.util
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import shadercache as sc
import shadercache.onnxruntime as ort
from tests.backends.fresh_process import fresh
from tests.operators.building import Input, op, typed_model


def _install_and_run(path, real_first):
    assert "onnxruntime" not in sys.modules
    earlier = import_module("onnxruntime") if real_first else None
    ort.install()
    ort.install()
    import onnxruntime
    from onnxruntime import InferenceSession

    assert (onnxruntime, InferenceSession) == (ort, ort.InferenceSession)
    session = InferenceSession(path, backend="cpu")
    feed = {"x": np.float32([[1, 2, 3]]), "count": np.array(2)}
    assert import_module("onnxruntime") is ort
    if earlier:
        assert earlier.InferenceSession(path).run(["y0"], feed)[0].tolist() == [[2, 4, 6]]
    return {
        "result": session.run(["y0"], feed)[0].tolist(),
        "providers": session.get_providers(),
        "producer": session.get_modelmeta().producer_name,
        "native": "onnxruntime_pybind11_state" in Path("/proc/self/maps").read_text(),
    }


@pytest.mark.parametrize("real_first", [True, False])
def test_imports_get_this_module_and_the_cpu_backend_keeps_the_real_one(path, real_first):
    assert fresh(_install_and_run, path, real_first) == {
        "result": [[2, 4, 6]],
        "providers": ["CPUExecutionProvider"],
        "producer": "a test",
        "native": True,
    }


def _devices_of_a_fallback(path):
    ort.install()
    with sc.load(path, fallback="cpu", device="no such GPU") as model:
        model.wait()
        return model.run({"x": [[1, 2, 3]], "count": 2}).backend


def test_the_fallback_works_after_install(path):
    assert fresh(_devices_of_a_fallback, path) == "cpu"


def _backend_module():
    ort.install()
    import onnxruntime.backend

    return onnxruntime.backend.InferenceSession is ort.InferenceSession


def test_the_backend_module_is_replaced_too():
    assert fresh(_backend_module)


def _use_capi(path, real_first, damaged):
    if real_first:
        import_module("onnxruntime")
    ort.install()
    for backend in ("moderngl", "cpu"):
        session = ort.InferenceSession(path, backend=backend, workers=0)
        import onnxruntime.capi.onnxruntime_pybind11_state as state
        from onnxruntime.capi import _pybind_state
        from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession

        assert InferenceSession is ort.InferenceSession
        assert _pybind_state.get_available_providers() == ort.get_available_providers()
        for kind in (state.InvalidArgument, state.Fail):
            with pytest.raises(kind):
                session.run(None, {"x": np.float32([[1, 2]]), "count": np.array(2)})
        for file, kind, other in [
            (damaged, state.InvalidProtobuf, state.NoSuchFile),
            (f"{damaged}.absent", state.NoSuchFile, state.InvalidProtobuf),
        ]:
            with pytest.raises(kind) as caught:
                InferenceSession(file, backend=backend, workers=0)
            assert not isinstance(caught.value, other)
    for name in ("onnxruntime", "onnxruntime.capi._pybind_state"):
        with pytest.raises(AttributeError, match="shadercache's stand-in"):
            import_module(name).OrtDevice  # noqa: B018
    assert importlib.util.find_spec("onnxruntime.training") is None
    return hasattr(state, "OrtDevice")


@pytest.mark.parametrize("real_first", [True, False])
def test_capi_catches_our_errors_and_says_what_it_lacks(path, real_first, tmp_path):
    (tmp_path / "damaged.onnx").write_bytes(path.read_bytes()[:40])
    assert fresh(_use_capi, path, real_first, tmp_path / "damaged.onnx") is False


def test_an_unknown_keyword_is_ignored_with_a_warning(path, caplog):
    session = ort.InferenceSession(path, provider=["CUDAExecutionProvider"], backend="cpu")
    assert session.get_providers() == ["CPUExecutionProvider"]
    assert "InferenceSession ignores provider" in caplog.text


def _sessions_after_install(path):
    ort.install(fallback="cpu", device="no such GPU", wait=True)
    with pytest.raises(sc.DeviceError, match="no such GPU"):
        ort.InferenceSession(path, fallback="none")
    covered = ort.InferenceSession(path).get_providers()
    ort.install(on_miss="error", cache_dir=Path(path).with_name("empty"))
    with pytest.raises(sc.CacheMissError):
        ort.InferenceSession(path)
    return covered


def test_install_gives_its_options_to_sessions_that_do_not_give_their_own(path):
    assert fresh(_sessions_after_install, path) == ["CPUExecutionProvider"]


@pytest.mark.parametrize("options", [{"fallbak": "cpu"}, {"fallback": "gpu"}, {"on_miss": "no"}])
def test_install_refuses_a_mistake_before_it_changes_anything(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        ort.install(**options)
    assert sys.modules.get("onnxruntime") is not ort


def _use_the_real_tools(source, target):
    """The imports are those of optimum, which sentence-transformers uses."""
    ort.install()
    from onnxruntime import quantization
    from onnxruntime.capi._pybind_state import quantize_matmul_4bits
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from onnxruntime.quantization.onnx_quantizer import ONNXQuantizer
    from onnxruntime.transformers.fusion_options import FusionOptions

    assert all(map(callable, [quantize_matmul_4bits, ONNXQuantizer, FusionOptions]))
    assert quantization.QuantType is QuantType
    quantize_dynamic(source, target, weight_type=QuantType.QUInt8)
    session = import_module("onnxruntime").InferenceSession(target)
    assert (type(session), session._model_path) == (ort.InferenceSession, target)
    return session.run(None, {"x": np.float32([[1, 2]])})[0].tolist()


def test_the_real_packages_tools_come_through(tmp_path):
    product = op.MatMul(Input(np.float32([[0, 0]]), "x"), np.float32([[1, 2], [3, 4]]))
    (source := tmp_path / "float.onnx").write_bytes(typed_model(product).SerializeToString())
    result = fresh(_use_the_real_tools, source, target := tmp_path / "8-bit.onnx")
    reference = sc.load(target, backend="cpu").run([[1, 2]])["y0"]
    np.testing.assert_allclose(result, reference, rtol=1e-5)
