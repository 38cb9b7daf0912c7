"""The benchmark for a GPU, where there is none: its models, its refusal and its rehearsal."""

import os
import subprocess
import sys

import pytest

import shadercache
from bench.harness import ROOT
from bench.models import Reference, llama, mismatches
from bench.models.architectures import MINIATURE, NAMED
from bench.models.operations import count_operations
from bench.results import Results

pytestmark = pytest.mark.slow


def bench(folder, *arguments, **variables):
    """With an empty download folder, so that it would have to fetch whatever it lacks."""
    offline = {"BENCH_DIR": str(folder), "HF_HUB_OFFLINE": "1", "PIP_NO_INDEX": "1"}
    return subprocess.run(
        [sys.executable, "-m", "bench", f"--output={folder}/out.json", *arguments],
        cwd=ROOT,
        env=os.environ | offline | variables,
        capture_output=True,
        text=True,
    )


def test_it_refuses_a_software_driver(tmp_path, mesa_26):
    process = bench(tmp_path, "--device=hardware", LIBGL_ALWAYS_SOFTWARE="1", **mesa_26)
    assert process.returncode == 2
    assert "there is no hardware GPU, only llvmpipe" in process.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_rehearsal_runs_every_part_and_downloads_nothing(tmp_path):
    parts = [f"--part={name}" for name in ("load", "speed", "products", "tiles")]
    model = "resnet-mini"
    process = bench(tmp_path, "--device=rehearsal", "--repeats=1", *parts, model)
    results = Results.read([tmp_path / "out.json"])
    # ONNX Runtime WebGPU refuses an old Mesa, should this environment have it.
    assert [each for each in results.failures() if "WebGPU" not in each.runtime] == []
    assert {path.name for path in tmp_path.iterdir()} == {f"{model}.onnx", "out.json"}
    for backend in results.setup.devices:
        assert results.medians("load", f"{model}, {backend}", "workers=0")["compiled"] > 0
        assert results.medians("speed", f"{model} 2x3x32x32", backend)["compiled, warm"] == 0
        assert {"planned", "64", "16/4"} < results.medians("tiles", "40x256x72", backend).keys()
    assert "TFLOP/s" in process.stdout


@pytest.mark.parametrize("model", MINIATURE[1:], ids=lambda model: model.name)
def test_each_architecture_gives_the_references_answer(model):
    inputs = model.inputs(model.shapes[0])
    with shadercache.load(model.fetch()) as loaded:
        assert mismatches(loaded.run(inputs), Reference(model.fetch()).run(inputs)) == []


def test_the_decoder_gives_the_same_logits_at_once_as_from_its_cache(tmp_path):
    (tmp_path / "llama.onnx").write_bytes(llama.decoder(layers=2).SerializeToString())
    reference, inputs = Reference(tmp_path / "llama.onnx"), llama.step_inputs((1, 3), 2, past=0)
    whole = reference.run(inputs)
    step = {name: inputs[name][:, 2:] for name in ("input_ids", "position_ids")}
    for name in whole.keys() - {"logits"}:
        step[name.replace("present", "past_key_values")] = whole[name][:, :, :2]
    last = reference.run({**inputs, **step})
    assert mismatches(last, {**whole, "logits": whole["logits"][:, 2:]}) == []


def test_resnet50_has_its_published_count_of_multiply_adds():
    model = NAMED["resnet50"]
    operations = count_operations(model.fetch(), model.inputs(model.shapes[0]))
    assert operations / 2 == pytest.approx(4.09e9, rel=0.005)
