"""Names in a model file are someone else's text."""

import numpy as np
import onnx
import pytest
from rich.cells import cell_len

from tests.operators.building import Input, op, typed_model

HOSTILE = "[red]\x1b[2J\x9b\u202e\rname"
SPELT_OUT = r"[red]\x1b[2J\x9b\u202e\rname"


def model_with(name, axis=3):
    model = typed_model(op.Relu(Input(np.float32(0), f"{name} in", (axis,))))
    model.graph.node[0].output[0] = model.graph.output[0].name = name
    return model


def test_no_command_lets_a_name_control_the_terminal(cli):
    onnx.save(model_with(HOSTILE), HOSTILE)
    onnx.save(model_with("open", axis=HOSTILE), "open.onnx")
    unknown = model_with("unknown")
    unknown.graph.node[0].op_type = HOSTILE
    onnx.save(unknown, "unknown.onnx")
    for arguments in (
        ["run", HOSTILE, "--workers=0"],
        ["check", HOSTILE],
        ["ls"],
        ["ls", "--programs"],
        ["show", HOSTILE],
        ["show", "copy"],
        ["prune", "--max-size=0", "--dry-run"],
        ["run", HOSTILE, "--shape=2", "--workers=0"],
        ["run", "open.onnx", "--workers=0"],
        ["check", "unknown.onnx"],
    ):
        _, stdout, stderr = cli(*arguments)
        assert SPELT_OUT in stdout + stderr
        assert (stdout + stderr).replace("\n", "").isprintable()


@pytest.mark.parametrize("name", [HOSTILE, "file", "/head/Conv_output_0", "出力"])
def test_json_and_saved_arrays_keep_a_name_exactly(cli, name):
    onnx.save(model_with(name), "model.onnx")
    outcome = cli("run", "model.onnx", "--workers=0", "--json", "-o", "out.npz")
    assert outcome.json["outputs"][0]["name"] == name
    assert np.load("out.npz")[name].shape == (3,)


@pytest.mark.parametrize("name", ["/encoder/layer.11" * 4, "出力" * 18])
def test_a_long_name_stays_whole_within_80_columns(cli, name):
    onnx.save(model_with(name), "model.onnx")
    header, *lines = cli("run", "model.onnx", "--workers=0").stdout.splitlines()
    assert lines[0] == name
    assert max(map(cell_len, lines)) <= 80
    assert lines[1].index("float32") == header.index("Type")


def test_an_ascii_terminal_gets_escapes_for_what_it_cannot_show(spawn, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    outcome = spawn("ls", "--cache-dir=出")
    assert outcome.status == 0
    assert outcome.stdout.endswith("\\u51fa\n")
