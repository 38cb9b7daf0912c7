import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import shadercache as sc

pytestmark = pytest.mark.slow

EXEC = [sys.executable, "-m", "shadercache", "exec", "--name", "game", "--"]
# Whatever the driver compiles, it writes a file for. This counts them from outside.
COUNTING = """
count() { find "$MESA_SHADER_CACHE_DIR" "$XDG_CACHE_HOME" -type f -path '*/??/*' | wc -l; }
before=$(count); "$@" || exit; echo $(($(count) - before))
"""
# Mesa writes from threads of the lowest priority, and at exit drops what they have not written.
# So a script is kept alive for them, as a real program is by its user.
LINGERING = """
import runpy, sys
from shadercache.backends.driver_cache.mesa import wait_for_writes
del sys.argv[0]
kept = runpy.run_path(sys.argv[0])
wait_for_writes()
"""
# Python would run its handler for a signal that came just before one long sleep only after that.
IDLE = "\nfor _ in range(10_000): time.sleep(0.01)"


def plain(library, *numbers):
    script = Path(__file__).with_name(f"plain_{library}.py")
    return [sys.executable, "-c", LINGERING, str(script), *map(str, numbers)]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    for name in ("TMPDIR", "XDG_CACHE_HOME"):
        (tmp_path / name).mkdir()
        monkeypatch.setenv(name, str(tmp_path / name))
    return tmp_path / "TMPDIR"


@pytest.fixture
def play(spawn):
    """Runs a plain script with a shader for each number, and returns how much was compiled."""

    def run(cache_dir, *numbers, library="moderngl", **variables):
        command = ["sh", "-c", COUNTING, "sh", *plain(library, *numbers)]
        options = ["--name", "game", "--cache-dir", cache_dir]
        done = spawn("exec", *options, "--", *command, env=os.environ | variables)
        assert done.status == 0, done.stderr
        assert "warning" not in done.stderr
        *printed, compiled = done.stdout.splitlines()
        assert printed == [f"{number} 4 4" for number in numbers]
        return int(compiled)

    return run


@contextmanager
def running(script, **options):
    """It yields once the script, which must print a line first, is ready for signals."""
    command = [*EXEC, sys.executable, "-uc", f"import os, signal, sys, time\n{script}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            process.stdout.readline()
            yield process
        finally:
            process.terminate()


@pytest.mark.parametrize("library", ["moderngl", "wgpu"])
def test_a_recorded_program_starts_with_no_compile_on_another_machine(play, cli, library):
    assert play("recorder", 10, 20, library=library) > 0
    assert cli("export", "game.zip", "game", "--cache-dir", "recorder").status == 0
    assert cli("import", "game.zip", "--cache-dir", "node").status == 0
    assert play("node", 10, 20, library=library) == 0


def test_so_it_does_on_another_mesa(play, mesa_26):
    assert play("recorder", 10, **mesa_26) > 0
    sc.Cache("recorder").export_bundle("game.zip")
    sc.Cache("node").import_bundle("game.zip")
    assert play("node", 10, **mesa_26) == 0


def test_recordings_of_different_runs_add_up_and_cover_nothing_else(play, cli):
    for number in (10, 20):
        play(f"tester-{number}", number)
        sc.Cache(f"tester-{number}").export_bundle("game.zip", "game")
        sc.Cache("node").import_bundle("game.zip")
    assert play("node", 10, 20) == 0
    assert play("node", 30) > 0
    assert play("node", 10, 20, 30) == 0

    node = sc.Cache("node")
    assert [(each.name, each.kind, each.status) for each in node.models()] == [
        ("game", "exec", "warm")
    ]
    assert {each.compile_seconds for each in (*node.models(), *node.programs())} == {None}
    shown = cli("show", "game", "--cache-dir", "node").stdout
    assert ("unknown" in shown, " ms" in shown) == (True, False)
    assert node.prune(max_size=0).models == ("game",)
    assert node.programs() == []


def test_a_recording_reaches_other_machines_through_the_remote(play, monkeypatch):
    monkeypatch.setenv("SHADERCACHE_REMOTE", Path("remote").absolute().as_uri())
    assert play("first", 10, SHADERCACHE_REMOTE_WRITE="1") > 0
    assert play("second", 10) == 0
    assert play("second", 20) > 0
    sc.Cache("second").push("game")
    sc.Cache("third").pull("game")
    assert play("third", 10, 20, SHADERCACHE_REMOTE="") == 0


def test_streams_arguments_and_status_pass_through(scratch):
    reader, writer = os.pipe()
    script = f'cat; printf "%s|" "$@" >&2; echo more > /dev/fd/{writer}; exit 7'
    command = [*EXEC, "sh", "-c", script, "sh", "--name", "$HOME; x", "--", "--help"]
    done = subprocess.run(command, input=b"\xff\0in", capture_output=True, pass_fds=[writer])
    assert (done.returncode, done.stdout) == (7, b"\xff\0in")
    assert done.stderr == b"--name|$HOME; x|--|--help|"
    os.close(writer)
    with open(reader) as more:  # noqa: PTH123
        assert more.read() == "more\n"
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_program_which_decides_what_it_means(number):
    with running(f"signal.signal({number}, lambda *_: os._exit(42)); print(){IDLE}") as process:
        process.send_signal(number)
        assert process.wait(60) == 42


def test_a_program_that_a_signal_kills_is_still_recorded_and_the_signal_shows(play, scratch):
    drawing = f"import subprocess; subprocess.check_output({plain('moderngl', 10)})"
    with running(f"{drawing}; print(){IDLE}") as process:
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM
    assert list(scratch.iterdir()) == []
    assert play("cache", 10) == 0


def test_ctrl_c_at_a_terminal_reaches_the_program_once():
    script = """
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGUSR1})
print()
while (received := signal.sigwaitinfo({signal.SIGINT, signal.SIGUSR1})).si_signo == signal.SIGINT:
    print(received.si_pid)
"""
    keyboard, terminal = pty.openpty()
    name = os.ttyname(terminal)

    def take_terminal():
        os.setsid()
        os.open(name, os.O_RDWR)

    with running(script, preexec_fn=take_terminal) as process:
        # While `exec` is stopped, a second signal cannot be merged with the terminal's.
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        os.write(keyboard, b"\x03")
        first = process.stdout.readline()
        process.send_signal(signal.SIGCONT)
        process.send_signal(signal.SIGUSR1)
        assert (first, process.stdout.read(), process.wait(60)) == ("0\n", "", 0)
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize(("command", "status"), [("absent-program", 127), ("/", 126)])
def test_a_command_that_cannot_start_has_the_status_that_a_shell_gives(spawn, command, status):
    done = spawn("exec", "--name", "game", "--", command)
    assert done.status == status
    assert done.stderr.startswith(f"error: cannot run {command}")


def test_with_no_device_the_program_still_runs(spawn):
    done = spawn("exec", "--name", "game", "--device", "absent", "echo", "-n", "played")
    assert (done.status, done.stdout) == (0, "played")
    assert done.stderr.startswith("warning: running game without the cache")
