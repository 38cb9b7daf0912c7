"""Runs a prepared graph on shapes instead of data, and keeps the launches that come of it."""

import math
from collections.abc import Callable, Collection, Generator, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from shadercache.device import Target
from shadercache.errors import InputError, TooLargeError
from shadercache.graph.budget import Budget
from shadercache.graph.host import MALFORMED
from shadercache.graph.limits import memory_as_limit
from shadercache.graph.loops import START
from shadercache.graph.model import Array, DType
from shadercache.graph.sequences import SEQUENCE_OPERATORS
from shadercache.planner.formulas import Formula, find_formulas
from shadercache.planner.placement import place
from shadercache.planner.prepared import PreparedGraph
from shadercache.planner.segments import Cutter, Segment
from shadercache.planner.steps import steps_for
from shadercache.planner.tape import Border, Tape, TapedLaunch
from shadercache.planner.tensor import Tensor
from shadercache.planner.values import Values, held, operand_names
from shadercache.programs.kernel import launchable
from shadercache.uniforms.strides import Shape

Inputs = Mapping[str, Any]
"""Each has a `dtype` and a `shape`. One that the planner `reads_on_host` is a NumPy array."""
Plan = Generator[Segment, Mapping[str, Array] | None, None]
"""Yields a segment, and must be sent that segment's results before it can plan the next."""
Observer = Callable[[Segment, Sequence[TapedLaunch], Values], None]
"""Is shown each segment before it is yielded, with all that planning has worked out so far."""

_SCAN_COST = 16
"""Ending a segment looks at every tensor so far, and each costs as much as so many elements."""


