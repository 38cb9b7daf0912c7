"""Processes that are killed, interrupted, forked, or that share a cache."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

import shadercache as sc
from shadercache.cache import Store
from tests.trust.application import finish, launch, start

pytestmark = pytest.mark.slow


def wait_until(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def alive_in_session(leader):
    alive = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, session = path.read_text().rpartition(") ")[2].split()[:4]
            if int(session) == leader and state != "Z":
                alive.append(int(path.parent.name))
    return alive


def precompile(model):
    return subprocess.Popen(
        [sys.executable, "-m", "shadercache", "precompile", model, "--workers=2"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


# Each moment of `precompile` is known by the file that appears then.
MOMENTS = {
    "as workers start": "tmp/*/stderr",
    "as the database is made": "cache/*/cache.db",
    "holding its claims": f"cache/*/{'?' * 64}.lock",
    "as the driver writes": "tmp/*/*/mesa_shader_cache/??",
}


def has_come(moment, here, process):
    with suppress(OSError):
        return any(here.glob(MOMENTS[moment])) or process.poll() is not None


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_killed_precompile_leaves_nothing_in_the_way(here, small, moment):
    with precompile(small) as process:
        wait_until(lambda: has_come(moment, here, process))
        process.kill()
    wait_until(lambda: not alive_in_session(process.pid))
    assert sc.Cache().fsck().damaged == ()
    assert start(small).warnings == []
    assert start(small).is_warm
    assert list((here / "tmp").iterdir()) == []


def test_ctrl_c_leaves_no_worker_and_no_temporary_file(here, small):
    with precompile(small) as process:
        wait_until(lambda: has_come("holding its claims", here, process))
        assert len(alive_in_session(process.pid)) > 1
        os.killpg(process.pid, signal.SIGINT)
        assert (process.communicate(timeout=100)[1], process.returncode) == (b"", 130)
    assert alive_in_session(process.pid) == []
    assert [*(here / "tmp").iterdir(), *here.rglob("*.lock")] == []
    start(small)
    assert start(small).is_warm


def test_eight_processes_on_an_empty_cache_compile_each_program_once(small):
    starts = [finish(process) for process in [launch(small, workers=n % 2) for n in range(8)]]
    assert [each.warnings for each in starts] == [[]] * 8
    programs = starts[0].programs
    assert sum(each.compiled for each in starts) == programs
    stats = sc.Cache().stats()
    assert (stats.misses, stats.hits) == (programs, 7 * programs)


_FREEZE = f"after_first_program(lambda: os.kill(os.getpid(), {signal.SIGSTOP:d}))"


def frozen_while_compiling(model):
    process = launch(model, before=_FREEZE)
    os.waitpid(process.pid, os.WUNTRACED)
    return process


def test_a_waiting_process_takes_over_from_one_that_is_killed(here, large):
    with frozen_while_compiling(large) as holder:
        # It restores the one program that is done, and then has to wait.
        waiter = launch(large, before="after_first_program(Path('waiting').touch)")
        wait_until((here / "waiting").exists)
        holder.kill()
    outcome = finish(waiter)
    assert outcome.compiled == outcome.programs - 1
    assert list(here.rglob("*.lock")) == []


def test_a_stopped_process_holds_up_another_only_so_long_and_keeps_its_folder(here, small):
    impatient = "from shadercache.compiler import claims; claims._PATIENCE_SECONDS = 0.1"
    holder = frozen_while_compiling(small)
    try:
        (folder,) = (here / "tmp").iterdir()
        assert start(small, before=impatient).compiled == 1
        assert folder.exists()
    finally:
        holder.send_signal(signal.SIGCONT)
        finish(holder)


@pytest.mark.parametrize("command", ["clear", "prune --max-size=0"])
def test_emptying_the_cache_in_the_middle_of_a_load_loses_nothing(filled, large, command):
    arguments = [sys.executable, "-m", "shadercache", *command.split()]
    before = f"after_first_program(lambda: subprocess.check_output({arguments}))"
    assert start(large, workers=1, before=before).warnings == []
    assert [model.name for model in sc.Cache().models()] == [large.name]
    assert start(large).is_warm


def test_loads_are_right_while_the_cache_is_emptied_without_pause(filled, small):
    processes = [launch(small) for _ in range(2)]
    while any(process.poll() is None for process in processes):
        sc.Cache().prune(max_size=0)
        sc.Cache().clear()
        time.sleep(0.01)
    assert [finish(process).programs for process in processes] == [2, 2]
    start(small)
    assert start(small).is_warm


def test_a_database_that_is_kept_locked_still_serves_hits(filled, small, large):
    impatient = "from shadercache.cache import database; database._LOCK_TIMEOUT_SECONDS = 0.2"
    with closing(sqlite3.connect(next(filled.rglob("cache.db")))) as database:
        database.execute("BEGIN IMMEDIATE")
        assert start(small, before=impatient) == (2, 0, [])
        outcome = start(large, before=impatient)
    assert (outcome.compiled, "locked" in outcome.warnings[0]) == (outcome.programs - 2, True)


def test_a_claim_excludes_others_until_it_is_released(here):
    with Store(here / "cache") as one, Store(here / "cache") as other:
        with one.claim("a" * 64):
            assert other.claim("a" * 64) is None
        other.claim("a" * 64).release()


_FORKING = """
import os, sys, numpy as np, shadercache as sc
path, wait = sys.argv[1], sys.argv[2] == "loaded"
x = np.zeros((1, 4), np.float32)
model = sc.load(path, wait=wait, workers=1)
if (child := os.fork()) == 0:
    for use in (lambda: model.run(x), model.wait, lambda: sc.load(path), sc.devices):
        try:
            use()
        except sc.DeviceError as error:
            print("fork" in str(error))
    model.close()
    sys.exit(7)
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
print(model.run(x)["y"].tolist())
"""


@pytest.mark.parametrize("state", ["loaded", "loading"])
def test_a_forked_child_gets_an_error_and_can_exit(filled, small, backend, state):
    lines = lines_of(_FORKING, small, state, backend=backend)
    assert lines == ["True"] * 4 + ["7", "[[1.0, -2.0, 3.0, 0.5]]"]


_FORKING_MID_COMPILE = """
import os, sys, threading, shadercache as sc
compiling = threading.Event()
report = lambda progress: progress.stage == "reading" or compiling.set()
model = sc.load(sys.argv[1], wait=False, workers=1, progress=report)
compiling.wait()
child = os.fork() or sys.exit(7)
print(model.ready, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


def test_a_fork_waits_for_a_load_that_is_compiling(here, small, backend):
    assert lines_of(_FORKING_MID_COMPILE, small, backend=backend) == ["True 7"]


def lines_of(script, *arguments, backend):
    """What it prints. If it hangs, its children are killed with it."""
    command = [sys.executable, "-c", script, *arguments]
    environment = os.environ | {"SHADERCACHE_BACKEND": backend}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            return process.communicate(timeout=120)[0].splitlines()
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise


def test_a_folder_whose_owner_was_killed_before_it_marked_it_is_swept(here, filled, small):
    for name in ("shadercache-worker-empty", "shadercache-worker-unmarked"):
        (here / "tmp" / name).mkdir()
    (here / "tmp/shadercache-worker-unmarked/shadercache-owner").touch()
    start(small)
    assert list((here / "tmp").iterdir()) == []
