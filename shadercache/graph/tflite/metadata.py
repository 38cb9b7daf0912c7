"""What a TFLite file says about itself."""

import struct
from contextlib import suppress

import tflite

from shadercache.graph.host import MALFORMED
from shadercache.graph.model import Metadata
from shadercache.graph.tflite.tensors import vector

_MOST_ENTRIES = 1024


def read_metadata(content: bytes | memoryview) -> Metadata:
    """Return the file's metadata, or none if that is damaged, since the model runs without it."""
    with suppress(struct.error, *MALFORMED):
        model = tflite.Model.GetRootAs(content)
        return Metadata(
            description=_text(model.Description()),
            graph_name=_text(model.Subgraphs(0).Name()),
            properties=_properties(model, content),
        )
    return Metadata()


def _properties(model: tflite.Model, content: bytes | memoryview) -> dict[str, str | bytes]:
    if model.MetadataLength() > _MOST_ENTRIES:
        raise ValueError("there are too many entries")
    properties, room = {}, len(content)
    for entry in map(model.Metadata, range(model.MetadataLength())):
        if entry.Buffer() >= model.BuffersLength():
            raise IndexError("an entry's buffer is missing")
        name, buffer = _text(entry.Name()), model.Buffers(entry.Buffer())
        start = buffer.Offset()  # Above 1, the data follows the flatbuffer.
        stored = content[start : start + buffer.Size()] if start > 1 else vector(buffer, "Data")
        if (room := room - len(name) - len(stored)) < 0:
            raise ValueError("the entries overlap")
        properties[name] = _text_or_bytes(bytes(stored))
    return properties


def _text(stored: bytes | None) -> str:
    return (stored or b"").decode(errors="replace")


def _text_or_bytes(stored: bytes) -> str | bytes:
    """The converter pads text with zeros. A flatbuffer has zeros within it."""
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := stored.rstrip(b"\0").decode()):
            return text
    return stored
