"""Long runs are cut into batches, give way between them, and are never waited for without end."""

import os
import signal
import threading
import time
from dataclasses import replace

import numpy as np
import onnx.parser
import pytest

import shadercache as sc
from shadercache.backends import batches, deadline, open_backend
from shadercache.backends.wgpu import functions as wgpu
from shadercache.errors import DeviceError
from tests.backends.counting import Counter, spy
from tests.backends.fresh_process import fresh, run_fresh
from tests.backends.tiny_shaders import ADD, SLOW, add

_FOURTH_POWER = """
<ir_version: 9, opset_import: ["": 18]>
power (float[4, 4] x) => (float[4, 4] y) { square = MatMul(x, x) y = MatMul(square, square) }
"""


@pytest.fixture
def one_launch_a_batch(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_SECONDS", 0)


def test_no_submission_holds_the_whole_of_a_long_run(gpu, monkeypatch):
    counter = Counter(gpu, 10_000)
    waited, unwaited = spy(monkeypatch, gpu, "_complete"), spy(monkeypatch, gpu, "_submit")
    assert counter.run() == 10_000
    sizes = [len(steps) for steps, *_ in waited + unwaited]
    assert sum(sizes) == 10_000
    assert len(waited) >= 3
    assert max(sizes) <= (4096 if gpu.device.software else 256 + 16)


def test_a_short_run_waits_once_and_only_a_gpu_gets_it_in_parts(gpu, monkeypatch):
    counter = Counter(gpu, 100)
    waited, unwaited = spy(monkeypatch, gpu, "_complete"), spy(monkeypatch, gpu, "_submit")
    assert counter.run() == 100
    assert len(waited) == 1
    assert [len(steps) for (steps,) in unwaited] == ([] if gpu.device.software else [16, 32])


def test_runs_that_read_nothing_queue_up_only_so_far(gpu, monkeypatch):
    x, y = gpu.allocate(16), gpu.allocate(16)
    gpu.run(gpu.record([]), [(x, np.zeros(4, np.float32))], [(x, 4)])
    waited = spy(monkeypatch, gpu, "_complete")
    for _ in range(40):
        gpu.run(gpu.record([add(y, x, x, 4)]), [], [])
    assert len(waited) == 2


def test_runs_on_two_threads_take_turns_and_keep_their_own_parameters(
    gpu, monkeypatch, arena_slots
):
    # Together they overflow the buffer of parameters, so each overwrites some of the other's.
    launches = arena_slots
    monkeypatch.setattr(batches, "BATCH_SECONDS", 1e9)
    monkeypatch.setattr(batches, "_MOST_LAUNCHES", launches // 8)
    large, other = Counter(gpu, launches, step=1), Counter(gpu, launches // 4, step=3)
    finished = {}
    second = threading.Thread(target=lambda: finished.update(other=other.run()))

    def hold_the_device_until_the_other_run_waits(*_):
        if second.ident is None:
            before = _end_of_the_line(gpu)
            second.start()
            while _end_of_the_line(gpu) == before:
                time.sleep(0.001)

    calls = spy(monkeypatch, gpu, "_run_batch", hold_the_device_until_the_other_run_waits)
    finished["large"] = large.run()
    second.join()
    assert finished == {"large": launches, "other": 3 * launches // 4}
    order = [recording is large.recording for recording, *_ in calls]
    assert order[:2] == [True, False]
    assert order.count(True) == 8


def _end_of_the_line(gpu):
    """Something that changes when another thread starts to wait for the device."""
    return gpu._lock._last_ticket if gpu.device.backend == "wgpu" else gpu._thread._calls.qsize()


@pytest.mark.usefixtures("one_launch_a_batch")
def test_ctrl_c_ends_a_run_between_batches_and_the_next_run_is_right(gpu, monkeypatch):
    counter, interrupted = Counter(gpu, 50), threading.Event()

    def interrupt_the_third(*_):
        if len(waited) == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            interrupted.wait()

    waited = spy(monkeypatch, gpu, "_complete", interrupt_the_third)
    with pytest.raises(KeyboardInterrupt):
        counter.run()
    interrupted.set()
    assert counter.run() == 50
    assert len(waited) == 3 + 50


def test_a_buffer_released_between_batches_raises(gpu, monkeypatch, one_launch_a_batch):
    counter = Counter(gpu, 4)
    spy(monkeypatch, gpu, "_run_batch", lambda _, start, *__: start and gpu.release(counter.zero))
    with pytest.raises(DeviceError, match="after its release"):
        counter.run()


def test_a_finaliser_may_release_a_buffer_on_the_thread_that_waits(monkeypatch):
    gpu = open_backend("wgpu")
    gpu.build(ADD)
    counter, dropped = Counter(gpu, 2), gpu.allocate(16)
    monkeypatch.setattr(gpu, "_wait", gpu._block)
    spy(monkeypatch, wgpu, "poll_slowly", lambda *_: gpu.release(dropped))
    assert counter.run() == 2
    with pytest.raises(DeviceError, match="after its release"):
        gpu.write(dropped, np.zeros(4, np.float32))


@pytest.mark.usefixtures("one_launch_a_batch")
def test_a_model_that_was_interrupted_gives_the_right_answer_next(backend, monkeypatch):
    x = np.linspace(-1, 1, 16, dtype=np.float32).reshape(4, 4)
    model = sc.load(onnx.parser.parse_model(_FOURTH_POWER), backend=backend, workers=0)

    def interrupt_the_second(_, start, *__):
        if start:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        spy(patch, open_backend(backend), "_run_batch", interrupt_the_second)
        with pytest.raises(KeyboardInterrupt):
            model.run(7 * x)
    np.testing.assert_allclose(model.run(x)["y"], np.linalg.matrix_power(x, 4), atol=1e-5)


def _slow_launch(gpu, workgroups):
    gpu.build(SLOW)
    x, y = gpu.allocate(4 * workgroups), gpu.allocate(4 * workgroups)
    recording = gpu.record([add(y, x, x, workgroups, addend=60_000)._replace(shader=SLOW)])
    writes, reads = [(x, np.ones(workgroups, np.float32))], [(y, 4)]
    return lambda: np.frombuffer(gpu.run(recording, writes, reads)[0], np.float32).item()


def test_a_software_driver_has_not_hung_for_as_long_as_it_computes(monkeypatch):
    device = replace(open_backend().device, software=True)
    clock = [0.0]
    monkeypatch.setattr(time, "process_time", lambda: clock[0])
    steps, waited = deadline.timeouts(device, batches=1), 0.0
    while waited < 1000:
        waited += (step := next(steps))
        clock[0] += step / 10
    idle = []
    with pytest.raises(DeviceError, match="did not answer for 60 s"):
        idle.extend(steps)
    assert 60 <= sum(idle) <= 120


def _hang(backend):
    gpu = open_backend(backend)
    gpu.build(ADD)
    counter = Counter(gpu, 2)
    deadline._DEADLINE_SECONDS, deadline._STEPS = 0.2, 2
    with pytest.MonkeyPatch.context() as patch:
        if backend == "wgpu":
            patch.setattr(wgpu, "poll", lambda *_: False)
            patch.setattr(wgpu, "poll_slowly", lambda *_: threading.Event().wait())
        else:
            patch.setattr(gpu._gl, "finish", threading.Event().wait)
        with pytest.raises(DeviceError, match=r"was lost: it did not answer for 0\.2 s"):
            counter.run()
    deadline._DEADLINE_SECONDS = 1e6
    with pytest.raises(DeviceError, match="was lost"):
        counter.run()
    gpu.release(counter.zero)
    gpu.discard(counter.recording)
    replacement = open_backend(backend)
    replacement.build(ADD)
    return gpu.is_lost, Counter(replacement, 2).run()


def test_a_hung_device_is_lost_and_the_process_opens_another_and_exits(backend):
    outcome = run_fresh(_hang, backend)
    assert (outcome.value, outcome.stderr) == ([True, 2], "")


def _interrupt_a_slow_launch(backend):
    gpu = open_backend(backend)
    run, steps = _slow_launch(gpu, 64), deadline.timeouts

    def interrupt_at_once(*arguments, **options):
        os.kill(os.getpid(), signal.SIGINT)
        yield from steps(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("shadercache.backends.interface.timeouts", interrupt_at_once)
        with pytest.raises(KeyboardInterrupt):
            run()
    return run()


def test_ctrl_c_during_a_launch_leaves_the_device_usable(backend):
    assert fresh(_interrupt_a_slow_launch, backend) == 60_000
