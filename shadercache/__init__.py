"""Run neural networks on the GPU with no first-run freeze."""

import logging
from importlib import import_module
from typing import TYPE_CHECKING

from shadercache.errors import (
    CacheError,
    CacheMissError,
    CompileError,
    DeviceError,
    InputError,
    ModelError,
    ShaderCacheError,
    UnsupportedModelError,
)

__all__ = [
    "Cache",
    "CacheError",
    "CacheMissError",
    "CompileError",
    "CompileReport",
    "Device",
    "DeviceArray",
    "DeviceError",
    "Explanation",
    "InputError",
    "Kernel",
    "KernelProfile",
    "LoadedKernel",
    "Model",
    "ModelError",
    "Outputs",
    "Profile",
    "Progress",
    "ShaderCacheError",
    "UnsupportedModelError",
    "Verification",
    "devices",
    "doctor",
    "load",
    "precompile",
    "verify",
]

# Without a handler, Python would print warnings for an application that has set up no logging.
logging.getLogger(__name__).addHandler(logging.NullHandler())

if TYPE_CHECKING:
    __version__: str

    from shadercache.backends import devices
    from shadercache.compiler import CompileReport
    from shadercache.device import Device
    from shadercache.planner.explaining import Explanation
    from shadercache.runtime.device_array import DeviceArray
    from shadercache.runtime.engine import Outputs
    from shadercache.runtime.kernel import Kernel
    from shadercache.runtime.load_task import Progress
    from shadercache.runtime.loaded_kernel import LoadedKernel
    from shadercache.runtime.loading import load
    from shadercache.runtime.model import Model
    from shadercache.runtime.precompiling import precompile
    from shadercache.runtime.profiling.records import KernelProfile, Profile
    from shadercache.tools.cache import Cache
    from shadercache.tools.doctor import doctor
    from shadercache.tools.verify.verdict import Verification, verify
else:
    # Imported on first use, so that `import shadercache` is instant.
    _HOMES = {
        "Cache": "tools.cache",
        "CompileReport": "compiler",
        "Device": "device",
        "DeviceArray": "runtime.device_array",
        "Explanation": "planner.explaining",
        "Kernel": "runtime.kernel",
        "KernelProfile": "runtime.profiling.records",
        "LoadedKernel": "runtime.loaded_kernel",
        "Model": "runtime.model",
        "Outputs": "runtime.engine",
        "Profile": "runtime.profiling.records",
        "Progress": "runtime.load_task",
        "Verification": "tools.verify.verdict",
        "devices": "backends",
        "doctor": "tools.doctor",
        "load": "runtime.loading",
        "precompile": "runtime.precompiling",
        "verify": "tools.verify.verdict",
    }

    def __getattr__(name):
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__():
        return sorted({*globals(), *__all__})
