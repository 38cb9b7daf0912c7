"""Files and options as people have them."""

import io
import os
import shutil
import signal
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import onnx
import pytest

import shadercache as sc
from shadercache.cache.limits import in_bytes, in_seconds
from tests.operators.building import Input, op, typed_model

ROWS = np.arange(6.0).reshape(2, 3)


def save_scaling(path, factor, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    x = Input(np.float32(0), "x", (2, 3))
    onnx.save(typed_model(op.Mul(x, np.full(3, factor, np.float32))), path, **options)


def largest_output(outcome):
    return outcome.json["outputs"][0]["max"]


@pytest.mark.parametrize("alias", [None, os.symlink, os.link])
@pytest.mark.parametrize(
    ("command", "victim"),
    [
        *(("run m.onnx -i x=rows.npy -o", file) for file in ("m.onnx", "m.data", "rows.npy")),
        *(("profile m.onnx -i rows.npy --trace", file) for file in ("m.data", "rows.npy")),
        *(("precompile . --trace", file) for file in ("m.onnx", "m.data")),
        *(("export --weights", file) for file in ("m.onnx", "m.data")),
    ],
)
def test_no_output_replaces_an_input(cli, command, victim, alias):
    save_scaling("m.onnx", 2, save_as_external_data=True, location="m.data", size_threshold=0)
    np.save("rows.npy", ROWS)
    if is_export := command.startswith("export"):
        sc.precompile("m.onnx", workers=0)
    if alias:
        alias(victim, "alias")
    before = Path(victim).read_bytes()
    outcome = cli(*command.split(), "alias" if alias else victim)
    assert (outcome.status, Path(victim).read_bytes()) == (2, before)
    assert ("is not a bundle" if is_export else "would replace") in outcome.stderr


@pytest.mark.parametrize("command", ["run --shape=9,3 -o", "profile --trace", "precompile --trace"])
def test_an_output_may_be_thrown_away_or_replace_an_earlier_one(cli, model, command):
    Path("earlier").write_text("earlier")
    for output in (os.devnull, "earlier"):
        assert cli(*command.split(), output, model, "--workers=0").status == 0
    assert Path("earlier").read_bytes() != b"earlier"


@pytest.mark.parametrize(("save", "name"), [(np.save, "-"), (np.savez, "x=/dev/stdin")])
def test_an_input_may_be_piped(spawn, model, save, name):
    save(content := io.BytesIO(), ROWS)
    reading, writing = os.pipe()
    os.write(writing, content.getvalue())
    os.close(writing)
    outcome = spawn("run", model, "-i", name, "--backend=cpu", "--json", stdin=reading)
    os.close(reading)
    assert largest_output(outcome) == 10


@pytest.mark.parametrize(
    ("given", "factor"),
    [
        ("lr=0.1.npy", 2),
        ("x=lr=0.1.npy", 2),
        ("split=val/0.1.npy", 3),
        ("x=0.1.npy", 1),
        ("./x=0.1.npy", 4),
        ("x = 0.1.npy", 1),
    ],
)
def test_a_files_name_may_hold_an_equals_sign(cli, model, given, factor):
    Path("split=val").mkdir()
    for scale, name in enumerate(["0.1.npy", "lr=0.1.npy", "split=val/0.1.npy", "x=0.1.npy"], 1):
        np.save(name, scale * ROWS)
    assert largest_output(cli("run", model, "-i", given, "--workers=0", "--json")) == 10 * factor


@pytest.mark.parametrize("shape", ["4 3", "4X3", "4 \u00d7 3", "batch = 4", " x=4, 3\r"])
def test_case_and_blanks_do_not_matter_in_options(cli, model, shape):
    report = cli("run", model, "--shape", shape, "--backend", " CPU\r", "--json").json
    assert (report["inputs"][0]["shape"], report["device"]["backend"]) == ([4, 3], "cpu")


def test_a_device_may_be_named_in_any_case(cli, model):
    name = sc.load(model, workers=0).device.name
    assert cli("check", model, "--device", f" {name.upper()} ", "--backend=ModernGL").status == 0
    assert cli("check", model, "--device=HARDWARE") == cli("check", model, "--device=hardware")


def test_blanks_around_a_variable_do_not_matter(monkeypatch, tmp_path):
    monkeypatch.setenv("SHADERCACHE_DIR", f" {tmp_path}\r")
    monkeypatch.setenv("SHADERCACHE_MAX_SIZE", " 2 gb\r")
    assert (sc.Cache().folder, sc.Cache().stats().max_size_bytes) == (tmp_path, 2 * 10**9)


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("30 days", 720),
        (" 30D ", 720),
        ("1 Week", 168),
        ("90 min", 1.5),
        ("90m", 1.5),
        (".5d", 12),
        ("1d12h", 36),
        ("1 day, 12 hours", 36),
        ("2 MONTHS", 1440),
    ],
)
def test_spellings_of_an_age(text, hours):
    assert in_seconds(text) == timedelta(hours=hours).total_seconds()


