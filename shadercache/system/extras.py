"""Imports the optional dependencies."""

from importlib import import_module
from typing import Any

from shadercache.errors import DeviceError

_PACKAGES = {"cpu": "onnxruntime ai-edge-litert", "remote": "obstore"}


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise missing_extra(error.name or module, extra) from error


def missing_extra(module: str, extra: str) -> DeviceError:
    return DeviceError(
        f"this needs {module}, which comes with shadercache's extra {extra!r}; "
        f"run `pip install {_PACKAGES[extra]}`"
    )
