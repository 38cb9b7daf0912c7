"""What can be told about this machine's GPUs without starting a driver."""

import os
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from shadercache.backends.identity import CODE_GENERATION_VARIABLES

_GPU_NODES = ("dri/*", "nvidia*", "dxg", "kgsl*", "mali*", "galcore")
# Installing or removing a driver touches at least one of these.
_DRIVER_LISTS = ("/etc/ld.so.cache", "/etc/vulkan/icd.d", "/usr/share/vulkan/icd.d")
_DRIVER_VARIABLES = ("VK_", "WGPU_", "MESA_", "DRI_", "__NV_", "LD_", "XDG_DATA_", "XDG_CONFIG_")
_OPENGL_VARIABLES = ("__EGL_", "__GL", "EGL_", "GALLIUM_", "LIBGL_")


def may_have_gpu() -> bool:
    """On Linux, a GPU can be reached only through a device node."""
    return sys.platform != "linux" or bool(_gpu_nodes())


def closed_gpu_nodes() -> list[Path]:
    return [node for node in _gpu_nodes() if not os.access(node, os.R_OK | os.W_OK)]


def identity_setup() -> list[str]:
    """While this stays the same, so do the devices' identities. Empty where it cannot tell."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    except OSError:
        return []
    variables = (*_DRIVER_VARIABLES, *_OPENGL_VARIABLES, *CODE_GENERATION_VARIABLES)
    bindings = [spec.origin for name in ("moderngl", "wgpu") if (spec := find_spec(name))]
    # A driver outside the system's folders is found through a path in one of the variables.
    values = os.pathsep.join(v for k, v in os.environ.items() if k.startswith(variables))
    paths = filter(None, [*_DRIVER_LISTS, *bindings, *values.split(os.pathsep)])
    nodes = _gpu_nodes()
    facts = [boot, *(f"{node} {os.access(node, os.R_OK | os.W_OK)}" for node in nodes)]
    facts += [f"{k}={v}" for k, v in os.environ.items() if k.startswith(variables)]
    for path in (*nodes, *map(Path, paths)):
        with suppress(OSError):
            facts.append(f"{path} {path.stat().st_ctime_ns}")
    return sorted(facts)


def _gpu_nodes() -> list[Path]:
    return [node for pattern in _GPU_NODES for node in Path("/dev").glob(pattern)]
