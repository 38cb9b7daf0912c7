"""From a path, bytes or a protobuf message to a graph. A reader is imported only when it reads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from shadercache.errors import ModelError
from shadercache.graph.limits import memory_as_limit
from shadercache.graph.model import Graph

if TYPE_CHECKING:
    from onnx import ModelProto

ModelSource: TypeAlias = "str | os.PathLike[str] | bytes | ModelProto"

_PROTOBUF_LIMIT = 2**31
# From this size numpy asks for huge pages, into which a file is read three times as fast.
_LARGE = 2**22
_TFLITE_MARK, _MARK = b"TFL3", slice(4, 8)


def read_model(model: ModelSource) -> Graph:
    source, name = locate(model)
    content = _whole_file(source) if isinstance(source, Path) else memoryview(source)
    if content[_MARK] == _TFLITE_MARK:
        from shadercache.graph.tflite.reader import read_tflite

        return read_tflite(content, name)
    from shadercache.graph.onnx.reader import read_onnx

    return read_onnx(content, name, source if isinstance(source, Path) else None)


def locate(model: ModelSource) -> tuple[Path | bytes, str]:
    """The model's file or content, and what to call it."""
    if isinstance(model, str | os.PathLike):
        return Path(model), Path(model).name
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model), "<bytes>"
    if type(model).__name__ == "ModelProto":
        return model.SerializeToString(), model.graph.name or "<model>"
    if type(model).__name__ == "Kernel":
        raise ModelError("this is a kernel and not a model; call its own `load` method")
    raise ModelError(f"a model is a path, bytes or an onnx.ModelProto, not {type(model).__name__}")


def is_tflite(source: Path | bytes) -> bool:
    if isinstance(source, Path):
        with _reading(source), source.open("rb") as file:
            source = file.read(_MARK.stop)
    return source[_MARK] == _TFLITE_MARK


def external_files(path: Path) -> set[Path]:
    """Return the files that a model names for its weights, whether or not it is supported."""
    if not path.is_file() or is_tflite(path):
        return set()
    from shadercache.graph.onnx.external import external_tensors
    from shadercache.graph.onnx.schema import parse_model

    message = parse_model(bytes(_whole_file(path)))
    return {path.parent / name for _, name in external_tensors(message)} if message else set()


def _whole_file(path: Path) -> memoryview:
    """A copy, because a mapped file could change between being hashed and being used."""
    with _reading(path), memory_as_limit():
        size = path.stat().st_size
        if size >= _PROTOBUF_LIMIT and not is_tflite(path):
            raise ModelError(
                f"{str(path)!r} is not a TFLite model, "
                "and not an ONNX model: those are smaller than 2 GiB"
            )
        if size < _LARGE:
            return memoryview(path.read_bytes())
        return np.fromfile(path, np.uint8).data.toreadonly()


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ModelError(f"cannot read the model {str(path)!r}: {error.strerror}") from error
