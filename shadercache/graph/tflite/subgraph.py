"""From the operators of one subgraph to nodes. A subgraph that it calls is written out in place."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from shadercache.graph.budget import Budget
from shadercache.graph.host import MALFORMED
from shadercache.graph.limits import DEEPEST_NESTING, LimitError, too_deep
from shadercache.graph.model import Origin
from shadercache.graph.tflite.builder import Builder, Value
from shadercache.graph.tflite.builtins import BUILTINS, CUSTOM, Builtin, Unsupported
from shadercache.graph.tflite.builtins.registry import activation_name
from shadercache.graph.tflite.calls import CALLING
from shadercache.graph.tflite.file import File, Operator
from shadercache.graph.tflite.tensors import VARIABLE, Tensor

_UNBOUNDED = (-math.inf, math.inf)
_BOUNDS = {"NONE": _UNBOUNDED, "RELU": (0, math.inf), "RELU_N1_TO_1": (-1, 1), "RELU6": (0, 6)}


class SubgraphReader:
    def __init__(self, file: File, g: Builder, budget: Budget, depth: int = 0) -> None:
        self._file, self._g, self._budget, self._depth = file, g, budget, depth
        self._states: set[Tensor] = set()
        self.values: dict[Tensor, Value] = {}
        self.computed: list[Value] = []

    def read(self) -> None:
        """Add the nodes. The inputs must have been defined."""
        for operator in self._file.operators():
            self._add(operator)
            self._budget.check_nodes(len(self._g.nodes))

    def _call(self, subgraph: File, operands: Sequence[Value]) -> list[Value]:
        if self._depth >= DEEPEST_NESTING:
            raise too_deep()
        inner = SubgraphReader(subgraph, self._g, self._budget, self._depth + 1)
        with self._g.subgraph():
            for value, tensor in zip(operands, subgraph.inputs, strict=True):
                inner.define(replace(value, tensor=tensor))
            inner.read()
        return list(map(inner.value, subgraph.outputs))

    def _add(self, operator: Operator) -> None:
        names = (tensor.name or f"tensor_{tensor.index}" for tensor in operator.outputs)
        self._g.origin = Origin(operator.name, next(names, ""))
        try:
            if builtin := (CUSTOM if operator.custom else BUILTINS).get(operator.name):
                values = self._translate(operator, builtin)
            elif operator.name in CALLING and not operator.custom:
                operands = [x for x in self._operands(operator) if x]
                values = CALLING[operator.name](self._g, operator, operands, self._file, self._call)
            else:
                values = self._refuse(operator)
        except LimitError:
            raise
        except Unsupported as reason:
            values = self._refuse(operator, f" with {reason}")
        except MALFORMED as error:
            where = f"{operator.name} operator {self._g.origin.name!r}"
            raise ValueError(f"its {where} is malformed: {error}") from error
        for value in values:
            self.define(value)
        self.computed += values

    def _operands(self, operator: Operator) -> list[Value | None]:
        for tensor in (*operator.inputs, *operator.outputs):
            if tensor and tensor.obstacle:
                raise Unsupported(tensor.obstacle)
        return [self.value(tensor) if tensor else None for tensor in operator.inputs]

    def _translate(self, operator: Operator, builtin: Builtin) -> list[Value]:
        operands = self._operands(self._without_states(operator, builtin.states))
        activation = "NONE"
        if not builtin.takes_activation:
            activation = activation_name(operator.options.get("fused_activation_function", 0))
        if activation not in _BOUNDS:
            raise Unsupported(f"the fused activation {activation}")
        results = builtin.apply(self._g, operands, operator)
        return [
            self._bounded(result, *_BOUNDS[activation], builtin, operands) for result in results
        ]

    def _without_states(self, operator: Operator, positions: range) -> Operator:
        """Leave out a layer's variables, which are zeros unless something has written them."""
        inputs = list(operator.inputs)
        for position in positions:
            state, inputs[position] = inputs[position], None
            if not state or state.obstacle != VARIABLE:
                raise ValueError("its state is not a variable")
            if self._depth or state in self._states or state in self._file.inputs:
                raise Unsupported("a state that is shared, or is in a subgraph")
            self._states.add(state)
        return replace(operator, inputs=tuple(inputs))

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
        return [self.values[tensor].name for tensor in tensors if tensor in self.values]

    def value(self, tensor: Tensor) -> Value:
        if tensor not in self.values:
            data = self._file.data(tensor)
            if data is None and 0 in tensor.shape:
                data = np.zeros([extent or 0 for extent in tensor.shape], tensor.computed_as)
            if data is None:
                raise ValueError(f"the tensor {tensor.name!r} has no data, and nothing computes it")
            self.values[tensor] = Value(self._g.name_of(data), tensor, constant=data)
        return self.values[tensor]

    def define(self, value: Value) -> None:
        if value.tensor in self.values:
            raise ValueError(f"it defines the tensor {value.tensor.name!r} twice")
        self.values[value.tensor] = value
