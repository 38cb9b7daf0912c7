"""Loading in the background, the CPU fallback, and a device that is lost."""

import asyncio
import ctypes
import logging
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import shadercache as sc
from shadercache.backends import open_backend
from shadercache.compiler import scheduler
from tests.backends.fresh_process import fresh
from tests.operators.building import Input, op, typed_model

X = np.array([[-1, 0, 2]], np.float32)
EXPECTED = [[0, 0, 4]]


def doubling():
    return typed_model(op.Mul(op.Relu(Input(X)), 2.0))


class Gate:
    """A progress callback that holds the load up at one stage."""

    def __init__(self, stage="compiling", done=0):
        self.at, self.reached, self.opened = (stage, done), threading.Event(), threading.Event()

    def __call__(self, progress):
        if progress[:2] == self.at:
            self.reached.set()
            assert self.opened.wait(60)


def test_a_model_is_not_ready_until_it_has_loaded_and_run_waits_for_that(backend):
    gate = Gate()
    with sc.load(doubling(), backend=backend, wait=False, progress=gate) as model:
        assert gate.reached.wait(60)
        assert (model.ready, model.wait(0.01), repr(model)) == (
            False,
            False,
            "<Model that is loading>",
        )
        threading.Timer(0.05, gate.opened.set).start()
        outputs = model.run(X)
        assert (outputs["y0"].tolist(), outputs.backend) == (EXPECTED, backend)
        assert (model.ready, model.wait()) == (True, True)
    assert not model.ready


def test_progress_counts_up_to_every_program(backend):
    reports = []
    with sc.load(doubling(), backend=backend, progress=reports.append) as model:
        total = len(model.programs)
    counted = [("compiling", done, total) for done in range(total + 1)]
    assert reports == [("reading", 0, 0), *counted, ("ready", total, total)]


def test_awaiting_leaves_the_event_loop_running_and_survives_a_timeout(backend):
    async def main():
        gate = Gate()
        model = sc.load(doubling(), backend=backend, wait=False, progress=gate)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(model, 0.01)
        asyncio.get_running_loop().call_later(0.01, gate.opened.set)
        return (await model).run(X)["y0"].tolist()

    assert asyncio.run(main()) == EXPECTED


def test_a_failure_surfaces_in_wait_run_and_await(tmp_path):
    async def awaited():
        await model

    model = sc.load(tmp_path / "missing.onnx", wait=False)
    for use in (model.wait, lambda: model.run(X), lambda: asyncio.run(awaited())):
        with pytest.raises(sc.ModelError, match="missing"):
            use()
    assert not model.ready


def _children():
    return [pid for task in Path("/proc/self/task").iterdir() for pid in _children_of(task)]


def _children_of(task):
    try:
        return (task / "children").read_text().split()
    except FileNotFoundError:  # The thread has just ended.
        return []


def _close_while_compiling(backend, folder):
    scheduler.usable_cores, scheduler._TEXT_PER_WORKER = lambda: 2, 1
    gate = Gate(done=1)
    model = sc.load(doubling(), backend=backend, cache_dir=folder, wait=False, progress=gate)
    assert gate.reached.wait(60)
    workers = _children()
    model.close()
    with pytest.raises(sc.ShaderCacheError, match="closed"):
        model.run(X)
    gate.opened.set()
    for thread in threading.enumerate():
        if thread.name == "shadercache-load":
            thread.join()
    left = [pid for pid in workers if Path("/proc", pid).exists()]
    again = sc.load(doubling(), backend=backend, cache_dir=folder)
    return bool(workers), left, again.run(X)["y0"].tolist()


@pytest.mark.slow
def test_close_cancels_a_load_and_leaves_no_worker(backend, tmp_path):
    assert fresh(_close_while_compiling, backend, tmp_path) == [True, [], EXPECTED]


