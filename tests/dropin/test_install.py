"""`install` changes a process for good, so each test has its own."""

import sys
from importlib import import_module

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
        "native": "onnxruntime.capi.onnxruntime_pybind11_state" in sys.modules,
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
