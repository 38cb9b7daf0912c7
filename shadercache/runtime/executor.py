"""Holds one model's memory on the device, and replays its plans."""

import math
from collections.abc import Hashable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from shadercache.backends import Backend, Buffer, Recording
from shadercache.device import Launch, class_of
from shadercache.errors import InputError, UnsupportedModelError
from shadercache.graph import Array
from shadercache.planner import Plan, Planner, PreparedGraph
from shadercache.planner.elements import for_device, held_as
from shadercache.planner.plan import Place
from shadercache.uniforms.strides import round_up

_MOST_PLANS = 64


@dataclass
class _Replay:
    plan: Plan
    recording: Recording | None = None


class Executor:
    """All plans use one set of buffers, which grows to the largest. Not safe across threads."""

    def __init__(self, prepared: PreparedGraph, backend: Backend) -> None:
        self._backend = backend
        self._buffers: dict[Place, Buffer] = {}
        self._replays: dict[Hashable, _Replay] = {}
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            layouts = {}
            for name, array in prepared.weights():
                self._upload(name, array)
                layouts[name] = array.dtype, array.shape
            self._planner = Planner(prepared, layouts, class_of(backend.device), backend.limits)
            on_failure.pop_all()

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        replay = self._replay_for(inputs)
        plan, buffers = replay.plan, self._buffers
        recording = replay.recording = replay.recording or self._record(plan)
        writes = [(buffers[place], array) for place, array in plan.literals.items()]
        for name, place in plan.inputs.items():
            try:
                if inputs[name].size:
                    writes.append((buffers[place], for_device(inputs[name])))
            except OverflowError as error:
                raise InputError(f"in input {name!r}, {error}") from error
        # An empty result still reads a word, because a backend cannot read nothing.
        reads = [(buffers[y.place], 4 * (math.prod(y.shape) or 1)) for y in plan.outputs.values()]
        if plan.fault_word is not None:
            reads.append((buffers[plan.fault_word], 4))

        contents = self._backend.run(recording, writes, reads)
        if plan.fault_word is not None and (fault := int.from_bytes(contents.pop(), "little")):
            raise InputError(plan.faults[fault - 1])
        return {
            name: np.frombuffer(content, held_as(y.dtype), math.prod(y.shape))
            .astype(y.dtype, copy=False)
            .reshape(y.shape)
            for (name, y), content in zip(plan.outputs.items(), contents, strict=True)
        }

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

    def _replay_for(self, inputs: Mapping[str, Array]) -> _Replay:
        key = self._planner.key(inputs)
        # Put back at the end, so that the first is the least recently used.
        replay = self._replays.pop(key, None) or _Replay(self._planner.plan(inputs))
        self._replays[key] = replay
        if len(self._replays) > _MOST_PLANS:
            self._discard(self._replays.pop(next(iter(self._replays))))
        return replay

    def _record(self, plan: Plan) -> Recording:
        buffers = self._buffers
        for number, nbytes in enumerate(plan.buffer_sizes):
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
                for each in plan.launches
            ]
        )

    def _discard_recordings(self) -> None:
        for replay in self._replays.values():
            self._discard(replay)

    def _discard(self, replay: _Replay) -> None:
        if replay.recording:
            self._backend.discard(replay.recording)
            replay.recording = None
