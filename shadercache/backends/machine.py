"""What can be told about this machine's GPUs without starting a driver."""

import os
import sys
from contextlib import suppress
from pathlib import Path

_GPU_NODES = ("dri/*", "nvidia*", "dxg", "kgsl*", "mali*", "galcore")
# Installing or removing a driver touches at least one of these.
_DRIVER_LISTS = ("/etc/ld.so.cache", "/etc/vulkan/icd.d", "/usr/share/vulkan/icd.d")
_DRIVER_VARIABLES = ("VK_", "WGPU_", "MESA_", "DRI_", "__NV_", "LD_", "XDG_DATA_", "XDG_CONFIG_")


def may_have_gpu() -> bool:
    """On Linux, a GPU can be reached only through a device node."""
    return sys.platform != "linux" or bool(_gpu_nodes())


def driver_setup() -> list[str]:
    """While this stays the same, so do the GPUs that Vulkan finds. Empty where it cannot tell."""
    nodes = _gpu_nodes() if sys.platform == "linux" else []
    if not nodes:
        return []
    facts = [f"{node} {os.access(node, os.R_OK | os.W_OK)}" for node in nodes]
    facts += [f"{k}={v}" for k, v in os.environ.items() if k.startswith(_DRIVER_VARIABLES)]
    for path in (*nodes, *map(Path, _DRIVER_LISTS)):
        with suppress(OSError):  # a node is made anew at each boot
            facts.append(f"{path} {path.stat().st_ctime_ns}")
    return sorted(facts)


def _gpu_nodes() -> list[Path]:
    return [node for pattern in _GPU_NODES for node in Path("/dev").glob(pattern)]
