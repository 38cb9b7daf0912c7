"""ONNX Runtime's Python interface, on shadercache: `import shadercache.onnxruntime as ort`."""

import sys
from importlib import import_module
from typing import Any

from shadercache.onnxruntime import capi, session, stand_ins
from shadercache.onnxruntime.binding import IOBinding
from shadercache.onnxruntime.descriptions import ModelMetadata, NodeArg
from shadercache.onnxruntime.options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    OrtExecutionProviderDevicePolicy,
    RunOptions,
    SessionOptions,
)
from shadercache.onnxruntime.session import InferenceSession
from shadercache.onnxruntime.values import OrtValue, copy_tensors

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtExecutionProviderDevicePolicy",
    "OrtValue",
    "RunOptions",
    "SessionIOBinding",
    "SessionOptions",
    "copy_tensors",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "has_collective_ops",
    "install",
    "preload_dlls",
    "print_debug_info",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
]

# The release whose interface this follows. Applications compare it with the one that they need.
__version__ = version = "1.32.0"
package_name, cuda_version = "onnxruntime", ""


def install(**options: Any) -> None:
    """From now on, `import onnxruntime` gives this module. Earlier imports keep what they got.

    Args:
        options: Keywords of `shadercache.load`, for every later session that does not give them.
    """
    from shadercache.runtime.cpu.real_onnxruntime import keep_if_imported, real_folders

    session.set_load_defaults(options)
    keep_if_imported()
    sys.modules["onnxruntime"], sys.modules["onnxruntime.capi"] = sys.modules[__name__], capi
    sys.modules.update({f"onnxruntime.capi.{name}": capi for name in capi.MODULES})
    # A submodule that is not here, such as `quantization`, is then found in the real package.
    __path__[1:] = real_folders()


def __getattr__(name: str) -> Any:
    if name in stand_ins.TOOLS and __path__[1:]:
        return import_module(f"onnxruntime.{name}")
    raise AttributeError(stand_ins.absence(name))


def get_available_providers() -> list[str]:
    """Applications insist on finding the CPU's here. Asking for it changes nothing."""
    return [session.PROVIDER, session.CPU_PROVIDER]


def get_device() -> str:
    return "GPU"


def get_version_string() -> str:
    return __version__


def get_build_info() -> str:
    return f"shadercache's stand-in for ONNX Runtime {__version__}"


def print_debug_info() -> None:
    sys.stdout.write(f"{get_build_info()}. `shadercache doctor` describes this machine.\n")


def has_collective_ops() -> bool:
    return False


SessionIOBinding = IOBinding
get_all_providers = get_available_providers
disable_telemetry_events = enable_telemetry_events = preload_dlls = stand_ins.ignored
set_default_logger_severity = set_default_logger_verbosity = stand_ins.ignored
set_global_thread_pool_sizes = stand_ins.ignored
set_seed = stand_ins.refused("set_seed", "give each random operator a `seed` attribute instead")
