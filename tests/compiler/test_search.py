"""`auto` on a machine that has a GPU node, but no GPU that wgpu can use."""

import sys
from pathlib import Path

import pytest

from shadercache.backends import machine
from shadercache.cache import Store
from shadercache.compiler import Request
from shadercache.compiler.compile_pass import CompilePass
from tests.backends.fresh_process import fresh


def _start(folder, node):
    machine._gpu_nodes = lambda: [Path(node)]
    request = Request("auto", None, workers=0, progress=False)
    with Store(Path(folder)) as store, CompilePass(store, request, here=True) as compiler:
        return compiler.device.backend, "shadercache.backends.wgpu.backend" in sys.modules


@pytest.mark.slow
def test_auto_looks_through_wgpu_only_until_the_drivers_change(tmp_path):
    node = tmp_path / "card0"
    node.touch()
    no_vulkan = dict.fromkeys(("VK_DRIVER_FILES", "VK_ICD_FILENAMES"), str(tmp_path / "none.json"))
    assert fresh(_start, tmp_path, node, **no_vulkan) == ["moderngl", True]
    assert fresh(_start, tmp_path, node, **no_vulkan) == ["moderngl", False]
    assert fresh(_start, tmp_path, node, **no_vulkan, VK_LOADER_DEBUG="") == ["moderngl", True]
