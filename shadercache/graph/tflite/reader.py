"""From a TFLite file's operators to a graph."""

import hashlib
import math
import struct
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import tflite

from shadercache.errors import ModelError, UnsupportedModelError
from shadercache.graph.budget import Budget
from shadercache.graph.host import MALFORMED
from shadercache.graph.limits import LimitError, check_node_count, memory_as_limit
from shadercache.graph.model import Graph, Node, Origin, TensorInfo
from shadercache.graph.tflite.builder import Builder, Value
from shadercache.graph.tflite.builtins import BUILTINS, CUSTOM, Builtin, Unsupported
from shadercache.graph.tflite.file import File, Operator
from shadercache.graph.tflite.names import distinct_names
from shadercache.graph.tflite.tensors import Tensor, enum_names

_ACTIVATIONS = enum_names(tflite.ActivationFunctionType)
_UNBOUNDED = (-math.inf, math.inf)
_BOUNDS = {"NONE": _UNBOUNDED, "RELU": (0, math.inf), "RELU_N1_TO_1": (-1, 1), "RELU6": (0, 6)}


@memory_as_limit()
def read_tflite(content: memoryview, name: str) -> Graph:
    problem = f"{name!r} is not a readable TFLite model"
    try:
        with np.errstate(all="ignore"):
            return _Reader(File(content)).graph(name, hashlib.sha256(content).hexdigest())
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
    return reader.computed


class _Reader:
    def __init__(self, file: File) -> None:
        self._file = file
        ends = (*file.inputs, *file.outputs)
        names = distinct_names((tensor.index, tensor.name) for tensor in ends)
        self._names = {tensor: names[tensor.index] for tensor in ends}
        self._g = Builder(self._names.values())
        self._values: dict[Tensor, Value] = {}
        self.computed: list[Value] = []

    def graph(self, name: str, digest: str) -> Graph:
        g, names = self._g, self._names
        inputs, outputs = dict.fromkeys(self._file.inputs), dict.fromkeys(self._file.outputs)
        if not outputs:
            raise ValueError("it has no outputs")
        for tensor in inputs:
            g.origin = Origin("input", names[tensor])
            self._define(Value(g.from_stored(names[tensor], tensor), tensor))
        budget = Budget(self._file.nbytes)
        for operator in self._file.operators():
            self._add(operator)
            check_node_count(len(g.nodes))
            budget.check_operations(len(g.nodes), "nodes")
        self._check_input_types()
        for tensor in (tensor for tensor in outputs if tensor not in inputs):
            g.origin = Origin("output", names[tensor])
            if tensor.obstacle and tensor not in self._values:
                stored = g(f"tflite.output with {tensor.obstacle}")
            else:
                value = self._value(tensor)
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

    def _add(self, operator: Operator) -> None:
        names = (tensor.name or f"tensor_{tensor.index}" for tensor in operator.outputs)
        self._g.origin = Origin(operator.name, next(names, ""))
        builtin = (CUSTOM if operator.custom else BUILTINS).get(operator.name)
        try:
            values = self._translate(operator, builtin) if builtin else self._refuse(operator)
        except LimitError:
            raise
        except Unsupported as reason:
            values = self._refuse(operator, f" with {reason}")
        except MALFORMED as error:
            where = f"{operator.name} operator {self._g.origin.name!r}"
            raise ValueError(f"its {where} is malformed: {error}") from error
        for value in values:
            self._define(value)
        self.computed += values

    def _translate(self, operator: Operator, builtin: Builtin) -> list[Value]:
        for tensor in (*operator.inputs, *operator.outputs):
            if tensor and tensor.obstacle:
                raise Unsupported(tensor.obstacle)
        activation = _ACTIVATIONS.get(operator.options.get("fused_activation_function", 0))
        if activation not in _BOUNDS:
            raise Unsupported(f"the fused activation {activation or 'of a later version'}")
        operands = [self._value(tensor) if tensor else None for tensor in operator.inputs]
        results = builtin.apply(self._g, operands, operator)
        return [
            self._bounded(result, *_BOUNDS[activation], builtin, operands) for result in results
        ]

    def _bounded(
        self,
        result: Value,
        low: float,
        high: float,
        builtin: Builtin,
        operands: Sequence[Value | None],
    ) -> Value:
        """Applies the fused activation, and saturates as the result's stored type would.

        Converters drop a ReLU where that saturation does its work.
        """
        quantisation, dtype = result.tensor.quantisation, result.tensor.dtype
        if quantisation and not builtin.keeps_scale(operands, quantisation):
            if quantisation.scale.size > 1:
                raise Unsupported("a result quantised by channel")
            scale, zero_point = quantisation.scale.item(), quantisation.zero_point.item()
            low = max(low, scale * (np.iinfo(dtype).min - zero_point))
            high = min(high, scale * (np.iinfo(dtype).max - zero_point))
        if (low, high) == _UNBOUNDED:
            return result
        if (low, high) == _BOUNDS["RELU"]:
            return Value(self._g("Relu", result.name), result.tensor, result.order)
        bounds = (np.array(bound, result.tensor.computed_as) for bound in (low, high))
        return Value(self._g("Clip", result.name, *bounds), result.tensor, result.order)

    def _refuse(self, operator: Operator, reason: str = "") -> list[Value]:
        """Adds a node that the planner does not know, and so lists with all else that it lacks."""
        name = operator.name if operator.name.isascii() and operator.name.isidentifier() else None
        op = f"tflite.{'custom.' * operator.custom}{name or ascii(operator.name[:80])}{reason}"
        count = max(1, len(operator.outputs))
        results = self._g.several(op, count, *self._known(operator.inputs))
        return list(map(Value, results, operator.outputs))

    def _known(self, tensors: Iterable[Tensor | None]) -> list[str]:
        return [self._values[tensor].name for tensor in tensors if tensor in self._values]

    def _value(self, tensor: Tensor) -> Value:
        if tensor not in self._values:
            data = self._file.data(tensor)
            if data is None and 0 in tensor.shape:
                data = np.zeros([extent or 0 for extent in tensor.shape], tensor.computed_as)
            if data is None:
                raise ValueError(f"the tensor {tensor.name!r} has no data, and nothing computes it")
            self._values[tensor] = Value(self._g.name_of(data), tensor, constant=data)
        return self._values[tensor]

    def _define(self, value: Value) -> None:
        if value.tensor in self._values:
            raise ValueError(f"it defines the tensor {value.tensor.name!r} twice")
        self._values[value.tensor] = value
