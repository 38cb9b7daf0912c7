"""Runs a prepared graph on shapes instead of data, and keeps the launches that come of it."""

import math
from collections.abc import Callable, Generator, Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from shadercache.device import Target
from shadercache.errors import InputError
from shadercache.graph.budget import Budget
from shadercache.graph.element_types import widened
from shadercache.graph.host import MALFORMED
from shadercache.graph.limits import memory_as_limit
from shadercache.graph.model import Array, DType
from shadercache.planner.elements import FLOAT, HALF, computed_as
from shadercache.planner.placement import place
from shadercache.planner.prepared import PreparedGraph
from shadercache.planner.segments import Cutter, Segment
from shadercache.planner.tape import Border, Tape
from shadercache.planner.tensor import Tensor, empty
from shadercache.planner.values import Values
from shadercache.uniforms.strides import Shape

Plan = Generator[Segment, Mapping[str, Array] | None, None]
"""Yields a segment, and must be sent that segment's results before it can plan the next."""
Observer = Callable[[Segment, Values], None]
"""Is shown each segment before it is yielded, with all that planning has worked out so far."""

_SCAN_COST = 16
"""Ending a segment looks at every tensor so far, and each costs as much as so many elements."""


class Planner:
    """Plans for one model on one device. It holds the weights' shapes, but not their values."""

    def __init__(
        self,
        prepared: PreparedGraph,
        weights: Mapping[str, tuple[DType, Shape]],
        target: Target,
    ) -> None:
        graph = prepared.graph
        self._steps, self._programs = prepared.steps, prepared.programs
        self._target = target
        self._outputs = graph.outputs
        computed, self._on_host = place(graph)
        self._read_back = self._on_host.difference(computed, graph.constants)
        # A view would keep all the weights, or the whole file, in memory.
        self._constants = {n: np.array(x) for n, x in graph.constants.items() if n in self._on_host}
        self._file_bytes = graph.file_bytes
        self._values = sum(x.size for x in graph.constants.values())
        tape = Tape(target, self._programs, Budget())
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

    def plan(self, inputs: Mapping[str, Array], observer: Observer | None = None) -> Plan:
        tape = Tape(self._target, self._programs, self._budget(inputs))
        values = Values(tape, self._constants, self._weights)
        with _working_on(inputs, tape):
            for name, x in inputs.items():
                tape.node = Border("input", name)
                values.tensors[name] = empty(tape, computed_as(x.dtype), x.shape)
                if name in self._on_host:
                    values.host[name] = widened(x)
        cutter = Cutter(tape, {name: values.tensors[name].storage for name in inputs})
        time = 0
        while True:
            with _working_on(inputs, tape):
                time, wanted = self._advance(values, time)
            alive = self._alive(values, time) if time < len(self._steps) else None
            segment = cutter.cut(wanted, alive)
            if observer:
                observer(segment, values)
            results = yield segment
            if segment.is_last:
                return
            values.host.update(results or {})

    def _budget(self, inputs: Mapping[str, Array]) -> Budget:
        shapes = [x.shape for x in inputs.values() if 0 not in x.shape]
        longest = max([extent for shape in shapes for extent in shape], default=0)
        return Budget(self._file_bytes, self._values + sum(map(math.prod, shapes)), longest)

    def _alive(self, values: Values, time: int) -> list[Tensor]:
        return [x for name, x in values.tensors.items() if self._last_use.get(name, -1) >= time]

    def _advance(self, values: Values, start: int) -> tuple[int, dict[str, Tensor]]:
        """Go on until the host needs something from the device. Returns when, and what."""
        tape = values.tape
        for time in range(start, len(self._steps)):
            step = self._steps[time]
            tape.node = step.node
            may_wait = not self._read_back.isdisjoint(step.node.inputs)
            if may_wait and (unknown := values.to_read_for(step)):
                tape.budget.spend(_SCAN_COST * len(values.tensors))
                return time, unknown
            values.compute(step)
        outputs = {}
        for output in self._outputs:
            tape.node = Border("output", output.name)
            y = values.tensor(output.name).dense()
            outputs[output.name] = y.typed(HALF) if (output.dtype, y.dtype) == (HALF, FLOAT) else y
        return len(self._steps), outputs

    @cached_property
    def _last_use(self) -> dict[str, int]:
        readers = [*(step.node.inputs for step in self._steps), [y.name for y in self._outputs]]
        return {name: time for time, names in enumerate(readers) for name in names}


@contextmanager
def _working_on(inputs: Mapping[str, Array], tape: Tape) -> Iterator[None]:
    """Lets numpy overflow quietly, as the device does, and blames errors on the current node."""
    try:
        with np.errstate(all="ignore"), memory_as_limit():
            yield
    except MALFORMED as error:
        shapes = ", ".join(f"{name!r} of shape {x.shape}" for name, x in inputs.items())
        given = f"with {shapes}, " if inputs else ""
        raise InputError(f"{given}the {tape.node} cannot work: {error}") from error
