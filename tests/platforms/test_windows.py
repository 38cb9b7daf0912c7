"""Windows, through Wine. Its Direct3D 12 and its Vulkan both run on lavapipe."""

import re

import onnx
import pytest

from bench.models import MODELS
from tests.platforms.machine import Machine
from tests.platforms.wine import windows_path

# Wine presents lavapipe to Direct3D 12 as a graphics card.
DIRECT3D, VULKAN = "hardware", "llvmpipe"


@pytest.fixture
def windows(windows_python, tmp_path):
    """Makes a machine for a device, in a folder whose name is outside Windows' code page."""
    python, variables = windows_python

    def machine_with(device):
        choice = {"SHADERCACHE_BACKEND": "wgpu", "SHADERCACHE_DEVICE": device}
        return Machine(tmp_path / "Zoë 李 #1", variables | choice, python, windows_path)

    return machine_with


def test_a_real_model_is_right_on_direct3d(windows):
    machine, selfie = windows(DIRECT3D), MODELS["selfie"]
    machine.set_model(onnx.load(selfie.fetch()), selfie.inputs(selfie.shapes[0]))
    assert re.fullmatch(r"D3D12 \d+(\.\d+){3}", machine.start().driver)
    assert machine.mismatches() == []
    assert machine.leftovers() == []
