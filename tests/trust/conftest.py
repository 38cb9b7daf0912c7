import os
import shutil
import tempfile
from pathlib import Path

import pytest

import shadercache as sc
from tests.trust.application import ROOT, write_model


@pytest.fixture(autouse=True)
def here(monkeypatch):
    """A folder that other users can enter, with the cache, the home and the temporary files."""
    with tempfile.TemporaryDirectory() as name:
        here = Path(name)
        here.chmod(0o755)
        for variable, part in (("TMPDIR", "tmp"), ("XDG_CACHE_HOME", "home")):
            (here / part).mkdir()
            (here / part).chmod(0o1777)
            monkeypatch.setenv(variable, str(here / part))
        monkeypatch.setenv("SHADERCACHE_DIR", str(here / "cache"))
        monkeypatch.setenv("SHADERCACHE_BACKEND", "moderngl")
        monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        monkeypatch.chdir(here)
        yield here


@pytest.fixture
def small(here):
    return write_model(here, "sum")


@pytest.fixture
def large(here):
    """It has the small model's programs, and more."""
    return write_model(here, "softmax")


@pytest.fixture(scope="session")
def _filled_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filled")
    sc.precompile(write_model(folder, "sum"), backend="moderngl", cache_dir=folder / "cache")
    return folder / "cache"


@pytest.fixture
def filled(here, _filled_once):
    """The cache, with the small model in it."""
    return shutil.copytree(_filled_once, here / "cache")
