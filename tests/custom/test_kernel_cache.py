"""Kernels go through the compile pass and the cache of models. The driver's files are the proof."""

import numpy as np
import pytest

import shadercache as sc
from tests.backends.fresh_process import fresh
from tests.compiler.witness import Witness
from tests.operators.building import Input, op, typed_model

SQUARE = sc.Kernel(
    "fn run(i: i32) { y[i] = x[i] * x[i] + f32(params.x_shape[0]); }",
    name="square",
    reads={"x": "f32"},
    writes={"y": "f32"},
)


def rectifier():
    return typed_model(op.Relu(Input(np.zeros(3, np.float32))))


def _chain_strictly(backend, folder):
    witness = Witness()
    options = {"backend": backend, "cache_dir": folder, "on_miss": "error"}
    square, model = SQUARE.load(**options), sc.load(rectifier(), **options)
    for size in (1, 70, 5000):
        x = np.arange(size) % 7 - 3
        (positive,) = model.run(sc.DeviceArray(x * 1.0, model.device), on_device=True).values()
        y = square(x=positive, y=size)["y"]
        np.testing.assert_array_equal(y, np.maximum(x, 0) ** 2 + size)
    return square.stats.from_disk, witness.driver_files(), witness.processes_started


def _load_strictly(backend, folder):
    with pytest.raises(sc.CacheMissError) as caught:
        SQUARE.load(backend=backend, cache_dir=folder, on_miss="error")
    return str(caught.value)


@pytest.mark.slow
def test_after_precompile_a_new_process_compiles_nothing_at_any_shape(backend, tmp_path):
    assert "square: not in the cache" in fresh(_load_strictly, backend, tmp_path)
    report = sc.precompile([SQUARE, rectifier()], backend=backend, cache_dir=tmp_path, workers=1)
    assert ("square", "compiled") in [(each.name, each.status) for each in report.programs]
    assert fresh(_chain_strictly, backend, tmp_path) == [1, 0, 0]


@pytest.mark.slow
def test_an_error_from_a_worker_points_to_the_users_own_line(backend, tmp_path):
    broken = sc.Kernel(
        "fn run(i: i32) {\n\n y[i] = missing;\n}", name="broken", writes={"y": "f32"}
    )
    with pytest.raises(sc.CompileError, match=r"(?s)broken.*(line 3:|wgsl:3:)"):
        sc.precompile(broken, backend=backend, cache_dir=tmp_path, workers=1)


def _check(backend, folder):
    verdict = sc.Cache(folder).check(SQUARE, backend=backend)
    return verdict.name, verdict.status, [each.status for each in verdict.programs]


def test_check_says_whether_a_kernel_would_start_warm(backend, tmp_path):
    assert fresh(_check, backend, tmp_path) == ["square", "miss", ["miss"]]
    sc.precompile(SQUARE, backend=backend, cache_dir=tmp_path, workers=1)
    assert fresh(_check, backend, tmp_path) == ["square", "warm", ["warm"]]