@pytest.mark.parametrize("text", ["", "30", "1M", "1d 2", "-1d", "1,5 days", "3 fortnights"])
def test_an_age_that_is_unclear_is_refused(text):
    with pytest.raises(sc.CacheError, match="such as"):
        in_seconds(text)


@pytest.mark.parametrize(
    ("text", "size"),
    [("2 Gigabytes", 2e9), ("1.5 GiB", 3 << 29), ("1 mebibyte", 1 << 20), ("9 bytes", 9)],
)
def test_spellings_of_a_size(text, size):
    assert in_bytes(text) == size


@pytest.fixture
def zoo():
    """A folder with two models of one name, and files that are not to be taken for models."""
    save_scaling("zoo/a/model.onnx", 2)
    save_scaling("zoo/b/model.onnx", 3)
    for other in ("a/._model.onnx", ".git/x.onnx", "env/pyvenv.cfg", "env/x.onnx", "README.md"):
        Path("zoo", other).parent.mkdir(exist_ok=True)
        Path("zoo", other).write_text("no model")
    return "zoo"


def test_a_folder_stands_for_its_models(cli, zoo):
    assert cli("check", zoo).status == 1
    assert cli("precompile", zoo, "--workers=0").status == 0
    outcome = cli("check", zoo)
    verdicts = [line.split(",")[0] for line in outcome.stdout.splitlines()[:-1]]
    assert (outcome.status, verdicts) == (0, ["zoo/a/model.onnx: warm", "zoo/b/model.onnx: warm"])


def test_a_folder_without_models_is_not_warm(cli):
    Path("empty").mkdir()
    outcome = cli("check", "empty")
    assert (outcome.status, "holds no .onnx" in outcome.stderr) == (2, True)


def test_a_refused_model_does_not_stop_the_others(cli, model):
    Path("bad.onnx").write_text("<html>")
    assert cli("precompile", "bad.onnx", model, "--workers=0").status == 2
    outcome = cli("check", "bad.onnx", model, "absent.onnx", "--json")
    assert [(each["path"], each["status"]) for each in outcome.json] == [(model, "warm")]
    assert [line.split(": ")[1] for line in outcome.stderr.splitlines()] == [
        "bad.onnx",
        "absent.onnx",
    ]
    assert outcome.status == 2


def test_ls_tells_namesakes_apart_in_words_that_show_takes(cli, zoo):
    cli("precompile", zoo, "--workers=0")
    marks = [line.split()[1] for line in cli("ls").stdout.splitlines() if "model.onnx" in line]
    shown = {sc.Cache().show(mark)[0].digest for mark in marks}
    assert shown == {sc.Cache().show(f"zoo/{part}/model.onnx")[0].digest for part in "ab"}
    assert len(shown) == 2


def test_as_process_1_a_command_obeys_sigterm(model):
    """Where this user may not make a namespace, the command is only told that it is process 1."""
    unshare = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--kill-child"]
    is_real = shutil.which("unshare") and not subprocess.run([*unshare, "true"]).returncode
    script = (
        "import os; os.getpid = lambda: 1; " * (not is_real)
        + "import shadercache.cli as c; c.main()"
    )
    os.mkfifo("slow.npy")
    command = [sys.executable, "-c", script, "run", model, "-i", "slow.npy"]
    with subprocess.Popen([*unshare, *command] if is_real else command) as process:
        with Path("slow.npy").open("wb"):  # which waits for the command to open it too
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
            os.kill(int(children.read_text()) if is_real else process.pid, signal.SIGTERM)
        assert process.wait(60) == 128 + signal.SIGTERM


@pytest.fixture
def piped(model):
    """The path of a pipe that holds the model, as a shell's `<(cat model)` gives it."""
    reading, writing = os.pipe()
    os.write(writing, Path(model).read_bytes())
    os.close(writing)
    yield f"/dev/fd/{reading}"
    os.close(reading)


@pytest.mark.parametrize("command", ["verify", "run --backend=cpu", "profile --backend=cpu"])
def test_a_command_takes_a_piped_model(cli, piped, command):
    np.save("x=rows.npy", ROWS)
    assert cli(*command.split(), piped, "-i", "x=rows.npy", "--workers=0").status == 0


@pytest.mark.parametrize("options", [{}, {"backend": "cpu"}, {"fallback": "cpu", "wait": True}])
def test_load_takes_a_piped_model(piped, options):
    with sc.load(piped, workers=0, **options) as loaded:
        assert loaded.device.backend == options.get("backend", "moderngl")
        np.testing.assert_array_equal(loaded.run(ROWS)["y0"], 2 * ROWS)


def test_verify_takes_a_piped_model(piped):
    assert sc.verify(piped, ROWS, workers=0).matches
