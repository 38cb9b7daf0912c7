"""`run`: where its inputs come from, and where its outputs go."""

import os
import resource
import shlex
import stat
from pathlib import Path

import numpy as np
import onnx
import pytest

import shadercache as sc
from tests.operators.building import Input, op, typed_model

ROWS = np.arange(6.0).reshape(2, 3)


@pytest.fixture
def run(cli):
    return lambda *arguments: cli("run", "--workers=0", *arguments)


@pytest.fixture
def sentences():
    tokens, mask = (Input(np.int64(0), name, ("batch", "length")) for name in ("ids", "mask"))
    onnx.save(typed_model(op.Mul(tokens, mask), dtype="int64"), "sentences.onnx")
    return "sentences.onnx"


def input_shapes(outcome):
    return [summary["shape"] for summary in outcome.json["inputs"]]


@pytest.mark.parametrize("given", ["x=rows.npy", "rows.npy", "x=~/rows.npy"])
def test_it_reads_inputs_and_saves_outputs(run, model, given, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    np.save("rows.npy", ROWS)
    outcome = run(model, "-i", given, "-o", "results")
    assert outcome.stdout.splitlines()[1].split() == ["y0", "float32", "2,3", "0", "5", "10"]
    np.testing.assert_array_equal(np.load("results")["y0"], 2 * ROWS)


@pytest.mark.parametrize("given", ["first.npz", "x=first.npz"])
def test_one_runs_output_is_anothers_input(run, model, given):
    np.save("rows.npy", ROWS)
    run(model, "-i", "rows.npy", "-o", "first.npz")
    run(model, "-i", given, "-o", "second.npz")
    np.testing.assert_array_equal(np.load("second.npz")["y0"], 4 * ROWS)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    ("options", "product"),
    [
        ("-i both.npz", 21),
        ("-i ids=both.npz", 7),
        ("-i ids.npz", 5),
        ("-i both.npz -i mask=ids.npz", 35),
    ],
)
def test_an_archives_arrays_go_to_the_inputs_of_their_names(run, sentences, save, options, product):
    save("both.npz", mask=[[3]], ids=[[7]])
    save("ids.npz", ids=[[5]])
    assert run(sentences, *options.split(), "--json").json["outputs"][0]["max"] == product


def test_open_axes_are_reported_before_anything_is_compiled(run, model):
    assert "--shape batch=1" in run(model).stderr
    assert sc.Cache().programs() == []


def test_it_runs_on_the_cpu_when_asked(run, model):
    np.save("rows.npy", ROWS)
    report = run(model, "-i", "rows.npy", "--backend=cpu", "--json").json
    assert (report["device"]["backend"], report["outputs"][0]["max"]) == ("cpu", 10)


def test_random_inputs_are_the_same_each_time(run, model):
    first, second = (run(model, "--shape=9,3", "--json").json["outputs"] for _ in range(2))
    assert first == second
    assert first[0]["min"] < first[0]["max"]


@pytest.mark.parametrize("shape", ["4,3", "x=4,3", "4x3", "(4, 3)", "[4,3]", "batch=4"])
def test_a_shape_may_be_written_as_people_write_it(run, model, shape):
    assert input_shapes(run(model, "--shape", shape, "--json")) == [[4, 3]]


def test_an_axis_has_one_size_in_all_the_inputs_that_name_it(run, sentences):
    np.save("ids.npy", np.full((2, 5), 7))
    outcome = run(sentences, "-i", "ids=ids.npy", "--json")
    assert input_shapes(outcome) == [[2, 5], [2, 5]]
    assert outcome.json["outputs"][0]["min"] == 7  # Nothing is masked.


@pytest.mark.parametrize(
    ("declared", "suggested"),
    [
        (("batch", "past + 1"), [1, 64]),
        (("batch", 2, "past_length"), [1, 2, 0]),
        ((None, 3, "?", "width"), [1, 3, 64, 64]),
        ((2, None, 128), [2, 1, 128]),
        ((1, None, 80), [1, 64, 80]),
        (("time", "batch", 8), [1, 1, 8]),
    ],
)
def test_open_axes_are_an_error_that_suggests_options_which_work(run, declared, suggested):
    a, b = (Input(np.float32(0), name, declared) for name in "ab")
    onnx.save(typed_model(op.Add(a, b)), "model.onnx")
    refusal = run("model.onnx")
    assert refusal.status == 2
    assert "for 'a' and 1 more" in refusal.stderr
    options = shlex.split(refusal.stderr.splitlines()[-1])
    assert input_shapes(run("model.onnx", *options, "--json")) == [suggested] * 2


