"""The CPU's values for what a model computes on the way, under the names of our own graph."""

import struct
from collections.abc import Mapping, Sequence, Set
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import Protocol

from shadercache.graph import Array, ModelSource
from shadercache.graph.reading import is_tflite, locate
from shadercache.runtime.cpu import open_cpu
from shadercache.runtime.engine import Outputs

# Where a subgraph's table of fields has its outputs.
_OUTPUTS_FIELD = 8


class Witness(Protocol):
    @property
    def names(self) -> Set[str]:
        """The values that the model's file has too."""

    def values(self, names: Sequence[str], inputs: Mapping[str, Array]) -> Mapping[str, Array]: ...


def witness_for(model: ModelSource) -> Witness:
    source, _ = locate(model)
    if is_tflite(source):
        return _TfLite(source.read_bytes() if isinstance(source, Path) else source)
    return _Onnx(source)


def run_on_cpu(model: ModelSource, inputs: Mapping[str, Array]) -> Outputs:
    with closing(open_cpu(model)) as engine:
        return engine.run(inputs)


class _Onnx:
    def __init__(self, source: Path | bytes) -> None:
        import onnx

        self._model = onnx.load(source if isinstance(source, Path) else BytesIO(source), "protobuf")
        self.names = {name for node in self._model.graph.node for name in node.output if name}

    def values(self, names: Sequence[str], inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        outputs = self._model.graph.output
        del outputs[:]
        for name in names:
            outputs.add(name=name)
        return run_on_cpu(self._model, inputs)


class _TfLite:
    def __init__(self, content: bytes) -> None:
        from shadercache.graph.tflite.reader import computed_values

        self._content = content
        self._values = {value.name: value for value in reversed(computed_values(content))}
        self.names = self._values.keys()

    def values(self, names: Sequence[str], inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        wanted = [self._values[name] for name in names]
        stored = run_on_cpu(self._with_outputs([x.tensor.index for x in wanted]), inputs)
        results = {}
        for value, y in zip(wanted, stored.values(), strict=True):
            if quantisation := value.tensor.quantisation:
                y = (y.astype("f") - quantisation.zero_point.item()) * quantisation.scale.item()
            results[value.name] = y.transpose(value.order) if value.order else y
        return results

    def _with_outputs(self, indices: Sequence[int]) -> bytes:
        """A flatbuffer's offsets point forwards, so a new list can go at its end."""
        import tflite

        subgraph = tflite.Model.GetRootAs(self._content).Subgraphs(0)._tab
        field = subgraph.Pos + subgraph.Offset(_OUTPUTS_FIELD)
        content = bytearray(self._content) + bytes(-len(self._content) % 4)
        struct.pack_into("<I", content, field, len(content) - field)
        return bytes(content + struct.pack(f"<I{len(indices)}i", len(indices), *indices))
