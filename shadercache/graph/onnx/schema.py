"""ONNX's protobuf messages and its release, without `import onnx`, which takes about a second."""

import sys
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from shadercache.graph.limits import too_deep

if TYPE_CHECKING:
    from onnx import ModelProto


@cache
def _messages() -> ModuleType:
    if imported := sys.modules.get("onnx.onnx_ml_pb2"):
        return imported
    package = find_spec("onnx")
    assert package
    spec = PathFinder.find_spec("onnx_ml_pb2", package.submodule_search_locations)
    assert spec
    assert spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def element_type_name(code: int) -> str:
    """Return ONNX's name for an element type, such as "int4"."""
    names = {number: name for name, number in _messages().TensorProto.DataType.items()}
    return str(names[code].lower()) if code in names else f"{code} of a later ONNX"


def onnx_release() -> str:
    """Such as "onnx-1.24.0". Importing `importlib.metadata` would slow a warm start."""
    package = find_spec("onnx")
    assert package
    assert package.origin
    site = Path(package.origin).parents[1]
    records = [*site.glob("onnx-*-info"), *site.glob("onnx_weekly-*-info")]
    return " ".join(sorted(record.stem for record in records)) or "unknown"


def parse_model(content: bytes) -> "ModelProto | None":
    """The message, or `None` if `content` is not a whole model."""
    from google.protobuf.message import DecodeError

    try:
        message: ModelProto = _messages().ModelProto.FromString(content)
    except DecodeError as error:
        if "MaxDepth" in str(error):
            raise too_deep() from error
        return None
    # A file cut between two fields still parses. The operator sets come after the graph.
    return message if message.HasField("graph") and message.opset_import else None
