"""Runs a prepared graph on shapes instead of data, and keeps the launches that come of it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shadercache.device import DeviceClass, Launch, Limits
from shadercache.errors import InputError
from shadercache.graph.host import MALFORMED
from shadercache.graph.model import Array, DType
from shadercache.planner.buffers import share_buffers
from shadercache.planner.preparing import PreparedGraph
from shadercache.planner.steps import Step, host_values
from shadercache.planner.tape import Storage, Tape
from shadercache.planner.tensor import Tensor, empty, literal
from shadercache.uniforms.strides import Shape

Place = int | str
"""The number of a shared buffer, or the name of a weight."""


class Result(NamedTuple):
    place: Place
    dtype: DType
    shape: Shape


@dataclass(frozen=True)
class Plan:
    buffer_sizes: tuple[int, ...]
    inputs: Mapping[str, int]
    literals: Mapping[int, Array]
    launches: tuple[Launch[Place], ...]
    outputs: Mapping[str, Result]
    fault_word: int | None
    """The buffer where a launch that has no right answer leaves its number in `faults`, from 1."""
    faults: tuple[str, ...]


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
        self._outputs = [output.name for output in graph.outputs]
        self._on_host = host_values(graph)
        self._constants = {n: array for n, array in graph.constants.items() if n in self._on_host}
        tape = self._tape()
        self._weights = {
            name: empty(tape, dtype, shape) for name, (dtype, shape) in weights.items()
        }
        for name, tensor in self._weights.items():
            tensor.storage.weight = name

    def key(self, inputs: Mapping[str, Array]) -> Hashable:
        """Inputs with the same key have the same plan."""
        return tuple(
            [(x.shape, name in self._on_host and x.tobytes()) for name, x in inputs.items()]
        )

    def plan(self, inputs: Mapping[str, Array]) -> Plan:
        tape = self._tape()
        host = self._constants | {name: x for name, x in inputs.items() if name in self._on_host}
        tensors = {
            name: Tensor(tape, weight.storage, weight.dtype, weight.shape, weight.strides)
            for name, weight in self._weights.items()
        }
        try:
            for name, x in inputs.items():
                tape.node = f"input {name!r}"
                tensors[name] = empty(tape, x.dtype, x.shape)
            with np.errstate(all="ignore"):
                for step in self._steps:
                    tape.node = step.node
                    _lower(step, tape, host, tensors)
            outputs = {}
            for name in self._outputs:
                tape.node = f"output {name!r}"
                outputs[name] = _tensor(name, tape, host, tensors).dense()
        except MALFORMED as error:
            shapes = ", ".join(f"{name!r} of shape {x.shape}" for name, x in inputs.items())
            raise InputError(f"with {shapes}, the {tape.node} cannot work: {error}") from error
        return _assemble(tape, {name: tensors[name].storage for name in inputs}, outputs)

    def _tape(self) -> Tape:
        return Tape(self._device_class, self._limits, self._programs)


def _tensor(name: str, tape: Tape, host: dict[str, Array], tensors: dict[str, Tensor]) -> Tensor:
    if name not in tensors:
        tensors[name] = literal(tape, host[name])
    return tensors[name]


def _lower(step: Step, tape: Tape, host: dict[str, Array], tensors: dict[str, Tensor]) -> None:
    node = step.node
    operands = [
        None if not name
        else host[name] if not on_device and name in host
        else _tensor(name, tape, host, tensors)
        for name, on_device in zip(node.inputs, step.on_device, strict=True)
    ]  # fmt: skip
    result = step.function(*operands, **step.keywords)
    if step.on_host:
        host[node.outputs[0]] = np.asarray(result)
    elif isinstance(result, Tensor):
        tensors[node.outputs[0]] = result
    else:
        tensors.update(zip(node.outputs, result, strict=False))


def _assemble(tape: Tape, inputs: Mapping[str, Storage], outputs: Mapping[str, Tensor]) -> Plan:
    faults = [tape.fault_word] if tape.faults else []
    read = [*(tensor.storage for tensor in outputs.values()), *faults]
    used = {*read, *(storage for launch in tape.launches for storage in launch.buffers)}
    inputs = {name: storage for name, storage in inputs.items() if storage in used}
    literals = {storage: array for storage, array in tape.literals.items() if storage in used}
    buffer_of, sizes = share_buffers(tape.launches, [*inputs.values(), *literals], read)

    def place(storage: Storage) -> Place:
        return buffer_of[storage] if storage.weight is None else storage.weight

    return Plan(
        buffer_sizes=sizes,
        inputs={name: buffer_of[storage] for name, storage in inputs.items()},
        literals={buffer_of[storage]: array for storage, array in literals.items()},
        launches=tuple(
            Launch(each.shader, tuple(map(place, each.buffers)), each.parameters, each.workgroups)
            for each in tape.launches
        ),
        outputs={name: Result(place(y.storage), y.dtype, y.shape) for name, y in outputs.items()},
        fault_word=buffer_of.get(tape.fault_word),
        faults=tuple(tape.faults),
    )
