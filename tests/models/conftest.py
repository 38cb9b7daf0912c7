"""The catalogue is compiled once for each backend, and spares the other tests their compiles."""

import shutil

import pytest

import shadercache as sc
from bench.mesa import MESA_26, driver_variables
from shadercache.runtime.precompiling import precompile_catalogue


@pytest.fixture(scope="session")
def quick_driver():
    """The variables for Mesa 26, which runs large models ten times as fast as Mesa 22.

    Where it cannot be installed, there are none, and the same tests run on the system's driver.
    """
    return driver_variables(str(MESA_26.prefix())) if MESA_26.is_obtainable() else {}


@pytest.fixture(scope="session")
def copy_of_catalogue(backend, tmp_path_factory):
    """Each copy has seen no model, and is removed afterwards, as it may hold large weights."""
    # This fixture is set up again whenever the backend changes, so the original outlives it.
    original = tmp_path_factory.getbasetemp() / f"catalogue-{backend}"
    if not original.exists():
        precompile_catalogue(backend=backend, cache_dir=original)
    folder = tmp_path_factory.mktemp("copies")
    yield lambda name: shutil.copytree(original, folder / name)
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def cache_dir(copy_of_catalogue):
    return copy_of_catalogue("shared")


@pytest.fixture(scope="session")
def load(backend, cache_dir):
    return lambda path: sc.load(path, backend=backend, cache_dir=cache_dir)
