"""Measuring another checkout, and what AMD's drivers tell with no GPU."""

import pytest

from bench.baseline import copy_baseline
from bench.harness import ROOT, Harness
from bench.models import llama
from bench.parts.host import NAVI21, registers
from bench.probes.host import time_host


def test_a_harness_on_another_checkout_imports_that_one(tmp_path):
    (tmp_path / "other/shadercache").mkdir(parents=True)
    (tmp_path / "other/shadercache/__init__.py").write_text("print('the other one')")
    harness = Harness(tmp_path, {})
    other = harness.on_checkout(copy_baseline(str(tmp_path / "other"), harness.folder()))
    code = "import shadercache, bench; print(bench.__path__[0])"
    printed = other.on_driver({}).python(harness.folder(), "-c", code)
    assert printed.splitlines() == ["the other one", str(ROOT / "bench")]


def test_a_baseline_that_does_not_exist_is_named(tmp_path):
    with pytest.raises(ValueError, match="'nowhere' is neither a checkout"):
        copy_baseline("nowhere", tmp_path)


def test_a_decoders_tokens_are_timed_and_its_launches_counted(amd, tmp_path):
    harness, model = Harness(tmp_path, amd), tmp_path / "llama.onnx"
    model.write_bytes(llama.decoder(layers=1).SerializeToString())
    inputs = harness.saved(llama.step_inputs((1, 1), layers=1))
    found = harness.call(harness.folder(), time_host, "wgpu", model, inputs)
    assert "new token" in found["figures"]
    assert any(name.startswith("matrix") for name in found["programs"])


@pytest.mark.usefixtures("amd")
def test_no_program_spills_registers_on_navi21(tmp_path):
    (comparison,) = registers(Harness(tmp_path, {}))
    spills = comparison.trials[NAVI21]()
    assert "matrix" in spills
    assert [name for name in spills if spills[name]] == []
