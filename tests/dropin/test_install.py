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
