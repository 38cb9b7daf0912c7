"""Windows, through Wine. Its Direct3D 12 and its Vulkan both run on lavapipe."""

import re

import onnx
import pytest

from bench.models import MODELS
from tests.platforms.machine import Machine
from tests.platforms.wine import windows_path


def machine_with(windows_python, device, tmp_path):
    python, variables = windows_python
    choice = {"SHADERCACHE_BACKEND": "wgpu", "SHADERCACHE_DEVICE": device}
    # The folder's name is outside Windows' code page, and needs quoting in a URI.
    return Machine(tmp_path / "Zoë 李 #1", variables | choice, python, windows_path)


@pytest.fixture
def direct3d(windows_python, tmp_path):
    """Wine presents lavapipe to Direct3D 12 as a graphics card."""
    return machine_with(windows_python, "hardware", tmp_path)


@pytest.fixture
def vulkan(windows_python, tmp_path):
    """Like a Windows driver, the lavapipe beneath Wine keeps its machine code out of sight."""
    return machine_with(windows_python, "llvmpipe", tmp_path)


def test_a_real_model_is_right_on_direct3d(direct3d):
    selfie = MODELS["selfie"]
    direct3d.set_model(onnx.load(selfie.fetch()), selfie.inputs(selfie.shapes[0]))
    assert re.fullmatch(r"D3D12 \d+(\.\d+){3}", direct3d.start().driver)
    assert direct3d.mismatches() == []


def test_direct3d_compiles_the_whole_catalogue_and_is_never_warm(direct3d):
    """wgpu runs Microsoft's FXC, which refuses some shaders that others take, at every start."""
    report = direct3d.command("precompile", "--all", "--workers=2")
    assert report["compiled"] == len(report["programs"]) > 20
    (verdict,) = direct3d.command("check", "model.onnx", status=1)
    assert all("the driver keeps no" in program["reason"] for program in verdict["programs"])
    assert direct3d.leftovers() == []


def test_workers_make_a_start_warm_and_the_commands_leave_nothing_behind(vulkan):
    def command(*arguments):
        result = vulkan.command(*arguments)
        assert vulkan.leftovers() == []
        return result

    programs = command("precompile", "model.onnx", "--workers=2")["programs"]
    assert programs
    assert all(each["status"] == "compiled" and each["worker"] for each in programs)
    assert command("check", "model.onnx")[0]["status"] == "primed"
    warm = vulkan.start()
    assert (warm.programs, warm.compiled) == (len(programs), 0)
    assert vulkan.mismatches() == []

    (model,) = command("ls")
    assert (model["name"], model["cached"]) == ("model.onnx", len(programs))
    assert command("stats")["hits"] == len(programs)
    assert command("fsck")["damaged"] == []
    assert command("export", "bundle", "--weights")["weights"] == 1  # primed programs stay here
    assert command("prune", "--max-size=0")["programs"] == len(programs)
    assert command("import", "bundle")["weights"] == 1
    assert command("clear")["size_bytes"] > 0
    assert list((vulkan.folder / "cache").iterdir()) == []
