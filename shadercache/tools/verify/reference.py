"""The CPU's values for what a model computes on the way, under the names of our own graph."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from shadercache.graph import Array, ModelSource
from shadercache.graph.onnx.external import self_contained
from shadercache.graph.reading import is_tflite, locate
from shadercache.runtime.cpu import open_cpu
from shadercache.runtime.engine import Outputs

if TYPE_CHECKING:
    from onnx import NodeProto

    from shadercache.graph.tflite.builder import Value

Arrays = Mapping[str, Array]

# Where a subgraph's table of fields has these.
_INPUTS_FIELD, _OUTPUTS_FIELD, _OPERATORS_FIELD = 6, 8, 10


class ReferenceValues(Protocol):
    """Computes any of a model's intermediate values on the CPU."""

    @property
    def names(self) -> Set[str]:
        """The values that the model's file has too."""

    def values(self, names: Sequence[str], inputs: Arrays, given: Arrays) -> Arrays:
        """Compute these values, taking those that are `given` as they are."""


def reference_values(model: ModelSource) -> ReferenceValues:
    source, _ = locate(model)
    if is_tflite(source):
        return _TfLite(source.read_bytes() if isinstance(source, Path) else source)
    return _Onnx(source)


def run_on_cpu(model: ModelSource, inputs: Arrays) -> Outputs:
    with closing(open_cpu(model)) as engine:
        return engine.run(inputs)


class _Onnx:
    def __init__(self, source: Path | bytes) -> None:
        import onnx

        self._model = (
            self_contained(source)
            if isinstance(source, Path)
            else onnx.load_model_from_string(source)
        )
        self._nodes = [(node, {*node.output} - {""}) for node in self._model.graph.node]
        self.names = {name for _, made in self._nodes for name in made}

    def values(self, names: Sequence[str], inputs: Arrays, given: Arrays) -> Arrays:
        from onnx import ModelProto, helper

        needed, nodes = set(names), []
        for node, made in reversed(self._nodes):
            if (made & needed).difference(given):
                nodes.append(node)
                needed.update(_read_by(node))
        needed.difference_update(*(node.output for node in nodes))
        feed = {name: x for name, x in {**inputs, **given}.items() if name in needed}
        model, whole = self._model, self._model.graph
        part = ModelProto(
            ir_version=model.ir_version, opset_import=model.opset_import, functions=model.functions
        )
        graph = part.graph
        graph.name = whole.name
        graph.node.extend(reversed(nodes))
        graph.initializer.extend(x for x in whole.initializer if x.name in needed)
        graph.sparse_initializer.extend(whole.sparse_initializer)
        graph.input.extend(x for x in whole.input if x.name in needed)
        graph.input.extend(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feed.items()
            if name in given
        )
        graph.output.extend(map(helper.make_empty_tensor_value_info, names))
        return run_on_cpu(part, feed)


def _read_by(node: NodeProto) -> Iterator[str]:
    """Yield the names that a node reads, with those that its branches or its body read."""
    yield from node.input
    for attribute in node.attribute:
        yield from (output.name for output in attribute.g.output)
        for inner in attribute.g.node:
            yield from _read_by(inner)


class _TfLite:
    def __init__(self, content: bytes) -> None:
        from shadercache.graph.tflite.file import File
        from shadercache.graph.tflite.reader import computed_values

        self._content, file = content, File(content)
        self._inputs = [*dict.fromkeys(tensor.index for tensor in file.inputs)]
        self._operators = [*file.operators()]
        self._computed = computed_values(content)
        self._values = {value.name: value for value in reversed(self._computed)}
        self.names = self._values.keys()

    def values(self, names: Sequence[str], inputs: Arrays, given: Arrays) -> Arrays:
        wanted = [self._values[name] for name in names]
        known = {
            x.tensor.index: _stored(x, given[x.name]) for x in self._computed if x.name in given
        }
        outputs = [value.tensor.index for value in wanted]
        needed, kept = set(outputs), []
        for position, operator in reversed([*enumerate(self._operators)]):
            if any(y.index in needed and y.index not in known for y in operator.outputs):
                kept.append(position)
                needed.update(x.index for x in operator.inputs if x)
        feed = dict(zip(self._inputs, inputs.values(), strict=True))
        feed |= {index: x for index, x in known.items() if index in needed}
        with closing(open_cpu(self._part([*feed], kept[::-1], outputs))) as engine:
            taken = (info.name for info in engine.inputs)
            stored = engine.run(dict(zip(taken, feed.values(), strict=True)))
        return {x.name: _real(x, y) for x, y in zip(wanted, stored.values(), strict=True)}

    def _part(self, inputs: list[int], operators: list[int], outputs: list[int]) -> bytes:
        """Return the file with only these inputs, operators and outputs.

        A flatbuffer's offsets point forwards, so a list of numbers can go at its end. The list of
        operators holds offsets itself, so it shrinks where it is.
        """
        import tflite

        subgraph = tflite.Model.GetRootAs(self._content).Subgraphs(0)._tab
        content = bytearray(self._content) + bytes(-len(self._content) % 4)
        for slot, indices in ((_INPUTS_FIELD, inputs), (_OUTPUTS_FIELD, outputs)):
            field = subgraph.Pos + subgraph.Offset(slot)
            struct.pack_into("<I", content, field, len(content) - field)
            content += struct.pack(f"<I{len(indices)}i", len(indices), *indices)
        start = subgraph.Vector(subgraph.Offset(_OPERATORS_FIELD))
        offsets = [
            subgraph.Indirect(start + 4 * old) - (start + 4 * new)
            for new, old in enumerate(operators)
        ]
        struct.pack_into(f"<{1 + len(offsets)}I", content, start - 4, len(offsets), *offsets)
        return bytes(content)


def _real(value: Value, stored: Array) -> Array:
    if quantisation := value.tensor.quantisation:
        stored = (stored.astype("f") - quantisation.zero_point.item()) * quantisation.scale.item()
    return stored.transpose(value.order) if value.order else stored


def _stored(value: Value, real: Array) -> Array:
    if quantisation := value.tensor.quantisation:
        codes = np.rint(real / quantisation.scale.item()) + quantisation.zero_point.item()
        limits = np.iinfo(value.tensor.dtype)
        real = codes.clip(limits.min, limits.max)
    in_order = real.transpose(np.argsort(value.order)) if value.order else real
    return np.asarray(in_order, value.tensor.dtype, order="C")
