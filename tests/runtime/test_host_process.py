"""The process around the library is not ours: its signals, hooks, folder and executable."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest

import shadercache as sc
from shadercache.compiler import scheduler
from shadercache.runtime.executor import Executor
from tests.backends.fresh_process import fresh
from tests.compiler.witness import Witness
from tests.runtime.test_loading import X, write_model

DOUBLING, NEGATING = "y = Add(x, x)", "y = Neg(x)"


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "net.onnx", DOUBLING)


@pytest.fixture
def interrupt_runs(monkeypatch):
    """Install a signal handler, which is then called in the middle of every run."""
    submit = Executor.run
    monkeypatch.setattr(
        Executor, "run", lambda *given: (signal.raise_signal(signal.SIGUSR1), submit(*given))[1]
    )
    previous = signal.getsignal(signal.SIGUSR1)
    yield lambda handler: signal.signal(signal.SIGUSR1, lambda *_: handler())
    signal.signal(signal.SIGUSR1, previous)


def test_close_from_a_signal_handler_lets_the_run_end(model, backend, interrupt_runs):
    loaded = sc.load(model, backend=backend)
    interrupt_runs(loaded.close)
    assert loaded.run(X)["y"].tolist() == (2 * X).tolist()
    with pytest.raises(sc.ShaderCacheError, match="closed"):
        loaded.run(X)


def test_run_from_a_signal_handler_is_refused_rather_than_mixed_up(model, interrupt_runs):
    with sc.load(model) as loaded:
        interrupt_runs(lambda: loaded.run(X))
        with pytest.raises(sc.ShaderCacheError, match="signal handler"):
            loaded.run(X)
        interrupt_runs(lambda: None)
        assert loaded.run(X)["y"].tolist() == (2 * X).tolist()


def load_later(source, change, **options):
    """Load in the background, and call `change` before that has read anything."""
    changed = threading.Event()
    with sc.load(source, wait=False, progress=lambda _: changed.wait(60), **options) as loaded:
        change()
        changed.set()
        return loaded.run(X)


def test_a_background_load_follows_links_as_a_waiting_one_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("release/bin").mkdir(parents=True)
    Path("bin").symlink_to("release/bin")
    write_model(Path("release/net.onnx"), DOUBLING)
    write_model(Path("net.onnx"), NEGATING)
    outputs = load_later("bin/../net.onnx", lambda: os.chdir("/"), cache_dir="cache")
    assert outputs["y"].tolist() == (2 * X).tolist()
    assert [each.name for each in sc.Cache(tmp_path / "cache").models()] == ["net.onnx"]


def test_a_background_load_takes_its_model_and_settings_as_they_were(model, monkeypatch):
    message, content = onnx.load(model), bytearray(model.read_bytes())
    monkeypatch.setenv("SHADERCACHE_BACKEND", "wgpu")
    assert load_later(message, message.Clear)["y"].tolist() == (2 * X).tolist()
    assert load_later(content, content.clear)["y"].tolist() == (2 * X).tolist()
    assert (
        load_later(model, lambda: monkeypatch.setenv("SHADERCACHE_BACKEND", "cpu")).backend
        == "wgpu"
    )


@pytest.mark.slow
@pytest.mark.parametrize("unbuffered", ["1", ""])
def test_a_start_up_hook_may_print(model, tmp_path, unbuffered):
    (tmp_path / "sitecustomize.py").write_text("print('agent\\nloaded', end='')")
    script = "import sys, shadercache as sc; print(sc.precompile(sys.argv[1]).programs[0].worker)"
    variables = {
        "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path]),
        "PYTHONUNBUFFERED": unbuffered,
        "SHADERCACHE_DIR": str(tmp_path / "cache"),
    }
    printed = subprocess.check_output(
        [sys.executable, "-c", script, model], env=os.environ | variables
    )
    assert printed.removeprefix(b"agent\nloaded").strip().isdigit()


def _precompile_in_a_deleted_folder(path, folder):
    Path(folder, "gone").mkdir()
    os.chdir(Path(folder, "gone"))
    Path(folder, "gone").rmdir()
    return sc.precompile(path, cache_dir=Path(folder, "cache")).programs[0].worker


@pytest.mark.slow
def test_workers_start_from_a_working_folder_that_is_gone(model, tmp_path):
    assert fresh(_precompile_in_a_deleted_folder, model, tmp_path) is not None


def _compile_with(executable, frozen, call, path, folder):
    witness = Witness()
    sys.executable, sys.frozen = executable, frozen
    scheduler.usable_cores, scheduler._TEXT_PER_WORKER = lambda: 2, 1
    getattr(sc, call)(path, cache_dir=folder, workers=2)
    with sc.load(path, cache_dir=folder) as loaded:
        assert np.array_equal(loaded.run(X)["y"], 2 * X)
        return loaded.stats.from_memory, witness.processes_started


@pytest.mark.slow
@pytest.mark.parametrize("call", ["load", "precompile"])
@pytest.mark.parametrize(
    ("name", "frozen", "tries"),
    [("python-that-fails", False, 1), ("server", False, 0), ("python-that-fails", True, 0)],
)
def test_where_no_worker_can_start_this_process_compiles(
    model, tmp_path, call, name, frozen, tries
):
    (executable := tmp_path / name).write_text("#!/bin/sh\necho not Python; exit 3")
    executable.chmod(0o755)
    assert fresh(_compile_with, executable, frozen, call, model, tmp_path / "cache") == [2, tries]
    assert sc.Cache(tmp_path / "cache").stats().programs == 2
