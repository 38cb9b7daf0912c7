"""Stands in for `onnxruntime.capi`, and for those of its modules that applications import."""

import sys
from typing import Any

from shadercache import errors
from shadercache.onnxruntime import exceptions

MODULES = ("_pybind_state", "onnxruntime_pybind11_state", "onnxruntime_inference_collection")
__path__: list[str] = []

InvalidArgument = errors.InputError
NoSuchFile = exceptions.MissingModelError
InvalidProtobuf = InvalidGraph = NoModel = exceptions.InvalidModelError
NotImplemented = errors.UnsupportedModelError
EPFail = EngineError = errors.DeviceError
# ONNX Runtime raises these for a model, an input or a device alike.
Fail = RuntimeException = errors.ShaderCacheError


def __getattr__(name: str) -> Any:
    """The real package takes most of its names from here, so they are the same objects."""
    if name.startswith("quantize_"):  # Native code that `onnxruntime.quantization` calls.
        from shadercache.runtime.cpu.real_onnxruntime import real_onnxruntime

        return getattr(real_onnxruntime().capi._pybind_state, name)
    return sys.modules[__name__] if name in MODULES else getattr(sys.modules[__package__], name)