def test_figures_that_are_not_finite_leave_the_json_valid(run, model):
    np.save("rows.npy", [[1, 2, np.inf]])
    (summary,) = run(model, "-i", "rows.npy", "--json").json["outputs"]
    assert (summary["min"], summary["mean"], summary["max"]) == (2, None, None)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-i absent.npy", "'absent.npy': No such file"),
        ("-i x=3", "has shape (1, 1), but the model takes ('batch', 3)"),
        ("-i empty.npy", "'empty.npy' is not an array"),
        ("-i cut.npy", "'cut.npy' is not an array"),
        ("-i pickled.npy", "'pickled.npy' is not an array"),
        ("-i cut.npz", "'cut.npz' is not an array"),
        ("-i empty.npz", "the archive is empty"),
        ("-i pickled.npz", "'pickled.npz' is not an array"),
        ("-i pair.npz", "holds ['a', 'b'], but the inputs are ['x']"),
        ("-i x=pair.npz", "holds ['a', 'b'], and no array named 'x'"),
        ("-i double.onnx", "'double.onnx' is not an array"),
        ("-i z=rows.npy", "names 'z', but the inputs are ['x']"),
        ("-i x=rows.npy -i x=rows.npy", "twice for 'x'"),
        ("-i rows.npy --shape x=2,3", "--input gives 'x'"),
        ("--shape 2,4", "has shape (2, 4)"),
        ("--shape=-1,3", "is not a shape"),
        ("--shape 99999999999,3", "at most 268,435,456 elements"),
        ("--shape 1,3 -o absent/out.npz", "cannot write 'absent/out.npz'"),
        ("--shape 1,3 -o .", "Is a directory"),
    ],
)
def test_a_bad_option_is_refused_with_its_cause(run, model, arguments, cause):
    np.save("rows.npy", ROWS)
    np.save("pickled.npy", np.array([{}]))
    Path("cut.npy").write_bytes(Path("rows.npy").read_bytes()[:-5])
    Path("empty.npy").touch()
    np.savez("empty.npz")
    np.savez("pickled.npz", x=np.array([{}]))
    np.savez("pair.npz", a=ROWS, b=ROWS)
    Path("cut.npz").write_bytes(Path("pair.npz").read_bytes()[:-5])
    outcome = run(model, *arguments.split())
    assert (outcome.status, outcome.stdout) == (2, "")
    assert cause in outcome.stderr


@pytest.mark.slow
def test_a_write_that_fails_midway_leaves_the_old_file_and_no_other(spawn, model):
    def limit_files_to_a_megabyte():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    Path("results").mkdir()
    old = Path("results/out.npz")
    old.write_text("precious")
    arguments = (model, "--shape=200000,3", "--workers=0", "-o", old)
    outcome = spawn("run", *arguments, preexec_fn=limit_files_to_a_megabyte)
    assert outcome.status == 2
    assert "File too large" in outcome.stderr
    assert old.read_text() == "precious"
    assert list(old.parent.iterdir()) == [old]


def test_saving_follows_a_link_and_keeps_the_permissions(run, model):
    Path("private.npz").touch(0o600)
    Path("link.npz").symlink_to("private.npz")
    run(model, "--shape=1,3", "-o", "link.npz")
    assert list(np.load("private.npz")) == ["y0"]
    assert stat.S_IMODE(Path("private.npz").stat().st_mode) == 0o600


def test_saving_to_a_pipe_writes_into_it(run, model):
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        run(model, "--shape=1,3", "-o", "pipe")
        Path("received.npz").write_bytes(pipe.read())
    assert list(np.load("received.npz")) == ["y0"]


@pytest.mark.parametrize(
    ("dtype", "shape", "text", "value"),
    [("int64", (), "8000", 8000), ("float32", (1,), "-1.5", -1.5), ("bool", (), "true", 1)],
)
def test_a_number_stands_for_an_input_of_one_element(run, dtype, shape, text, value):
    onnx.save(typed_model(op.Identity(Input(np.zeros((), dtype), "k", shape)), dtype=dtype), "m")
    outcome = run("m", "-i", f"k={text}", "--json")
    assert (outcome.json["outputs"][0]["max"], "made up" in outcome.stderr) == (value, False)


def test_it_says_which_inputs_it_made_up(run, sentences):
    np.save("ids.npy", np.full((2, 5), 7))
    assert "note: made up mask (2, 5)\n" in run(sentences, "-i", "ids=ids.npy").stderr


@pytest.mark.parametrize(
    ("name", "dtype", "least", "most"),
    [
        ("bytes", "int32", 0, 255),
        ("x", "uint8", 0, 255),
        ("x", "int8", -128, 127),
        ("sr", "int64", 16000, 16000),
        ("input_ids", "int64", 0, 1),
    ],
)
def test_made_up_integers_are_small_unless_they_cannot_be_indices(run, name, dtype, least, most):
    x = Input(np.zeros((), dtype), name, (5000,))
    onnx.save(typed_model(op.Identity(x), dtype=dtype), "m")
    (summary,) = run("m", "--json").json["inputs"]
    assert (summary["min"], summary["max"]) == (least, most)


def test_a_model_that_takes_a_sample_rate_is_offered_a_frame_of_sound(run):
    sound, rate = Input(np.float32(0), "x", (None, None)), Input(np.int64(0), "sr", ())
    onnx.save(typed_model(op.Div(sound, op.Cast(rate, to=onnx.TensorProto.FLOAT))), "m")
    assert run("m", "-i", "sr=8000").stderr.endswith("--shape x=1,512\n")