class Planner:
    """Plans for one model on one device. It holds the weights' shapes, but not their values.

    Each plan starts from the last, unless the model reads values back. Its later segments are kept
    apart from the earlier ones and rely on their buffers, which must not depend on other plans.
    """

    def __init__(
        self,
        prepared: PreparedGraph,
        weights: Mapping[str, tuple[DType, Shape]],
        target: Target,
    ) -> None:
        graph = prepared.graph
        self._steps = prepared.steps
        self._programs = frozenset(launchable(prepared.programs, target))
        self._target, self._weights = target, weights
        self._outputs = graph.outputs
        computed, self._on_host = place(graph)
        inputs = [x.name for x in graph.inputs]
        self._read_back = self._on_host.difference(computed, graph.constants, inputs)
        # A view would keep all the weights, or the whole file, in memory.
        self._constants = {
            name: held(np.array(x)) for name, x in graph.constants.items() if name in self._on_host
        }
        self._file_bytes = graph.file_bytes
        self._values = sum(x.size for x in graph.constants.values())
        self._has_loops = any(x.op == START or x.op in SEQUENCE_OPERATORS for x in graph.nodes)
        self._last: tuple[Values, Cutter] | None = None

    def for_outputs(self, names: Collection[str]) -> "Planner":
        """Return a planner for these outputs alone, which has only the steps that they need."""
        planner = copy(self)
        planner._outputs = tuple(y for y in self._outputs if y.name in names)
        planner._steps = steps = steps_for(names, self._steps)
        planner._read_back = self._read_back & {x for step in steps for x in step.node.inputs}
        planner._last = None
        for cached in vars(planner).keys() & vars(Planner).keys():  # each `cached_property`
            delattr(planner, cached)
        return planner

    def start_ahead(self) -> None:
        """Do the part of the first plan that depends on no input."""
        if not self._has_loops:
            self._last = self._start()

    def reads_on_host(self, name: str) -> bool:
        """Whether planning needs this input's values, and not only its shape."""
        return name in self._on_host

    def key(self, inputs: Inputs, borders: Sequence[Border] = ()) -> Hashable:
        """Arguments with the same key have the same first segment."""
        known = [(x.shape, name in self._on_host and x.tobytes()) for name, x in inputs.items()]
        return self, *known, *borders

    def plan(
        self, inputs: Inputs, borders: Sequence[Border] = (), observer: Observer | None = None
    ) -> Plan:
        """Plan a run. The inputs and outputs in `borders` are in buffers of the caller's."""
        if self._has_loops:
            yield from self._plan_loops(inputs, borders, observer)
            return
        # It is put back only when it is whole, so a plan that fails leaves nothing half changed.
        last, self._last = self._last, None
        values, cutter = last or self._start()
        tape, time = values.tape, 0
        self._set_inputs(values, inputs)
        while True:
            with _working_on(inputs, tape):
                start, (time, unknown) = time, self._advance(values, time)
                launches = [
                    *chain(*filter(None, values.launches[start:time])),
                    *tape.take_launches(),
                ]
                tape.end_segment(len(launches))
            alive = self._alive(values, time) if unknown else None
            segment = cutter.cut(launches, unknown or values.outputs, alive, borders)
            if observer:
                observer(segment, launches, values)
            if not self._read_back:
                values.end_plan()
                self._last = values, cutter
            results = yield segment
            if segment.is_last:
                return
            values.set_read_back(results or {})

    def _plan_loops(
        self, inputs: Inputs, borders: Sequence[Border], observer: Observer | None
    ) -> Plan:
        # Most models have no loop, and start sooner without these.
        from shadercache.planner.loop_values import LoopValues
        from shadercache.planner.loops import LoopPlanner

        tape = Tape(self._target, self._programs, Budget())
        values = LoopValues(tape, self._steps, self._outputs, self._constants, self._weights)
        self._set_inputs(values, inputs)
        plan, results = LoopPlanner(values, self._on_host, borders, observer).plan(), None
        while True:
            with _working_on(inputs, tape):
                segment = plan.send(results)
            results = yield segment
            if segment.is_last:
                return

    def _set_inputs(self, values: Values, inputs: Inputs) -> None:
        values.tape.start_plan(self._budget(inputs))
        with _working_on(inputs, values.tape):
            for name, x in inputs.items():
                values.set_input(name, x.dtype, x.shape, x if name in self._on_host else None)

    def _start(self) -> tuple[Values, Cutter]:
        tape = Tape(self._target, self._programs, Budget())
        values = Values(tape, self._steps, self._outputs, self._constants, self._weights)
        values.use_formulas(self._formulas)
        return values, Cutter(tape, values.inputs)

    def _budget(self, inputs: Inputs) -> Budget:
        shapes = [x.shape for x in inputs.values() if 0 not in x.shape]
        longest = max(chain(*shapes), default=0)
        return Budget(self._file_bytes, self._values + sum(map(math.prod, shapes)), longest)

    def _alive(self, values: Values, time: int) -> list[Tensor]:
        last_use = self._last_use
        return [x for name, (x, _) in values.tensors.items() if last_use.get(name, -1) >= time]

    def _advance(self, values: Values, time: int) -> tuple[int, dict[str, Tensor]]:
        """Go on until the host needs something from the device. Returns when, and what."""
        tape, stale, waiting = values.tape, values.stale, self._waiting_steps
        while (time := stale.find(True, time)) >= 0:
            if time in waiting:
                tape.node = self._steps[time].node
                if unknown := values.to_read_for(self._steps[time]):
                    tape.budget.spend(_SCAN_COST * len(values.tensors))
                    return time, unknown
            values.compute(time)
        return len(stale), {}

    @cached_property
    def _formulas(self) -> dict[int, Formula | None]:
        return find_formulas(self._steps, self._constants, [y.name for y in self._outputs])

    @cached_property
    def _waiting_steps(self) -> set[int]:
        """The times at which a value may have to be read back."""
        steps = enumerate(self._steps if self._read_back else ())
        return {time for time, step in steps if not self._read_back.isdisjoint(step.node.inputs)}

    @cached_property
    def _last_use(self) -> dict[str, int]:
        readers = operand_names(self._steps, self._outputs)
        return {name: time for time, names in enumerate(readers) for name in names}


@contextmanager
def _working_on(inputs: Inputs, tape: Tape) -> Iterator[None]:
    """Lets numpy overflow quietly, as the device does, and blames errors on the current node."""
    try:
        with np.errstate(all="ignore"), memory_as_limit():
            yield
    except MALFORMED as error:
        shapes = ", ".join(f"{name!r} of shape {x.shape}" for name, x in inputs.items())
        given = f"with {shapes}, " if inputs else ""
        kind = TooLargeError if isinstance(error, TooLargeError) else InputError
        raise kind(f"{given}the {tape.node} cannot work: {error}") from error
