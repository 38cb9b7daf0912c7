import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import pytest

import shadercache as sc
from shadercache.cache.transfer import syncing
from shadercache.compiler import remote as remote_session
from tests.cli.transfer import patience
from tests.cli.transfer.s3_server import running_s3
from tests.operators.building import Input, op, typed_model

NODE = Path(__file__).with_name("node.py")
WEIGHTS = np.random.default_rng(0).standard_normal((3, 4096), np.float32)


class Start(NamedTuple):
    """`driver_files` counts what the driver wrote after opening, as seen from outside."""

    stats: dict
    driver_files: int
    warnings: list
    modules: list


@pytest.fixture(autouse=True)
def _with_no_cloud(monkeypatch):
    """No setting of this machine's may send a client anywhere but to the tests' own servers."""
    for name in list(os.environ):
        if name.upper().startswith(("AWS_", "AZURE_", "GOOGLE_")) or "PROXY" in name.upper():
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def _patient_and_forgetful(monkeypatch):
    """What an earlier test's remote did must not silence this one's."""
    monkeypatch.setattr(syncing, "_FIRST_ANSWER_SECONDS", patience.SECONDS)
    monkeypatch.setattr(remote_session, "_ALLOWED_SECONDS", patience.SECONDS)
    monkeypatch.setattr(remote_session, "_warned_of", set())
    monkeypatch.setattr(remote_session, "_failed_at", {})


@pytest.fixture(scope="session")
def factory(tmp_path_factory):
    """A folder with two models, and a "cache" in which both are compiled for both backends."""
    folder = tmp_path_factory.mktemp("factory")
    x = Input(np.float32(0), "x", ("batch", 3))
    onnx.save(typed_model(op.Tanh(op.MatMul(x, WEIGHTS))), folder / "dense.onnx")
    onnx.save(typed_model(op.Softmax(x)), folder / "softmax.onnx")
    for backend in ("wgpu", "moderngl"):
        sc.precompile(folder.glob("*.onnx"), backend=backend, cache_dir=folder / "cache", workers=1)
    return folder


@pytest.fixture
def built(factory):
    """A copy of the factory in the current folder. Its cache is "built"."""
    for path in factory.glob("*.onnx"):
        shutil.copy(path, path.name)
    shutil.copytree(factory / "cache", "built")
    return sc.Cache("built")


@pytest.fixture
def start(factory, tmp_path):
    """Loads "dense.onnx" in a new process, as a node would, and checks its answer."""

    def run(cache_dir, *, patient=True, **variables):
        scratch = tmp_path / os.urandom(4).hex()
        scratch.mkdir()
        variables |= {"SHADERCACHE_DIR": cache_dir, "TMPDIR": scratch, "XDG_CACHE_HOME": scratch}
        has_remote = "SHADERCACHE_REMOTE" in os.environ | variables
        statement = patience.STATEMENT if patient and has_remote else ""
        done = subprocess.run(
            [sys.executable, NODE, factory / "dense.onnx", statement],
            env=os.environ | {name: str(value) for name, value in variables.items()},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        report = json.loads(done.stdout)
        np.testing.assert_allclose(report.pop("answer"), np.tanh(WEIGHTS.sum(0)), atol=1e-5)
        return Start(warnings=done.stderr.splitlines(), **report)

    return run


@pytest.fixture(scope="session")
def s3_server(weed, tmp_path_factory):
    with running_s3(weed, tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch, _with_no_cloud):
    """The URL of an empty remote on a real S3 server, which the environment now names."""
    url = f"s3://{s3_server.bucket}/{os.urandom(4).hex()}"
    for name, value in (s3_server.variables | {"SHADERCACHE_REMOTE": url}).items():
        monkeypatch.setenv(name, value)
    return url
