"""Windows on Arm and macOS install no moderngl, and run on wgpu alone."""

import os

import numpy as np

import shadercache as sc
from tests.backends.fresh_process import fresh
from tests.operators.building import Input, op, typed_model


def _use_everything(cache_dir):
    x = np.float32([-1, 2])
    model = typed_model(op.Relu(Input(x, "x")))
    sc.precompile(model, cache_dir=cache_dir, workers=1)
    outputs = sc.load(model, cache_dir=cache_dir, on_miss="error").run(x)
    try:
        sc.load(model, backend="moderngl", cache_dir=cache_dir)
    except sc.DeviceError as error:
        refusal = str(error)
    return {
        "result": [outputs.backend, outputs["y0"].tolist()],
        "backends": sorted({device.backend for device in sc.devices()}),
        "listed": [listing.status for listing in sc.Cache(cache_dir).models()],
        "healthy": sc.doctor(cache_dir).healthy,
        "refusal": refusal,
    }


def test_everything_works_on_wgpu_and_asking_for_moderngl_says_that_it_is_missing(tmp_path):
    # A file on the path hides the package from worker processes too.
    missing = """raise ModuleNotFoundError("No module named 'moderngl'", name="moderngl")"""
    (tmp_path / "moderngl.py").write_text(missing)
    search = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    found = fresh(_use_everything, tmp_path / "cache", PYTHONPATH=search)
    assert "moderngl" in found.pop("refusal")
    assert found == {
        "result": ["wgpu", [0, 2]],
        "backends": ["wgpu"],
        "listed": ["warm"],
        "healthy": True,
    }
