"""From a TFLite file to a graph."""

import hashlib
import struct
from dataclasses import replace

import numpy as np

from shadercache.errors import ModelError, UnsupportedModelError
from shadercache.graph.budget import Budget
from shadercache.graph.host import MALFORMED
from shadercache.graph.limits import LimitError, memory_as_limit
from shadercache.graph.model import Graph, Node, Origin, TensorInfo
from shadercache.graph.tflite.builder import Builder, Value
from shadercache.graph.tflite.file import File
from shadercache.graph.tflite.metadata import read_metadata
from shadercache.graph.tflite.names import distinct_names
from shadercache.graph.tflite.subgraph import SubgraphReader


@memory_as_limit()
def read_tflite(content: memoryview, name: str) -> Graph:
    problem = f"{name!r} is not a readable TFLite model"
    try:
        with np.errstate(all="ignore"):
            graph = _Reader(File(content)).graph(name, hashlib.sha256(content).hexdigest())
            return replace(graph, metadata=read_metadata(content))
    except LimitError:
        raise
    except struct.error as error:
        raise ModelError(
            f"{problem}: it is truncated or damaged ({len(content):,} bytes)"
        ) from error
    except MALFORMED as error:
        raise ModelError(f"{problem}: {error}") from error


def computed_values(content: bytes) -> list[Value]:
    """Where the graph of a readable file has each tensor that an operator computes."""
    reader = _Reader(File(content))
    with np.errstate(all="ignore"):
        reader.graph("", "")
    return reader.main.computed


class _Reader:
    def __init__(self, file: File) -> None:
        self._file = file
        ends = (*file.inputs, *file.outputs)
        names = distinct_names((tensor.index, tensor.name) for tensor in ends)
        self._names = {tensor: names[tensor.index] for tensor in ends}
        self._g = Builder(self._names.values())
        self.main = SubgraphReader(file, self._g, Budget(file.nbytes))

    def graph(self, name: str, digest: str) -> Graph:
        g, names = self._g, self._names
        inputs, outputs = dict.fromkeys(self._file.inputs), dict.fromkeys(self._file.outputs)
        if not outputs:
            raise ValueError("it has no outputs")
        for tensor in inputs:
            g.origin = Origin("input", names[tensor])
            self.main.define(Value(g.from_stored(names[tensor], tensor), tensor))
        self.main.read()
        self._check_input_types()
        for tensor in (tensor for tensor in outputs if tensor not in inputs):
            g.origin = Origin("output", names[tensor])
            if tensor.obstacle and tensor not in self.main.values:
                stored = g(f"tflite.output with {tensor.obstacle}")
            else:
                value = self.main.value(tensor)
                stored = g.name_of(replace(value, name=g.to_stored(value.name, tensor)))
            g.nodes.append(Node("Identity", (stored,), (names[tensor],), origins=(g.origin,)))
        return Graph(
            name,
            digest,
            tuple(TensorInfo(names[each], each.dtype, each.shape) for each in inputs),
            tuple(TensorInfo(names[each], each.dtype, each.shape or None) for each in outputs),
            tuple(g.nodes),
            g.constants,
            file_bytes=self._file.nbytes,
        )

    def _check_input_types(self) -> None:
        """Refuse an input of an unknown type, unless an operator that reads it is refused."""
        read = {name for node in self._g.nodes for name in node.inputs}
        for tensor in self._file.inputs:
            name = self._names[tensor]
            if tensor.dtype.kind == "S" and (name not in read or tensor in self._file.outputs):
                raise UnsupportedModelError(
                    f"the input {name!r} has {tensor.obstacle}, which is not supported"
                )
