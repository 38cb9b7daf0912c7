"""`verify`, on a copy of the package whose shaders were broken on purpose."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import shadercache
from tests.operators.building import Input, op, typed_model
from tests.profiling.networks import (
    AMPLIFYING,
    IMAGE,
    parsed,
    residual_block,
    tflite_block,
    tflite_file,
)
from tests.tflite.quantising import quantise

# The first shows only where an Add was fused, so asking the model for more outputs would hide it.
_FAULTS = {
    "epilogue.wgsl": ("value += residual[at];", "value -= residual[at];"),
    "curve.wgsl": ("y = softplus(a); }", "y = softplus(a) + 4.0; }"),
    "function.wgsl": ("case Tanh: { y = ", "case Tanh: { y = -"),
}


@pytest.fixture(scope="module")
def broken_package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("broken")
    package = shutil.copytree(Path(shadercache.__file__).parent, folder / "shadercache")
    for name, (sound, broken) in _FAULTS.items():
        shader = package / "programs" / "shaders" / name
        assert sound in shader.read_text()
        shader.write_text(shader.read_text().replace(sound, broken))
    return folder


@pytest.fixture
def verify_broken(spawn, broken_package, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(broken_package), prepend=os.pathsep)
    return lambda *given: spawn("verify", *given, "--workers=0", "--cache-dir", broken_package)


def test_a_match_reports_what_a_bug_report_needs(cli):
    onnx.save(residual_block(), "block.onnx")
    np.save("x.npy", IMAGE)
    status, stdout, _ = cli("verify", "block.onnx", "-i", "x.npy", "--workers=0")
    assert status == 0
    for fact in ("outputs match", "float32 1,4,12,12\n", "SHA-256", "Mesa", "ONNX Runtime"):
        assert fact in stdout


@pytest.mark.parametrize("tolerance", ["nan", "-1", "inf"])
def test_a_tolerance_that_means_nothing_is_refused(cli, model, tolerance):
    status, _, stderr = cli("verify", model, f"--tolerance={tolerance}")
    assert (status, "--tolerance must be" in stderr) == (2, True)


@pytest.mark.slow
def test_a_broken_kernel_is_traced_to_its_fused_node(verify_broken, backend):
    onnx.save(residual_block(), "block.onnx")
    status, stdout, _ = verify_broken("block.onnx", "--backend", backend)
    assert status == 1
    assert "differs:\n  Conv /second\n  Add /sum\n  Relu /rectified\n  Program: " in stdout
    assert re.search("Program: .*matrix\n", stdout)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("quantised", "nodes", "program"),
    [
        (False, {"second": "CONV_2D", "sum": "ADD"}, "matrix"),
        (True, {"y": "TANH"}, "function"),  # The convolution saturates, so no ADD is fused.
    ],
)
def test_a_broken_kernel_is_found_in_a_tflite_file(verify_broken, quantised, nodes, program):
    content, feed = tflite_file()
    if quantised:
        n, y = tflite_block()
        n.finish(y)
        content, feed = quantise(n, "int8"), n.feed
    Path("net.tflite").write_bytes(content)
    np.save("x.npy", feed["x"])
    outcome = verify_broken("net.tflite", "-i", "x.npy", "--json")
    first = outcome.json["divergence"]
    assert (outcome.status, outcome.json["matches"]) == (1, False)
    assert dict(zip(first["nodes"], first["ops"], strict=True)) == nodes
    assert program in first["programs"]


@pytest.mark.slow
def test_the_sound_operators_written_out_before_a_broken_one_are_not_blamed(verify_broken):
    text = """net (float[64] x) => (float[64] y) {
        codes, scale, zero = DynamicQuantizeLinear(x)
        real = DequantizeLinear(codes, scale, zero)
        soft = Softplus(real)
        y = Neg(soft)
    }"""
    onnx.save(parsed(text), "net.onnx")
    first = verify_broken("net.onnx", "--json").json["divergence"]
    assert first["nodes"] == ["/soft"]
    assert first["result"]["error"] == pytest.approx(4, abs=0.01)


def test_only_the_inputs_that_were_not_given_are_called_made_up(cli):
    a, b = (Input(np.zeros(3, "f"), name, (3,)) for name in "ab")
    onnx.save(typed_model(op.Add(a, b)), "sum.onnx")
    np.save("a.npy", np.float32([1, 2, 3]))
    report = cli("verify", "sum.onnx", "--workers=0", "--input=a=a.npy").stdout
    assert {"Input: a, float32 3", "Input: b, float32 3, made up"} <= set(report.splitlines())


def test_a_sound_node_that_amplifies_rounding_is_not_called_wrong(cli):
    onnx.save(parsed(AMPLIFYING), "net.onnx")
    status, stdout, _ = cli("verify", "net.onnx", "--workers=0")
    assert (status, "WRONG" in stdout) == (1, False)
    assert "amplifies rounding, first at:\n  Sin /wave\n" in stdout
    assert "Made-up inputs may not suit" in stdout


@pytest.mark.slow
def test_a_broken_kernel_is_found_behind_a_node_that_amplifies_rounding(verify_broken):
    onnx.save(parsed(AMPLIFYING), "net.onnx")
    first = verify_broken("net.onnx", "--json").json["divergence"]
    assert (first["nodes"], first["amplified"]) == (["/y"], False)
    assert first["result"]["error"] == pytest.approx(4, abs=0.01)