def test_the_calling_thread_imports_nothing_heavy():
    script = """
import sys, threading, shadercache as sc
threading.Thread.start = lambda thread: None
sc.load("model.onnx", wait=False)
print(*{"numpy", "diskcache", "shadercache.backends", "concurrent.futures"} & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == ["concurrent.futures"]


def test_the_fallback_answers_until_the_gpu_is_ready(backend, caplog):
    gate = Gate()
    with sc.load(doubling(), backend=backend, fallback="cpu", progress=gate) as model:
        early = model.run(X)
        assert (model.ready, model.device.backend, model.inputs[0].name) == (False, "cpu", "x0")
        gate.opened.set()
        assert model.wait()
        late = model.run(X)
    assert [(y.backend, y["y0"].tolist()) for y in (early, late)] == [
        ("cpu", EXPECTED),
        (backend, EXPECTED),
    ]
    assert not caplog.records


@pytest.mark.parametrize("wait", [None, True, False])
def test_the_fallback_covers_a_missing_device_with_one_warning(wait, caplog):
    with sc.load(doubling(), device="no such GPU", fallback="cpu", wait=wait) as model:
        assert model.wait() is False
        assert [model.run(X).backend for _ in range(2)] == ["cpu", "cpu"]
    (warning,) = caplog.records
    assert "runs on the CPU: no device matches 'no such GPU'" in warning.getMessage()


def _load_with_a_broken_shader(backend, folder):
    from shadercache.programs import kernel

    whole = kernel.shader_text
    kernel.shader_text = lambda name: whole(name) + "let nonsense" * (name == "copy")
    with pytest.raises(sc.CompileError):
        sc.load(doubling(), backend=backend, cache_dir=folder, workers=0)
    model = sc.load(doubling(), backend=backend, cache_dir=folder, workers=0, fallback="cpu")
    return model.wait(), model.run(X).backend


def test_the_fallback_covers_a_failed_compile(backend, tmp_path):
    assert fresh(_load_with_a_broken_shader, backend, tmp_path) == [False, "cpu"]


def test_the_fallback_does_not_hide_a_mistyped_backend():
    with pytest.raises(sc.DeviceError, match="unknown backend 'wpgu'"):
        sc.load(doubling(), backend="wpgu", fallback="cpu")


def test_the_fallback_does_not_hide_a_bad_file(tmp_path):
    (path := tmp_path / "model.onnx").write_text("<html>")
    with pytest.raises(sc.ModelError, match="HTML"):
        sc.load(path, fallback="cpu")


def _lose(gpu):
    """Take the device away behind the backend's back, through the driver's own interface."""
    if gpu.device.backend == "wgpu":
        from shadercache.backends.wgpu.functions import _library

        _library.wgpuDeviceDestroy(ctypes.c_void_p(gpu._gpu))
    else:
        gpu._thread.call(ctypes.CDLL("libEGL.so.1").eglReleaseThread)


def _run_across_a_loss(backend):
    warnings = []
    logging.getLogger("shadercache").addFilter(lambda record: warnings.append(record.getMessage()))
    plain = sc.load(doubling(), backend=backend, workers=0)
    covered = sc.load(doubling(), backend=backend, workers=0, fallback="cpu", wait=True)
    before = [plain.run(X).backend, covered.run(X).backend]
    _lose(open_backend(backend))
    answers = [covered.run(X), covered.run(X)]
    with pytest.raises(sc.DeviceError, match="was lost"):
        plain.run(X)
    readiness = [plain.ready, covered.ready]
    plain.close()
    answers.append(sc.load(doubling(), backend=backend, workers=0).run(X))
    assert all(y["y0"].tolist() == EXPECTED for y in answers)
    return before, readiness, [y.backend for y in answers], len(warnings)


def test_a_lost_device_raises_or_falls_back_and_the_next_load_opens_another(backend):
    after = ["cpu", "cpu", backend]
    assert fresh(_run_across_a_loss, backend) == [[backend] * 2, [False] * 2, after, 1]


def _load_as_a_guest(backend, folder, on_miss):
    if backend == "moderngl":
        import moderngl

        context = moderngl.create_context(standalone=True, backend="egl")
        read = context.buffer(b"host").read
    else:
        import wgpu

        device = wgpu.gpu.request_adapter_sync().request_device_sync()
        buffer = device.create_buffer_with_data(data=b"host", usage=wgpu.BufferUsage.COPY_SRC)

        def read():
            return device.queue.read_buffer(buffer)

    model = sc.load(doubling(), backend=backend, cache_dir=folder, on_miss=on_miss, wait=False)
    return model.run(X)["y0"].tolist(), model.stats.compiled, bytes(read()).decode()


@pytest.mark.slow
def test_the_cache_fills_and_hits_inside_a_host_that_opened_the_same_api(backend, tmp_path):
    assert fresh(_load_as_a_guest, backend, tmp_path, "compile") == [EXPECTED, 2, "host"]
    assert fresh(_load_as_a_guest, backend, tmp_path, "error") == [EXPECTED, 0, "host"]


def test_progress_can_run_the_model_when_it_says_ready(backend):
    gate, seen = Gate("reading"), []

    def on_progress(progress):
        gate(progress)
        if progress.stage == "ready":
            seen.extend([model.ready, model.wait(), model.run(X)["y0"].tolist()])

    with sc.load(doubling(), backend=backend, wait=False, progress=on_progress) as model:
        gate.opened.set()
        assert model.wait(float("inf"))
    assert seen == [True, True, EXPECTED]


def test_progress_that_waits_for_its_own_load_fails_it_instead_of_hanging():
    gate = Gate("reading")
    with sc.load(doubling(), wait=False, progress=lambda p: (gate(p), model.inputs)) as model:
        gate.opened.set()
        with pytest.raises(sc.ShaderCacheError, match="before it was ready"):
            model.wait(60)


def test_progress_that_exits_ends_the_load():
    with sc.load(doubling(), wait=False, progress=sys.exit) as model, pytest.raises(SystemExit):
        model.wait(60)


def test_a_model_whose_fallback_failed_is_not_ready_since_run_raises():
    source = doubling()
    source.ir_version = 99  # ONNX Runtime refuses this, and a GPU does not.
    with sc.load(source, fallback="cpu", wait=False) as model:
        with pytest.raises(sc.UnsupportedModelError, match="IR version"):
            model.wait()
        assert not model.ready
