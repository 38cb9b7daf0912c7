"""ONNX Runtime's Python interface, on shadercache: `import shadercache.onnxruntime as ort`."""

import sys
from typing import NoReturn

from shadercache.onnxruntime import capi, session, stand_ins
from shadercache.onnxruntime.descriptions import ModelMetadata, NodeArg
from shadercache.onnxruntime.options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from shadercache.onnxruntime.session import InferenceSession
from shadercache.onnxruntime.values import IOBinding, OrtValue

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]

# The release whose interface this follows. Applications compare it with the one that they need.
__version__ = "1.32.0"


def install() -> None:
    """From now on, `import onnxruntime` gives this module. Earlier imports keep what they got."""
    from shadercache.runtime.cpu.real_onnxruntime import keep_if_imported

    keep_if_imported()
    sys.modules["onnxruntime"], sys.modules["onnxruntime.capi"] = sys.modules[__name__], capi
    sys.modules.update({f"onnxruntime.capi.{name}": capi for name in capi.MODULES})


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(stand_ins.absence(name))


def get_available_providers() -> list[str]:
    """Applications insist on finding the CPU's here. Asking for it changes nothing."""
    return [session.PROVIDER, session.CPU_PROVIDER]


def get_device() -> str:
    return "GPU"


def get_version_string() -> str:
    return __version__


get_all_providers = get_available_providers
disable_telemetry_events = enable_telemetry_events = preload_dlls = stand_ins.ignored
set_default_logger_severity = set_default_logger_verbosity = stand_ins.ignored
set_seed = stand_ins.refused("set_seed", "give each random operator a `seed` attribute instead")
