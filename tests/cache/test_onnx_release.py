"""A prepared model depends on the installed `onnx` only if it holds one of its function bodies."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import shadercache as sc
from shadercache.graph.onnx.schema import onnx_release
from tests.operators.building import Input, op, typed_model

WITH_A_BODY = "SwiGLU"


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.setenv("SHADERCACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("SHADERCACHE_BACKEND", "moderngl")

    def save(operator):
        x = Input(np.float32([[1, 2]]))
        onnx.save(typed_model(getattr(op, operator)(x, x), opset=28), tmp_path / "model.onnx")
        sc.load(tmp_path / "model.onnx", workers=0).close()
        return tmp_path / "model.onnx"

    return save


def test_the_release_is_the_one_that_onnx_reports():
    assert onnx_release() == f"onnx-{onnx.__version__}"


@pytest.mark.parametrize(("operator", "is_kept"), [("Mul", True), (WITH_A_BODY, False)])
def test_another_onnx_prepares_again_only_the_models_that_used_its_bodies(
    saved, tmp_path, monkeypatch, operator, is_kept
):
    model = saved(operator)
    assert sc.Cache().check(model).graph_cached
    (tmp_path / "onnx-99.0.dist-info").mkdir()
    monkeypatch.setattr(onnx.__spec__, "origin", str(tmp_path / "onnx/__init__.py"))
    assert sc.Cache().check(model).graph_cached == is_kept
    sc.load(model, workers=0, on_miss="error").close()
    assert sc.Cache().check(model).graph_cached


@pytest.mark.slow
def test_a_warm_start_compares_the_releases_without_importing_onnx(saved):
    script = "import sys, shadercache; shadercache.load(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", script, saved(WITH_A_BODY)]
    modules = subprocess.check_output(command, text=True, timeout=120).split()
    assert "shadercache.runtime.preparation" in modules
    assert not {"onnx", "google.protobuf", "importlib.metadata"} & {*modules}
