"""The driver compiles nothing in `run` or in a warm `load`, judged by the files that it writes."""

import pytest

import shadercache as sc
from bench.compiles import count_compiles
from bench.models import MODELS

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", MODELS)
def test_a_warm_process_compiles_nothing_at_any_shape(name, backend, tmp_path):
    model = MODELS[name]
    sc.precompile(model.fetch(), backend=backend, cache_dir=tmp_path)
    compiles = count_compiles(model, backend, tmp_path)
    assert compiles.shapes == (1 if name.startswith("selfie") else 30)
    assert compiles.control > 0
    assert (compiles.during_load, compiles.during_runs) == (0, 0)


def test_a_cold_process_compiles_each_program_in_load_and_none_in_run(backend, tmp_path):
    compiles = count_compiles(MODELS["minilm"], backend, tmp_path)
    assert compiles.during_load >= compiles.programs > 0
    assert compiles.control > 0
    assert compiles.during_runs == 0
