import os
import pty
import signal
import subprocess
import sys
import tempfile

import pytest

from shadercache.backends.driver_cache import Job
from shadercache.cache.inventory import list_programs
from shadercache.compiler import Request
from shadercache.compiler.progress import progress_bar
from shadercache.compiler.scheduler import probe
from shadercache.compiler.worker_process import WorkerProcess
from shadercache.errors import CompileError, DeviceError
from tests.backends.tiny_shaders import ADD, BROKEN, scaling, shader
from tests.compiler.test_capture import provide
from tests.compiler.witness import children


@pytest.fixture(autouse=True)
def _no_worker_or_file_is_left_behind(tmp_path_factory, monkeypatch):
    scratch = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    before = children()
    yield
    assert children() == before
    assert list(scratch.iterdir()) == []


def compile_in_one_worker(folder, shaders):
    return provide("moderngl", folder, shaders, workers=1, here=False)


def test_the_longest_shader_goes_first_and_the_report_keeps_its_order(tmp_path):
    shaders = [shader(f"sum_{n}", " + ".join(["a[i]"] * n)) for n in (2, 9, 5)]
    records = compile_in_one_worker(tmp_path, shaders)
    assert [record.program.name for record in records] == ["sum_2", "sum_9", "sum_5"]
    records.sort(key=lambda record: record.builds[0].started)
    assert [record.program.name for record in records] == ["sum_9", "sum_5", "sum_2"]


def test_a_rejected_program_is_named_and_the_others_are_kept(tmp_path):
    with pytest.raises(CompileError, match="program broken did not compile"):
        compile_in_one_worker(tmp_path, [BROKEN, scaling(2)])
    assert [program.name for program in list_programs(tmp_path)] == ["scale_2"]


def before_sending(monkeypatch, victim, action):
    send = WorkerProcess._send

    def interfere(worker, message):
        if isinstance(jobs := message[0], list) and victim in [job.shader for job in jobs]:
            action(worker._process.pid)
        send(worker, message)

    monkeypatch.setattr(WorkerProcess, "_send", interfere)


def test_a_crash_names_the_program_and_a_new_worker_does_the_rest(tmp_path, monkeypatch):
    before_sending(monkeypatch, ADD, lambda pid: os.kill(pid, signal.SIGKILL))
    with pytest.raises(CompileError, match=r"crashed \(Killed\) while compiling program add"):
        compile_in_one_worker(tmp_path, [ADD, scaling(2)])
    assert [program.name for program in list_programs(tmp_path)] == ["scale_2"]


def test_a_hang_names_the_program_and_a_new_worker_does_the_rest(tmp_path, monkeypatch):
    build = WorkerProcess.build

    def hang(worker, jobs, *details):
        worker._timeout = 100
        if jobs[0].shader == ADD:
            os.kill(worker._process.pid, signal.SIGSTOP)
            worker._timeout = 0.2
        return build(worker, jobs, *details)

    monkeypatch.setattr(WorkerProcess, "build", hang)
    with pytest.raises(CompileError, match=r"hung for 0\.2 s while compiling program add"):
        compile_in_one_worker(tmp_path, [ADD, scaling(2)])
    assert [program.name for program in list_programs(tmp_path)] == ["scale_2"]


@pytest.mark.parametrize(
    ("seconds", "cause"),
    [("0.001", "hung for 0.001 s while opening"), ("soon", "set it to a number of seconds")],
)
def test_the_timeout_comes_from_its_variable(tmp_path, monkeypatch, seconds, cause):
    monkeypatch.setenv("SHADERCACHE_COMPILE_TIMEOUT", seconds)
    with pytest.raises((CompileError, DeviceError), match=cause):
        compile_in_one_worker(tmp_path, [ADD])


def test_an_interrupt_ends_even_a_stuck_worker(tmp_path, monkeypatch):
    def freeze_and_interrupt(pid):
        os.kill(pid, signal.SIGSTOP)
        os.kill(os.getpid(), signal.SIGUSR1)

    before_sending(monkeypatch, ADD, freeze_and_interrupt)
    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            compile_in_one_worker(tmp_path, [ADD, scaling(2)])
    finally:
        signal.signal(signal.SIGUSR1, previous)


def test_a_workers_device_error_reaches_the_caller():
    with pytest.raises(DeviceError, match="no device matches 'voodoo'"):
        probe("moderngl", "voodoo")


def test_a_crash_among_threads_is_traced_to_its_program(monkeypatch):
    before_sending(monkeypatch, ADD, lambda pid: os.kill(pid, signal.SIGKILL))
    builds = []
    with WorkerProcess(Request("moderngl", None, 2, progress=False)) as worker:
        worker.build([Job(shader, "", "") for shader in (scaling(2), ADD)], 2, builds.append)
    assert [build.error for build in builds] == [
        None,
        "a worker crashed (Killed) while compiling program add",
    ]


def test_a_worker_imports_nothing_heavy():
    script = (
        "import sys, shadercache.compiler.worker, shadercache.programs.glsl; print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "onnx", "diskcache", "rich", "wgpu", "moderngl"} & set(modules)


@pytest.mark.parametrize(
    ("total", "wanted", "shown"), [(2, True, True), (2, False, False), (0, True, False)]
)
def test_a_terminal_gets_a_bar_while_there_is_work(monkeypatch, total, wanted, shown):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    with os.fdopen(screen, "rb", 0) as reader, os.fdopen(terminal, "w") as stderr:
        monkeypatch.setattr(sys, "stderr", stderr)
        with progress_bar(total, wanted=wanted) as advance:
            advance()
        print("end", file=stderr, flush=True)
        drawn = b""
        while b"end" not in drawn:
            drawn += reader.read(65536)
    assert (b"Compiling shaders" in drawn) == shown


def test_a_pipe_gets_no_bar(capfd):
    with progress_bar(2, wanted=True) as advance:
        advance()
    assert capfd.readouterr() == ("", "")
