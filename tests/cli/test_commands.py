"""`precompile`, `check`, `ls`, `stats` and `clear`, and what every command has in common."""

import contextlib
import os
import pty
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import shadercache as sc
from shadercache.runtime import precompiling

COMMANDS = (
    *("demo", "precompile", "check", "run", "profile", "explain", "verify"),
    *("ls", "show", "stats", "fsck", "prune", "clear"),
    *("export", "import", "push", "pull", "doctor"),
)


def all_shown_on(screen):
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as file, contextlib.suppress(OSError):
        while part := file.read(4096):
            shown += part
    return shown


@pytest.mark.slow
def test_a_model_misses_until_it_is_precompiled_and_again_once_cleared(spawn, model):
    cold = spawn("check", model)
    assert cold.status == 1
    assert "not in the cache" in cold.stdout

    report = spawn("precompile", model, "--json").json
    assert (report["compiled"], report["cached"]) == (len(report["programs"]), 0)
    assert all(program["seconds"] > 0 for program in report["programs"])

    warm = spawn("check", model)
    assert (warm.status, warm.stderr) == (0, "")
    assert f"{model}: warm" in warm.stdout
    stats = spawn("run", model, "--shape=5,3", "--json").json["stats"]
    assert (stats["compiled"], stats["from_disk"]) == (0, report["compiled"])

    assert spawn("clear").status == 0
    assert spawn("check", model, "--json").json[0]["status"] == "miss"


@pytest.mark.slow
def test_a_terminal_sees_a_bar_while_the_report_gives_each_compile_time(spawn, model, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    # A terminal that nobody reads fills up, and then the command waits for it.
    with ThreadPoolExecutor() as threads, os.fdopen(terminal, "wb") as stderr:
        shown = threads.submit(all_shown_on, screen)
        outcome = spawn("precompile", model, stderr=stderr)
    assert b"Compiling shaders" in shown.result()
    assert "Compiling shaders" not in outcome.stdout
    times = re.findall(r"^\w+ +compiled +[\d.]+ m?s$", outcome.stdout, re.MULTILINE)
    assert f"\n{len(times)} compiled, 0 cached" in outcome.stdout


def test_precompile_all_hands_its_options_to_the_catalogue(cli, monkeypatch):
    asked = {}

    def precompile_catalogue(**options):
        asked.update(options)
        return sc.CompileReport(sc.Device("wgpu", "a GPU", "its driver", False), 1.0, ())

    monkeypatch.setattr(precompiling, "precompile_catalogue", precompile_catalogue)
    outcome = cli("precompile", "--all", "--backend=wgpu", "--workers=3", "--cache-dir=elsewhere")
    assert outcome.status == 0
    assert asked == {
        "backend": "wgpu",
        "device": None,
        "cache_dir": Path("elsewhere"),
        "workers": 3,
    }


def test_ls_and_stats_describe_the_cache_and_clear_spares_other_files(cli, model):
    programs = len(cli("precompile", model, "--workers=0", "--json").json["programs"])
    (listed,) = cli("ls", "--json").json
    assert (listed["name"], listed["cached"]) == (model, programs)
    assert re.search(rf"{model} +warm +{programs}/{programs} ", cli("ls").stdout)
    assert re.search(rf"Models +1\nPrograms +{programs}\n", cli("stats").stdout)

    size = cli("stats", "--json").json["size_bytes"]
    Path("cache/notes.txt").write_text("mine")
    assert cli("clear", "--json").json["size_bytes"] == size > 0
    assert cli("ls", "--json").json == []
    assert Path("cache/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("command", ["ls", "stats", "clear"])
def test_looking_at_a_cache_that_does_not_exist_makes_none(cli, command):
    outcome = cli(command, "--cache-dir", "absent")
    assert outcome.status == 0
    assert "absent" in outcome.stdout
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits_80_columns_and_offers_json(cli, command):
    outcome = cli(command, "--help")
    assert outcome.status == 0
    assert "--json" in outcome.stdout
    assert max(map(len, outcome.stdout.splitlines())) <= 80


@pytest.mark.parametrize("command", ["--help", "ls", "stats"])
def test_the_quick_commands_import_nothing_heavy(spawn, command, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imported = set(re.findall(r"\| +([\w.]+)$", spawn(command).stderr, re.MULTILINE))
    assert "typer" in imported
    assert imported.isdisjoint(["numpy", "onnx", "wgpu", "moderngl", "rich.console"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("check absent.onnx", "'absent.onnx': No such file"),
        ("precompile double.onnx absent.onnx --workers=0 --json", "'absent.onnx': No such file"),
        ("demo absent.onnx", "absent.onnx': No such file"),
        ("run .", "Is a directory"),
        ("precompile", "model files or --all"),
        ("precompile double.onnx --all", "model files or --all"),
        ("precompile double.onnx --workers=-1", "--workers"),
        ("precompile double.onnx --workers=0 --cache-dir=double.onnx", "double.onnx"),
        ("check double.onnx --backend=cuda", "cuda"),
        ("check double.onnx --device=abacus", "abacus"),
        ("compile", "No such command"),
    ],
)
def test_an_error_is_a_message_on_stderr_and_status_2(cli, model, arguments, cause):
    outcome = cli(*arguments.split())
    assert (outcome.status, outcome.stdout) == (2, "")
    assert cause in outcome.stderr
    assert "bug" not in outcome.stderr


def test_even_a_bug_is_a_message_and_not_mistaken_for_a_miss(cli, model, monkeypatch):
    monkeypatch.setattr("shadercache.tools.check.check", lambda *_, **__: {}["key"])
    outcome = cli("check", model)
    assert outcome.status == 2
    assert outcome.stderr.startswith("error: KeyError('key')\nThis is a bug")


@pytest.mark.slow
def test_an_unusable_cache_is_one_line_of_warning_and_the_model_runs(spawn, model):
    outcome = spawn("run", model, "--shape=1,3", "--workers=0", f"--cache-dir={model}")
    assert outcome.status == 0
    assert re.fullmatch(r"warning: .*double\.onnx.*\nnote: made up .*\n", outcome.stderr)


def test_a_full_disk_under_stdout_is_an_error(spawn):
    with Path("/dev/full").open("w") as full:
        outcome = spawn("stats", stdout=full)
    assert outcome.status == 2
    assert outcome.stderr == "error: cannot write the result: No space left on device\n"


def test_a_reader_that_has_left_changes_nothing(spawn):
    reading, writing = os.pipe()
    os.close(reading)
    outcome = spawn("stats", stdout=writing)
    os.close(writing)
    assert (outcome.status, outcome.stderr) == (0, "")


def test_an_interrupt_ends_a_command_quietly(model):
    os.mkfifo("slow.npy")
    command = [sys.executable, "-m", "shadercache", "run", model, "-i", "slow.npy"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        # Opening waits for the command to open it too. Closing ends a read that began just after
        # the signal came, which Python would otherwise never leave.
        with Path("slow.npy").open("wb"):
            process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=60)[1], process.returncode) == (b"", 130)
