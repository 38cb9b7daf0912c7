"""The driver compiles nothing in `run` or in a warm `load`, judged by the files that it writes."""

import pytest

import shadercache as sc
from bench.models import MODELS
from bench.parts.compiles import count_compiles
from tests.backends.fresh_process import fresh

pytestmark = pytest.mark.slow


def _precompile(name, backend, cache_dir):
    sc.precompile(MODELS[name].fetch(), backend=backend, cache_dir=cache_dir)


@pytest.mark.parametrize("name", [name for name in MODELS if len(MODELS[name].shapes) > 1])
def test_a_warm_process_compiles_nothing_at_thirty_shapes(name, backend, cache_dir, quick_driver):
    """The small models stay on the system's driver: Mesa 22 can specialise code on parameters."""
    variables = {} if name in ("ocr-detection", "ocr-orientation") else quick_driver
    if variables:
        fresh(_precompile, name, backend, cache_dir, **variables)
    compiles = count_compiles(MODELS[name], backend, cache_dir, **variables)
    assert compiles.shapes == 30
    assert compiles.pairs > 30 * compiles.programs
    assert compiles.control > 0
    assert (compiles.during_load, compiles.during_runs) == (0, 0)


def test_precompiling_one_model_is_enough_for_it(backend, tmp_path):
    sc.precompile(MODELS["selfie"].fetch(), backend=backend, cache_dir=tmp_path)
    compiles = count_compiles(MODELS["selfie"], backend, tmp_path)
    assert compiles.pairs > compiles.programs
    assert compiles.control > 0
    assert (compiles.during_load, compiles.during_runs) == (0, 0)


def test_a_cold_process_compiles_each_program_in_load_and_none_in_run(backend, tmp_path):
    compiles = count_compiles(MODELS["ocr-orientation"], backend, tmp_path)
    assert compiles.during_load >= compiles.programs > 0
    assert compiles.control > 0
    assert compiles.during_runs == 0
