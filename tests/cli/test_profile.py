"""`profile`, `explain` and the traces."""

import json
import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.cli.test_names import HOSTILE, SPELT_OUT
from tests.operators.building import Input, op, typed_model
from tests.profiling.networks import parsed, residual_block, tflite_file
from tests.tflite.files import Network, floats


@pytest.fixture
def block():
    onnx.save(residual_block(), "block.onnx")
    return "block.onnx"


def tracks(path):
    """The spans of each, which a viewer wants either apart or nested."""
    events = json.loads(Path(path).read_text())["traceEvents"]
    names = {x["tid"]: x["args"]["name"] for x in events if x["name"] == "thread_name"}
    found = defaultdict(list)
    for event in sorted((x for x in events if x["ph"] == "X"), key=lambda x: x["ts"]):
        found[names[event["tid"]]].append(event)
    for spans in found.values():
        for one, other in pairwise(spans):
            end = one["ts"] + one["dur"] + 0.002
            assert other["ts"] >= end - 0.004 or other["ts"] + other["dur"] <= end
    return found


def test_profile_lists_the_dearest_kernels_and_totals_by_operator(cli, block):
    status, stdout, _ = cli("profile", block, "--workers=0", "--top=2")
    kernels, operators, summary = stdout.split("\n\n")
    times = [float(time) for time in re.findall(r"([\d.]+) ms", kernels)]
    assert (status, len(times)) == (0, 2)
    assert times == sorted(times, reverse=True)
    assert "█" * 10 in kernels
    assert re.search(r"^Conv +\d+ +[\d.]+ ms +\d+%", operators, re.MULTILINE)
    assert "by the host's clock" in summary
    assert max(map(len, stdout.splitlines())) <= 80


@pytest.mark.parametrize("backend", ["moderngl", "cpu"])
def test_profile_gives_its_data_as_json(cli, block, backend):
    data = cli("profile", block, "--workers=0", "--json", "--shape=1,4,6,8", "--backend", backend)
    assert data.json["outputs"] == [{"name": "y", "dtype": "float32", "shape": [1, 4, 6, 8]}]
    assert {kernel["backend"] for kernel in data.json["kernels"]} == {backend}
    assert ["/y"] in [kernel["nodes"] for kernel in data.json["kernels"]]


def test_profile_says_when_a_runtime_has_no_times(cli):
    Path("net.tflite").write_bytes(tflite_file()[0])
    assert "does not time" in cli("profile", "net.tflite", "--backend=cpu").stdout


@pytest.mark.slow
def test_a_cold_trace_has_workers_restoring_priming_and_kernels(spawn, block):
    data = spawn("profile", block, "--workers=2", "--trace=trace.json", "--json").json
    found = tracks("trace.json")
    assert {"load", "worker 1", "restore", "priming", "transfers", "kernels"} <= set(found)
    assert [x["args"] for x in found["kernels"]] == data["kernels"]
    spans = [x for track in found.values() for x in track]
    compiled = {x["name"]: x["ts"] + x["dur"] for x in spans if x["cat"] == "compile"}
    by_worker = {x["name"] for x in found["worker 1"] if x["cat"] == "compile"}
    assert {x["name"] for x in found["restore"]} >= by_worker > set()
    assert {x["name"] for x in found["priming"]} == set(compiled)
    assert all(compiled[x["name"]] < x["ts"] < found["kernels"][0]["ts"] for x in found["restore"])


@pytest.mark.slow
def test_precompile_traces_each_program_on_its_workers_track(cli, block):
    programs = cli("precompile", block, "--workers=2", "--trace=trace.json", "--json").json
    found = tracks("trace.json")
    (whole,) = found.pop("load")
    assert all(track.startswith("worker") for track in found)
    assert len(found) == len({program["worker"] for program in programs["programs"]})
    compiles = [x for track in found.values() for x in track if x["cat"] == "compile"]
    assert sorted(x["name"] for x in compiles) == [x["name"] for x in programs["programs"]]
    assert all(0 < x["ts"] < whole["dur"] for x in compiles)


def test_a_trace_that_cannot_be_written_is_an_error(cli, block):
    status, _, stderr = cli("profile", block, "--workers=0", "--trace=absent/trace.json")
    assert (status, "\nerror: cannot write 'absent/trace.json'" in stderr) == (2, True)


def test_explain_opens_no_device_and_makes_no_cache(spawn, block, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    status, stdout, imports = spawn("explain", block)
    assert status == 0
    assert re.search(r"^/second +Conv .*matrix.*\n/sum +Add +fused$", stdout, re.MULTILINE)
    assert "12 nodes: 4 on the device, 5 fused, 1 on the host, 1 folded, 1 unused" in stdout
    assert "shadercache.planner" in imports
    assert not re.search("shadercache.(backends|compiler|cache)", imports)
    assert not Path("cache").exists()


def test_explain_lists_what_is_unsupported_and_succeeds(cli):
    onnx.save(parsed("net (float[3, 3] x) => (float y) { y = Det(x) }"), "det.onnx")
    status, stdout, _ = cli("explain", "det.onnx")
    assert (status, stdout.splitlines()[1]) == (0, "  Det")
    assert cli("explain", "det.onnx", "--json").json["unsupported"] == ["Det"]


@pytest.mark.parametrize("command", ["explain", "profile --workers=0", "verify --workers=0"])
def test_a_nodes_name_stays_text(cli, command):
    model = parsed("net (float[9] x) => (float[9] y) { y = RandomNormalLike(x) }")
    model.graph.node[0].name = HOSTILE
    onnx.save(model, "net.onnx")
    _, stdout, stderr = cli(*command.split(), "net.onnx")
    assert SPELT_OUT in stdout
    assert (stdout + stderr).replace("\n", "").isprintable()


@pytest.mark.parametrize("command", ["profile", "verify"])
def test_made_up_inputs_that_do_not_suit_the_model_are_owned_up_to(cli, command):
    x = Input(np.zeros((1, 3), "f"), "x", ("batch", "length"))
    onnx.save(typed_model(op.Add(x, [1.0, 2.0, 3.0])), "sum.onnx")
    status, _, stderr = cli(command, "sum.onnx", "--workers=0")
    assert status
    assert "note: made up x (1, 64)\n" in stderr
    assert stderr.endswith("change these:\n  --shape x=1,64\n")
    assert cli(command, "sum.onnx", "--workers=0", "--shape=length=3").status == 0


@pytest.mark.parametrize("arguments", [["explain"], ["profile", "--backend=cpu"]])
def test_the_joined_names_of_a_tflite_converter_are_cut_short(cli, arguments):
    n = Network()
    y = n("TANH", n.input(floats(3), "x"))
    n[y].name = ";".join(["network/layer/Tanh"] * 20)
    Path("net.tflite").write_bytes(n.finish(y))
    assert "network/layer/Tanh;... " in cli(*arguments, "net.tflite").stdout


def test_explain_leads_with_why_a_model_is_refused(cli):
    nodes = " ".join(f"t{n + 1} = Det(t{n}) r{n} = Relu(t{n})" for n in range(200))
    Path("refused.onnx").write_bytes(
        parsed(f"net (float[2, 2] t0) => (float t200) {{ {nodes} }}").SerializeToString()
    )
    lines = cli("explain", "refused.onnx").stdout.splitlines()
    assert lines[:2] == [
        "The model cannot load, because these are not supported:",
        "  Det (200 nodes)",
    ]
    assert ('fallback="cpu"' in lines[2], len(lines) < 20) == (True, True)
