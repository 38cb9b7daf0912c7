"""Holds one model's memory on the device, and replays its plans."""

import math
import os
from collections.abc import Container, Hashable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from shadercache.backends import Backend, Buffer, Recording
from shadercache.backends.interface import Lap
from shadercache.device import Launch
from shadercache.errors import InputError, UnsupportedModelError
from shadercache.graph import Array
from shadercache.planner import Planner, PreparedGraph, Segment
from shadercache.planner.elements import for_device
from shadercache.planner.plan import Observer
from shadercache.planner.segments import Result
from shadercache.planner.tape import Place
from shadercache.runtime.device_array import DeviceArray, allocate, buffer_of, from_words, stand_in
from shadercache.uniforms.strides import round_up

_MOST_KEPT_BYTES = 4 * 2**20
_FEWEST_KEPT = 2
_BYTES_PER_LAUNCH = 1536


@dataclass
class _Replay:
    segment: Segment
    recording: Recording | None = None
    identity: object = field(default_factory=object)

    @cached_property
    def nbytes(self) -> int:
        """Roughly what keeping it costs."""
        literals = sum(array.nbytes for array in self.segment.literals.values())
        return literals + _BYTES_PER_LAUNCH * (1 + len(self.segment.launches))


class Executor:
    """All plans use one set of buffers, which grows to the largest. Not safe across threads."""

    def __init__(self, prepared: PreparedGraph, backend: Backend) -> None:
        self._backend, self.device = backend, backend.device
        self._buffers: dict[Place, Buffer] = {}
        self._replays: dict[Hashable, _Replay] = {}
        self._kept_bytes = 0
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            layouts = {}
            for name, array in prepared.weights():
                self._upload(name, array)
                layouts[name] = array.dtype, array.shape
            self._planner = Planner(prepared, layouts, backend.target)
            on_failure.pop_all()

    def run(
        self, inputs: Mapping[str, Array | DeviceArray], on_device: Container[str] = ()
    ) -> dict[str, Any]:
        """The outputs named in `on_device` are `DeviceArray`s, and the rest are read back."""
        known = {name: self._for_planning(name, x) for name, x in inputs.items()}
        # Planning starts only at the first segment that is new, and then catches up.
        plan, key = self._planner.plan(known), self._planner.key(known)
        unsent: list[dict[str, Array] | None] = [None]
        while True:
            replay = self._replays.pop(key, None)
            if replay is None:
                replay = _Replay([plan.send(results) for results in unsent][-1])
                unsent.clear()
                self._make_room(replay)
            self._replays[key] = replay  # At the end, so the first is the least recently used.
            results = self._submit(replay, inputs, on_device if replay.segment.is_last else ())
            if replay.segment.is_last:
                return results
            unsent.append(results)
            key = (replay.identity, *[array.tobytes() for array in results.values()])

    def run_timed(
        self, inputs: Mapping[str, Array | DeviceArray], observer: Observer
    ) -> tuple[dict[str, Array], list[list[Lap]]]:
        """Run a new plan that is not kept. Return the outputs, and the times of each segment."""
        known = {name: self._for_planning(name, x) for name, x in inputs.items()}
        plan, results = self._planner.plan(known, observer), None
        laps: list[list[Lap]] = []
        while True:
            replay = _Replay(plan.send(results))
            try:
                results = self._submit(replay, inputs, laps=laps)
            finally:
                self._discard(replay)
            if replay.segment.is_last:
                return results, laps

    @property
    def weight_bytes(self) -> int:
        return sum(x.nbytes for place, x in self._buffers.items() if isinstance(place, str))

    def _for_planning(self, name: str, x: Array | DeviceArray) -> Array:
        if not isinstance(x, DeviceArray):
            return x
        return x.numpy() if self._planner.reads_on_host(name) else stand_in(x)

    def _submit(
        self,
        replay: _Replay,
        inputs: Mapping[str, Array | DeviceArray],
        on_device: Container[str] = (),
        laps: list[list[Lap]] | None = None,
    ) -> dict[str, Any]:
        segment, buffers = replay.segment, self._buffers
        recording = replay.recording = replay.recording or self._record(segment)
        writes = [(buffers[place], array) for place, array in segment.literals.items()]
        writes += [(buffers[place], np.frombuffer(os.urandom(8), "u4")) for place in segment.seeds]
        for name, place in segment.inputs.items():
            x = inputs[name]
            try:
                # The plan reuses an input's buffer, so it gets a copy of a caller's array.
                if x.size and isinstance(x, DeviceArray):
                    self._backend.copy(buffer_of(x), buffers[place], 4 * x.size)
                elif x.size:
                    writes.append((buffers[place], for_device(np.asarray(x))))
            except OverflowError as error:
                raise InputError(f"in input {name!r}, {error}") from error
        # An empty result still reads a word, because a backend cannot read nothing.
        results = {name: y for name, y in segment.results.items() if name not in on_device}
        reads = [(buffers[y.place], 4 * (math.prod(y.shape) or 1)) for y in results.values()]
        if segment.fault_word is not None:
            reads.append((buffers[segment.fault_word], 4))

        if laps is None:
            contents = self._backend.run(recording, writes, reads)
        else:
            contents, times = self._backend.run_timed(recording, writes, reads)
            laps.append(times)
        if segment.fault_word is not None and (fault := int.from_bytes(contents.pop(), "little")):
            raise InputError(segment.faults[fault - 1])
        read = dict(zip(results, contents, strict=True))
        return {
            name: from_words(read[name], y.dtype, y.shape) if name in read else self._detach(y)
            for name, y in segment.results.items()
        }

    def _detach(self, result: Result) -> DeviceArray:
        """A copy that no later run changes."""
        array = allocate(self._backend, result.dtype, result.shape)
        if array.size:
            self._backend.copy(self._buffers[result.place], buffer_of(array), 4 * array.size)
        return array

    def close(self) -> None:
        self._discard_recordings()
        self._replays.clear()
        while self._buffers:
            self._backend.release(self._buffers.popitem()[1])

    def _upload(self, name: str, array: Array) -> None:
        nbytes, limit = round_up(4 * array.size or 1, 16), self._backend.limits.binding_bytes
        if nbytes > limit:
            raise UnsupportedModelError(
                f"the weight {name!r} takes {nbytes / 2**20:,.1f} MiB, and this device's limit for "
                f"one binding is {limit / 2**20:,.0f} MiB"
            )
        try:
            words = for_device(array)
        except OverflowError as error:
            raise UnsupportedModelError(f"in the constant {name!r}, {error}") from error
        buffer = self._buffers[name] = self._backend.allocate(nbytes)
        if array.size:
            self._backend.write(buffer, words)

    def _make_room(self, replay: _Replay) -> None:
        self._kept_bytes += replay.nbytes
        while self._kept_bytes > _MOST_KEPT_BYTES and len(self._replays) > _FEWEST_KEPT:
            oldest = self._replays.pop(next(iter(self._replays)))
            self._kept_bytes -= oldest.nbytes
            self._discard(oldest)

    def _record(self, segment: Segment) -> Recording:
        buffers = self._buffers
        for number, nbytes in segment.buffer_sizes.items():
            if number in buffers and buffers[number].nbytes < nbytes:
                self._discard_recordings()
                self._backend.release(buffers.pop(number))
            if number not in buffers:
                buffers[number] = self._backend.allocate(nbytes)
        bound = buffers.__getitem__
        return self._backend.record(
            [
                Launch(
                    each.shader, tuple(map(bound, each.buffers)), each.parameters, each.workgroups
                )
                for each in segment.launches
            ]
        )

    def _discard_recordings(self) -> None:
        for replay in self._replays.values():
            self._discard(replay)

    def _discard(self, replay: _Replay) -> None:
        if replay.recording:
            self._backend.discard(replay.recording)
            replay.recording = None
