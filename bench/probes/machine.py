"""What a process on the chosen driver finds."""

from importlib import import_module
from importlib.metadata import distributions
from importlib.util import find_spec

import shadercache
from bench.probes.runtimes import PYTORCH, WEBGPU

_PACKAGES = (
    "shadercache",
    "wgpu",
    "moderngl",
    "numpy",
    "onnxruntime",
    "onnxruntime-ep-webgpu",
    "ncnn",
    "torch",
)


def devices() -> list[tuple[str, str, bool]]:
    """Return each one's backend and name, and whether it is software. The best comes first."""
    return [(d.backend, f"{d.name}, {d.driver}", d.software) for d in shadercache.devices()]


def gpu_peers() -> list[str]:
    has_cuda = find_spec("torch") and import_module("torch").cuda.is_available()
    found = {WEBGPU: find_spec("onnxruntime_ep_webgpu"), PYTORCH: has_cuda}
    return [peer for peer in found if found[peer]]


def versions() -> dict[str, str]:
    return {name: found.version for name in _PACKAGES for found in distributions(name=name)}
