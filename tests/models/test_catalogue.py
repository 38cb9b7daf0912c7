"""An installer can prepare a machine before it knows the model."""

from dataclasses import asdict

import pytest

import shadercache as sc
from bench.models import MODELS, gpt2, minilm, piper
from tests.backends.fresh_process import fresh

pytestmark = pytest.mark.slow

FETCHERS = [
    *(model.fetch for model in MODELS.values()),
    gpt2.fetch,
    minilm.fetch_quantised,
    piper.fetch,
]


def _load_each(paths, backend, cache_dir):
    stats = []
    for path in paths:
        with sc.load(path, backend=backend, cache_dir=cache_dir, on_miss="error") as model:
            stats.append({"programs": len(model.programs), **asdict(model.stats)})
    return stats


def test_after_the_catalogue_every_real_model_loads_with_no_miss(backend, copy_of_catalogue):
    paths = [fetch() for fetch in FETCHERS]
    stats = fresh(_load_each, paths, backend, copy_of_catalogue("unseen"))
    assert len(stats) == len(paths)
    for each in stats:
        assert each["from_disk"] + each["from_memory"] == each["programs"] > 0


def test_without_the_catalogue_the_same_load_is_refused(backend, tmp_path):
    with pytest.raises(AssertionError, match="CacheMissError"):
        fresh(_load_each, [FETCHERS[0]()], backend, tmp_path)
