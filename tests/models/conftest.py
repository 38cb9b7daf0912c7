"""The catalogue is compiled once for each backend, and spares the other tests their compiles."""

import shutil

import pytest

import shadercache as sc
from shadercache.runtime.precompiling import precompile_catalogue


@pytest.fixture(scope="session")
def copy_of_catalogue(backend, tmp_path_factory):
    """Each copy has seen no model, and is removed afterwards, as it may hold large weights."""
    folder = tmp_path_factory.mktemp("catalogue")
    precompile_catalogue(backend=backend, cache_dir=folder / "original")
    yield lambda name: shutil.copytree(folder / "original", folder / name)
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def cache_dir(copy_of_catalogue):
    return copy_of_catalogue("shared")


@pytest.fixture(scope="session")
def load(backend, cache_dir):
    return lambda path: sc.load(path, backend=backend, cache_dir=cache_dir)
