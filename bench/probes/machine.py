"""What a process on the chosen driver finds."""

from importlib.metadata import distributions

import shadercache

_PACKAGES = (
    "shadercache",
    "wgpu",
    "moderngl",
    "numpy",
    "onnxruntime",
    "onnxruntime-ep-webgpu",
    "ncnn",
)


def devices() -> dict[str, str]:
    """Each backend's best device. The default backend comes first."""
    best: dict[str, str] = {}
    for device in shadercache.devices():
        best.setdefault(device.backend, f"{device.name}, {device.driver}")
    return best


def versions() -> dict[str, str]:
    return {name: found.version for name in _PACKAGES for found in distributions(name=name)}
