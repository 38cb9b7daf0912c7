"""Runs a prepared graph on shapes instead of data, and keeps the launches that come of it."""

from collections.abc import Generator, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from shadercache.device import DeviceClass, Limits
from shadercache.errors import InputError
from shadercache.graph.host import MALFORMED, MEASURES, cost, evaluate
from shadercache.graph.model import Array, DType
from shadercache.graph.views import is_unreached
from shadercache.planner.elements import FLOAT, HALF, computed_as, widened
from shadercache.planner.operators import OPERATORS
from shadercache.planner.placement import place
from shadercache.planner.prepared import PreparedGraph
from shadercache.planner.segments import Cutter, Segment
from shadercache.planner.steps import Step
from shadercache.planner.tape import Border, Tape
from shadercache.planner.tensor import Tensor, empty, literal
from shadercache.uniforms.strides import Shape

Plan = Generator[Segment, Mapping[str, Array] | None, None]
"""Yields a segment, and must be sent that segment's results before it can plan the next."""

_MOST_HOST_ELEMENTS = 2**26


class Planner:
    """Plans for one model on one device. It holds the weights' shapes, but not their values."""

    def __init__(
        self,
        prepared: PreparedGraph,
        weights: Mapping[str, tuple[DType, Shape]],
        device_class: DeviceClass,
        limits: Limits,
    ) -> None:
        graph = prepared.graph
        self._steps, self._programs = prepared.steps, prepared.programs
        self._device_class, self._limits = device_class, limits
        self._outputs = graph.outputs
        self._on_host = place(graph).needed
        self._constants = {n: array for n, array in graph.constants.items() if n in self._on_host}
        readers = [*(step.node.inputs for step in self._steps), [y.name for y in graph.outputs]]
        self._last_use = {name: time for time, names in enumerate(readers) for name in names}
        tape = Tape(device_class, limits, self._programs)
        self._weights = {
            name: empty(tape, dtype, shape) for name, (dtype, shape) in weights.items()
        }
        for name, tensor in self._weights.items():
            tensor.storage.place = name

    def reads_on_host(self, name: str) -> bool:
        """Whether planning needs this input's values, and not only its shape."""
        return name in self._on_host

    def key(self, inputs: Mapping[str, Array]) -> Hashable:
        """Inputs with the same key have the same first segment."""
        return tuple(
            [(x.shape, name in self._on_host and x.tobytes()) for name, x in inputs.items()]
        )

    def blank(self, kind: type[Tape] = Tape) -> "Values":
        """What is known before any input is, with a new tape of this kind."""
        tape = kind(self._device_class, self._limits, self._programs)
        return Values(tape, self._constants, self._weights)

    def plan(self, inputs: Mapping[str, Array], values: "Values | None" = None) -> Plan:
        """Give it `values` from `blank` to watch it work."""
        values = values or self.blank()
        tape = values.tape
        with _blaming(inputs, tape):
            for name, x in inputs.items():
                tape.node = Border("input", name)
                values.tensors[name] = empty(tape, computed_as(x.dtype), x.shape)
                if name in self._on_host:
                    values.host[name] = widened(x)
            cutter = Cutter(tape, {name: values.tensors[name].storage for name in inputs})
            for time, step in enumerate(self._steps):
                tape.node = step.node
                if values.unreached and is_unreached(step.node, values.unreached):
                    values.unreached.update(filter(None, step.node.outputs))
                    continue
                if unknown := values.to_read_for(step):
                    alive = [
                        tensor
                        for name, tensor in values.tensors.items()
                        if self._last_use.get(name, -1) >= time
                    ]
                    values.host.update((yield cutter.cut(unknown, alive)) or {})
                values.compute(step)
            outputs = {}
            for output in self._outputs:
                tape.node = Border("output", output.name)
                y = values.tensor(output.name).dense()
                halved = (output.dtype, y.dtype) == (HALF, FLOAT)
                outputs[output.name] = y.typed(HALF) if halved else y
        yield cutter.cut(outputs, alive=None)


@contextmanager
def _blaming(inputs: Mapping[str, Array], tape: Tape) -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
        shapes = ", ".join(f"{name!r} of shape {x.shape}" for name, x in inputs.items())
        given = f"with {shapes}, " if inputs else ""
        raise InputError(f"{given}the {tape.node} cannot work: {error}") from error


class Values:
    """All that is known so far. A value may be on the host, on the device, or on both."""

    def __init__(
        self, tape: Tape, constants: Mapping[str, Array], weights: Mapping[str, Tensor]
    ) -> None:
        self.tape = tape
        self._host_elements = 0
        self.host = dict(constants)
        self.tensors = {
            name: Tensor(tape, weight.storage, weight.dtype, weight.shape, weight.strides)
            for name, weight in weights.items()
        }
        self.unreached: set[str] = set()

    def tensor(self, name: str) -> Tensor:
        if name not in self.tensors:
            self.tensors[name] = literal(self.tape, self.host[name])
        return self.tensors[name]

    def to_read_for(self, step: Step) -> dict[str, Tensor]:
        if step.node.op in MEASURES or all(step.on_device):
            return {}
        return {
            name: self.tensors[name].dense()
            for name, on_device in zip(step.node.inputs, step.on_device, strict=True)
            if not on_device and name not in self.host and name in self.tensors
        }

    def compute(self, step: Step) -> None:
        node = step.node
        operands = [
            None if not name or name in self.unreached
            else self.host[name] if not on_device and name in self.host
            else self.tensor(name)
            for name, on_device in zip(node.inputs, step.on_device, strict=True)
        ]  # fmt: skip
        with np.errstate(all="ignore"):
            results = (self._on_host if step.on_host else self._on_device)(step, operands)
        for name, result in zip(node.outputs, results, strict=False):
            if result is None:
                self.unreached.add(name)
            elif name:
                (self.host if step.on_host else self.tensors)[name] = result

    def _on_host(self, step: Step, operands: Sequence[Any]) -> Sequence[Any]:
        # A constant of any shape takes the memory of one element.
        if step.node.op != "ConstantOfShape":
            self._host_elements += cost(step.node, operands)
        if self._host_elements > _MOST_HOST_ELEMENTS:
            raise ValueError(f"shapes and ranges may have {_MOST_HOST_ELEMENTS:,} elements in all")
        return evaluate(step.node, operands)

    def _on_device(self, step: Step, operands: Sequence[Any]) -> Sequence[Any]:
        results = OPERATORS[step.node.op].lower(*operands, **step.keywords)
        return results if isinstance(results, list) else [results]
