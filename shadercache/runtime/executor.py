"""Runs one model on the device: keeps its plans, binds them to buffers, and replays them."""

import math
import os
from collections.abc import Container, Hashable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from shadercache.backends import Backend, Buffer, Recording
from shadercache.backends.interface import Lap
from shadercache.device import Launch
from shadercache.errors import DeviceError, InputError
from shadercache.graph import Array
from shadercache.planner import Planner, PreparedGraph, Segment
from shadercache.planner.elements import for_device
from shadercache.planner.plan import Observer
from shadercache.planner.segments import TURNS
from shadercache.planner.tape import Border, Place
from shadercache.runtime.device_array import DeviceArray, buffer_of, from_words
from shadercache.runtime.model_memory import ModelMemory

Inputs = Mapping[str, Array | DeviceArray]

_MOST_KEPT_BYTES = 4 * 2**20
_FEWEST_KEPT = 2
_BYTES_PER_LAUNCH = 1536
_MOST_SEARCHED = 8
_MOST_CHOICES_OF_OUTPUTS = 8


class _Binding(NamedTuple):
    """A recording of `launches` on `buffers` and the weights."""

    launches: Sequence[Launch[Place]]
    buffers: dict[Place, Buffer]
    recording: Recording


@dataclass
class _Replay:
    segment: Segment
    binding: _Binding | None = None
    identity: object = field(default_factory=object)

    @cached_property
    def nbytes(self) -> int:
        """Roughly what keeping it costs."""
        literals = sum(array.nbytes for array in self.segment.literals.values())
        return literals + _BYTES_PER_LAUNCH * (1 + len(self.segment.launches))


