"""From a path, bytes or a protobuf message to a graph."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from shadercache.errors import ModelError
from shadercache.graph.model import Graph
from shadercache.graph.onnx_reader import read_onnx
from shadercache.graph.onnx_schema import parse_model
from shadercache.graph.onnx_wire import lift_weights

if TYPE_CHECKING:
    from onnx import ModelProto

ModelSource: TypeAlias = "str | os.PathLike[str] | bytes | ModelProto"

_PROTOBUF_LIMIT = 2**31
_TFLITE_MARK, _MARK = b"TFL3", slice(4, 8)
_EXPORT = "export it to ONNX or TFLite first"
_LOOKALIKES = {
    b"version https://git-lfs": "a Git LFS pointer; fetch the real file with `git lfs pull`",
    b"<": "an HTML page; the download gave a web page instead of the file",
    b"LITERTLM": "a LiteRT-LM bundle, which holds several models and a tokeniser",
    b"PK\x03\x04": f"a PyTorch checkpoint or another zip archive; {_EXPORT}",
    b"\x80": f"a PyTorch checkpoint or another pickle; {_EXPORT}",
    b"\x89HDF": f"a Keras or other HDF5 file; {_EXPORT}",
    b"GGUF": f"a GGUF file; {_EXPORT}",
    b"\x1f\x8b": "a gzip archive; unpack it first",
    b"{": "JSON text",
}


def read_model(model: ModelSource) -> Graph:
    source, name = locate(model)
    if isinstance(source, Path):
        return _read(_file_bytes(source), name, source)
    return _read(source, name, None)


def locate(model: ModelSource) -> tuple[Path | bytes, str]:
    """The model's file or content, and what to call it."""
    if isinstance(model, str | os.PathLike):
        return Path(model), Path(model).name
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model), "<bytes>"
    if type(model).__name__ == "ModelProto":
        return model.SerializeToString(), model.graph.name or "<model>"
    raise ModelError(f"a model is a path, bytes or an onnx.ModelProto, not {type(model).__name__}")


def is_tflite(source: Path | bytes) -> bool:
    start = _file_bytes(source, _MARK.stop) if isinstance(source, Path) else source
    return start[_MARK] == _TFLITE_MARK


def _file_bytes(path: Path, count: int = -1) -> bytes:
    try:
        if count < 0 and path.stat().st_size >= _PROTOBUF_LIMIT and not is_tflite(path):
            raise ModelError(
                f"{str(path)!r} is not a TFLite model, "
                "and not an ONNX model: those are smaller than 2 GiB"
            )
        with path.open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise ModelError(f"cannot read the model {str(path)!r}: {error.strerror}") from error


def _read(content: bytes, name: str, path: Path | None) -> Graph:
    if is_tflite(content):
        from shadercache.graph.tflite import read_tflite

        return read_tflite(content, name)
    rest, weights = lift_weights(content)
    message = parse_model(rest)
    if message is None:
        raise ModelError(f"{name!r} is not a readable ONNX or TFLite model: {_describe(content)}")
    return read_onnx(message, weights, content, name, path)


def _describe(content: bytes) -> str:
    if not content:
        return "it is empty"
    if content[_MARK] == b"ORTM":
        return "it looks like ONNX Runtime's own .ort format; load the .onnx file that it came from"
    if content[8:10] == b'{"':
        return f"it looks like safetensors weights, which hold no graph; {_EXPORT}"
    if content[0] == 0x08:  # ONNX's first field, the format version
        return f"it starts like ONNX, but is truncated or damaged ({len(content):,} bytes)"
    # MediaPipe puts two bytes before the archive, and a zip ends with its list of names.
    if b"PK\x03\x04" in content[:8] and b".tflite" in content[-4096:]:
        return "it looks like a MediaPipe task or another zip of .tflite files; unpack it first"
    start = content[:256].removeprefix(b"\xef\xbb\xbf").lstrip()
    for signature, description in _LOOKALIKES.items():
        if start.startswith(signature):
            return f"it looks like {description}"
    return f"it starts with {content[:16]!r}"
