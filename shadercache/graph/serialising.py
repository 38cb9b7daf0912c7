"""A graph as bytes: a header, a description in JSON, then the arrays, aligned for mapping.

In the description, all that JSON has no word for is an object of one kind and its parts.
"""

import json
import math
import struct
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any

import numpy as np

from shadercache.graph.activations import Activation, Link
from shadercache.graph.model import Array, Graph, Metadata, Node, Origin, TensorInfo
from shadercache.graph.quantised import Encoding
from shadercache.uniforms.strides import round_up

FORMAT = 2

_HEADER = struct.Struct("<8sII")  # the signature, the format, the length of the description
_SIGNATURE = b"SCGRAPH\0"
_ALIGNMENT = 64
# Smaller arrays are copied, so that a shape or an axis does not keep a whole file mapped.
_SMALLEST_VIEW = 16 << 10
_RECORDS: dict[str, Callable[..., object]] = {
    record.__name__: record
    for record in (Activation, Encoding, Graph, Link, Metadata, Node, Origin, TensorInfo)
}


def serialise(graph: Graph) -> Iterator[memoryview]:
    """The pieces of the whole, in order. A contiguous array is not copied."""
    describer = _Describer()
    description = json.dumps(describer.describe(graph), separators=(",", ":")).encode()
    head = _HEADER.pack(_SIGNATURE, FORMAT, len(description)) + description
    yield memoryview(head.ljust(_aligned(len(head))))
    for array in describer.arrays:
        yield np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        yield memoryview(bytes(_aligned(array.nbytes) - array.nbytes))


def deserialise(content: memoryview) -> Graph | None:
    """The graph, whose large arrays are views of `content`, or None for another format.

    Damage is for the caller's checksum to find.
    """
    signature, version, length = _HEADER.unpack_from(content)
    if (signature, version) != (_SIGNATURE, FORMAT):
        return None
    end = _HEADER.size + length
    build = partial(_build, content[_aligned(end) :])
    graph: Graph = json.loads(bytes(content[_HEADER.size : end]), object_pairs_hook=build)
    return graph


class _Describer:
    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._offsets: dict[int, int] = {}
        self._end = 0

    def describe(self, value: Any) -> Any:
        kind: Any = type(value)
        if value is None or kind in (bool, int, float, str):
            return value
        if kind is tuple:
            return {"tuple": list(map(self.describe, value))}
        if kind in _RECORDS.values():
            parts = [getattr(value, f.name) for f in fields(kind)] if is_dataclass(value) else value
            return {kind.__name__: list(map(self.describe, parts))}
        match value:
            case Mapping():
                return {"mapping": [self.describe(x) for pair in value.items() for x in pair]}
            case np.ndarray():
                return {"array": [value.dtype.str, self._place(value), *value.shape]}
            case np.generic():
                return {"scalar": [value.dtype.str, value.item()]}
            case np.dtype():
                return {"dtype": [value.str]}
            case bytes():  # protobuf's answer to a name that is not UTF-8
                return {"bytes": [value.hex()]}
        raise TypeError(f"a graph is plain data, and cannot hold a {kind.__name__}")

    def _place(self, array: Array) -> int:
        if id(array) not in self._offsets:
            self._offsets[id(array)] = self._end
            self.arrays.append(array)
            self._end += _aligned(array.nbytes)
        return self._offsets[id(array)]


def _build(arrays: memoryview, description: list[tuple[str, list[Any]]]) -> Any:
    ((kind, parts),) = description
    match kind:
        case "tuple":
            return tuple(parts)
        case "mapping":
            return dict(zip(parts[::2], parts[1::2], strict=True))
        case "array":
            dtype, offset, *shape = parts
            array = np.frombuffer(arrays, dtype, math.prod(shape), offset).reshape(shape)
            return array.copy() if array.nbytes < _SMALLEST_VIEW else array
        case "scalar":
            return np.dtype(parts[0]).type(parts[1])
        case "dtype":
            return np.dtype(parts[0])
        case "bytes":
            return bytes.fromhex(parts[0])
    return _RECORDS[kind](*parts)


def _aligned(nbytes: int) -> int:
    return round_up(nbytes, _ALIGNMENT)