class Executor:
    """Not safe across threads."""

    def __init__(self, prepared: PreparedGraph, backend: Backend) -> None:
        self._backend, self.device = backend, backend.device
        self._memory = ModelMemory(backend)
        self._replays: dict[Hashable, _Replay] = {}
        self._kept_bytes = 0
        graph = prepared.graph
        self._inputs = graph.inputs
        self._input_borders = [Border("input", x.name) for x in graph.inputs]
        self._output_borders = [Border("output", y.name) for y in graph.outputs]
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            layouts = {}
            for name, array in prepared.weights():
                self._memory.upload_weight(name, array)
                layouts[name] = array.dtype, array.shape
            self._planner = Planner(prepared, layouts, backend.target)
            on_failure.pop_all()
        self._host_inputs = [x.name for x in graph.inputs if self._planner.reads_on_host(x.name)]
        self._planner_for = lru_cache(_MOST_CHOICES_OF_OUTPUTS)(self._planner.for_outputs)

    def plan_ahead(self) -> None:
        """Start the first plan, and finish its first segment if the model fixes its shapes.

        It needs no program yet. A failure is left for the run to meet again and report.
        """
        self._planner.start_ahead()
        inputs = {x.name: x for x in self._inputs}
        is_fixed = all(
            x.shape is not None and all(isinstance(extent, int) for extent in x.shape)
            for x in self._inputs
        )
        if is_fixed and not self._host_inputs:
            with suppress(InputError):
                self._keep(self._planner.key(inputs), _Replay(next(self._planner.plan(inputs))))

    def bind_ahead(self) -> None:
        """Allocate and record what `plan_ahead` planned, once the programs are built."""
        try:
            for replay in self._replays.values():
                self._bind(replay, self._memory.provide(replay.segment.buffer_sizes))
        except DeviceError:
            self._memory.release_shared()

    def run(
        self, inputs: Inputs, on_device: Container[str] = (), only: frozenset[str] | None = None
    ) -> dict[str, Any]:
        """Compute every output, or `only` some. Those in `on_device` are `DeviceArray`s."""
        planner = self._planner_for(only) if only else self._planner
        known, borders = self._for_planning(inputs, on_device)
        # Planning starts only at the first segment that is new, and then catches up.
        plan, key = planner.plan(known, borders), planner.key(known, borders)
        unsent: list[dict[str, Array] | None] = [None]
        while True:
            if replay := self._replays.pop(key, None):
                self._replays[key] = replay  # At the end, so the first is the least recently used.
            else:
                replay = _Replay([plan.send(results) for results in unsent][-1])
                unsent.clear()
                self._keep(key, replay)
            results = self._execute(replay, inputs, on_device if replay.segment.is_last else ())
            if replay.segment.is_last:
                return results
            unsent.append(results)
            key = (replay.identity, *[array.tobytes() for array in results.values()])

    def run_timed(
        self, inputs: Inputs, observer: Observer
    ) -> tuple[dict[str, Array], list[list[Lap]]]:
        """Run a new plan that is not kept. Return the outputs, and the times of each segment."""
        plan, results = self._planner.plan(*self._for_planning(inputs, ()), observer), None
        laps: list[list[Lap]] = []
        while True:
            replay = _Replay(plan.send(results))
            results = self._execute(replay, inputs, laps=laps)
            if replay.segment.is_last:
                return results, laps

    @property
    def weight_bytes(self) -> int:
        return sum(buffer.nbytes for buffer in self._memory.weights.values())

    def close(self) -> None:
        while self._replays:
            self._discard(self._replays.popitem()[1])
        self._memory.close()

    def _for_planning(
        self, inputs: Inputs, on_device: Container[str]
    ) -> tuple[Inputs, list[Border]]:
        """Return the inputs as the planner takes them, and what stays in the caller's buffers."""
        read = {n: x.numpy() for n in self._host_inputs if isinstance(x := inputs[n], DeviceArray)}
        borders = [x for x in self._input_borders if isinstance(inputs[x.name], DeviceArray)]
        borders += [y for y in self._output_borders if y.name in on_device]
        return {**inputs, **read}, borders

    def _execute(
        self,
        replay: _Replay,
        inputs: Inputs,
        on_device: Container[str] = (),
        laps: list[list[Lap]] | None = None,
    ) -> dict[str, Any]:
        """Run a segment once or, if it is a loop's body, for as long as the loop goes on."""
        results, turns = self._submit(replay, inputs, on_device, laps), 1
        if replay.segment.turns is None:
            return results
        while turns < replay.segment.turns and all(results.values()):
            results, turns = self._submit(replay, inputs, on_device, laps), turns + 1
        return results | {TURNS: np.array(turns)}

    def _submit(
        self,
        replay: _Replay,
        inputs: Inputs,
        on_device: Container[str] = (),
        laps: list[list[Lap]] | None = None,
    ) -> dict[str, Any]:
        segment, memory = replay.segment, self._memory
        buffers, writes = memory.provide(segment.buffer_sizes).copy(), []
        for name, place in segment.inputs.items():
            if isinstance(x := inputs[name], DeviceArray):
                buffers[place] = buffer_of(x)
            elif x.size:
                writes.append((buffers[place], _words_of(name, x)))
        outputs: dict[str, Any] = dict.fromkeys(segment.results)
        reads, copies = {}, []
        for name, (place, dtype, shape) in segment.results.items():
            if name in on_device:
                y = outputs[name] = memory.new_output(name, dtype, shape)
                if place == ("output", name):
                    buffers[place] = buffer_of(y)
                elif y.size:
                    copies.append((place, y))
        for name, (place, _, shape) in segment.results.items():
            # An empty result still reads a word, because a backend cannot read nothing.
            if name not in on_device:
                reads[name] = (
                    buffers.get(place) or memory.weights[place],
                    4 * (math.prod(shape) or 1),
                )

        contents = self._replay(replay, buffers, writes, list(reads.values()), laps)
        for name, content in zip(reads, contents, strict=True):
            _, dtype, shape = segment.results[name]
            outputs[name] = from_words(content, dtype, shape)
        for place, y in copies:
            self._backend.copy(
                buffers.get(place) or memory.weights[place], buffer_of(y), 4 * y.size
            )
        return outputs

    def _replay(
        self,
        replay: _Replay,
        buffers: dict[Place, Buffer],
        writes: list[tuple[Buffer, Array]],
        reads: list[tuple[Buffer, int]],
        laps: list[list[Lap]] | None,
    ) -> list[bytearray]:
        """Run the launches, with the literals that the device lacks, and check for a fault."""
        segment, held = replay.segment, self._memory.contents
        recording = self._bind(replay, buffers)
        literals = {buffers[place]: words for place, words in segment.literals.items()}
        uploads = [(x, words) for x, words in literals.items() if held.get(x) is not words]
        uploads += [(buffers[x], np.frombuffer(os.urandom(8), "u4")) for x in segment.seeds]
        flags = [] if segment.fault_word is None else [(buffers[segment.fault_word], 4)]
        # What these hold is unknown until the run has ended well.
        for buffer, _ in uploads + flags:
            held.pop(buffer, None)
        if laps is None:
            contents = self._backend.run(recording, writes + uploads, reads + flags)
        else:
            contents, times = self._backend.run_timed(recording, writes + uploads, reads + flags)
            laps.append(times)
        if flags and (fault := int.from_bytes(contents.pop(), "little")):
            raise InputError(segment.faults[fault])
        held.update(literals)
        return contents

    def _bind(self, replay: _Replay, buffers: dict[Place, Buffer]) -> Recording:
        """Return a recording on these buffers, which reuses what it can of an earlier one."""
        launches = replay.segment.launches
        earlier = replay.binding or self._latest_binding(len(launches))
        if earlier and earlier.launches is launches and earlier.buffers == buffers:
            return earlier.recording
        changed: Sequence[int] = range(len(launches))
        if earlier:
            moved = {place for place, x in buffers.items() if earlier.buffers.get(place) is not x}
            changed = [
                index
                for index, new, old in zip(changed, launches, earlier.launches, strict=True)
                if new is not old or not moved.isdisjoint(new.buffers)
            ]
        buffer_at = (self._memory.weights | buffers).__getitem__
        bound = [
            Launch(shader, tuple(map(buffer_at, places)), parameters, workgroups, operations)
            for shader, places, parameters, workgroups, operations in (launches[i] for i in changed)
        ]
        # With a place of their own, the parameters of two plans that alternate are uploaded once.
        if earlier and (replay.binding or len(changed) < len(launches)):
            changes = dict(zip(changed, bound, strict=True))
            recording = self._backend.revise(earlier.recording, changes)
        else:
            recording = self._backend.record(bound)
        replay.binding = _Binding(launches, dict(buffers), recording)
        return recording

    def _latest_binding(self, launch_count: int) -> _Binding | None:
        recent = islice(reversed(self._replays.values()), _MOST_SEARCHED)
        bindings = filter(None, [replay.binding for replay in recent])
        return next((each for each in bindings if len(each.launches) == launch_count), None)

    def _keep(self, key: Hashable, replay: _Replay) -> None:
        self._kept_bytes += replay.nbytes
        while self._kept_bytes > _MOST_KEPT_BYTES and len(self._replays) > _FEWEST_KEPT:
            oldest = self._replays.pop(next(iter(self._replays)))
            self._kept_bytes -= oldest.nbytes
            self._discard(oldest)
        self._replays[key] = replay

    def _discard(self, replay: _Replay) -> None:
        if replay.binding:
            self._backend.discard(replay.binding.recording)
            replay.binding = None


def _words_of(name: str, x: Array) -> Array:
    try:
        return for_device(x)
    except OverflowError as error:
        raise InputError(f"in input {name!r}, {error}") from error
