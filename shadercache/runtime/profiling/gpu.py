"""Profiles a model on a GPU, with the launches, weights and buffers of an ordinary run."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, cast

from shadercache.backends import Backend
from shadercache.backends.interface import Lap
from shadercache.compiler.arrivals import Arrival
from shadercache.device import Device, kernel_class_of
from shadercache.graph import Array
from shadercache.planner.watching import LaunchNote, WatchedPlanner
from shadercache.runtime.executor import Executor
from shadercache.runtime.profiling.records import KernelProfile, Profile, Span
from shadercache.runtime.profiling.spans import arrival_spans, in_milliseconds, load_spans

# No launch is this quick. A timer that says otherwise does not see the work, like llvmpipe's.
_QUICKEST_LAUNCH_SECONDS = 50e-9


def profile_gpu(
    executor: Executor,
    inputs: Mapping[str, Array],
    arrivals: Sequence[Arrival],
    load_marks: Sequence[tuple[str, float]],
) -> Profile:
    executor.run(inputs)  # The first run at a shape also plans, and touches new memory.
    started = time.perf_counter()
    executor.run(inputs)
    run_seconds = time.perf_counter() - started

    profiler = _Profiler(executor)
    outputs = profiler.run_once(inputs)
    stopwatch = profiler.stopwatch
    by_device = _device_seconds(stopwatch.launches)
    seconds = by_device or [end - start for start, end, _ in stopwatch.launches]
    arrival_of = {arrival.program.name: arrival for arrival in arrivals}
    kernels = tuple(
        _kernel(note, took, stopwatch.device, arrival_of[note.program.name])
        for note, took in zip(profiler.watched.notes(), seconds, strict=True)
    )
    loading = load_spans(load_marks)
    spans = [
        *loading,
        *arrival_spans(arrivals),
        *stopwatch.transfers,
        *(
            Span("kernel", "+".join(kernel.ops), start, took)
            for kernel, (start, _, _), took in zip(
                kernels, stopwatch.launches, seconds, strict=True
            )
        ),
    ]
    return Profile(
        outputs,
        kernels,
        stopwatch.device,
        clock="device" if by_device else "host",
        run_ms=1000 * run_seconds,
        upload_ms=1000 * sum(x.seconds for x in stopwatch.transfers if x.name == "upload"),
        download_ms=1000 * sum(x.seconds for x in stopwatch.transfers if x.name == "download"),
        load_ms=in_milliseconds(loading),
        peak_bytes=profiler.peak_bytes(),
        spans=tuple(spans),
    )


def _device_seconds(laps: Sequence[Lap]) -> list[float] | None:
    """What the device's timer read, if that can be true."""
    readings = [seconds for _, _, seconds in laps if seconds is not None and seconds >= 0]
    least, most = _QUICKEST_LAUNCH_SECONDS * len(laps), sum(end - start for start, end, _ in laps)
    return readings if len(readings) == len(laps) and least < sum(readings) <= most else None


def _kernel(note: LaunchNote, seconds: float, device: Device, arrival: Arrival) -> KernelProfile:
    program, running = note.program, [origin for origin in note.origins if not origin.folded]
    choices = zip(program.kernel.varies, program.choice, strict=True)
    return KernelProfile(
        nodes=tuple(origin.name for origin in running),
        ops=tuple(origin.op for origin in running),
        folded={origin.name: origin.op for origin in note.origins if origin.folded},
        program=program.name,
        variant={"class": kernel_class_of(device), **dict(choices)},
        device=device,
        inputs=note.inputs,
        outputs=note.outputs,
        time_ms=1000 * seconds,
        bytes_added=note.bytes_added,
        origin=arrival.origin,
        compile_ms=None if arrival.compile_seconds is None else 1000 * arrival.compile_seconds,
    )


class _Stopwatch:
    """Stands in for a backend, and times what it runs."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self.device = backend, backend.device
        self.launches: list[Lap] = []
        self.transfers: list[Span] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def run(self, *arguments: Any) -> list[bytearray]:
        results, (upload, *launches, download) = self._backend.run_timed(*arguments)
        self.launches += launches
        for name, (start, end, _) in (("upload", upload), ("download", download)):
            self.transfers.append(Span("transfer", name, start, end - start))
        return results


class _Profiler(Executor):
    """Borrows an executor's buffers for one plan of its own."""

    def __init__(self, owner: Executor) -> None:
        vars(self).update(vars(owner))
        self._owner, self._replays, self._kept_bytes = owner, {}, 0
        self._planner = self.watched = WatchedPlanner(owner._planner)
        self.stopwatch = _Stopwatch(owner._backend)
        self._backend = cast(Backend, self.stopwatch)

    def run_once(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        try:
            return self.run(inputs)
        finally:
            super()._discard_recordings()

    def peak_bytes(self) -> int:
        weights = (x.nbytes for place, x in self._buffers.items() if isinstance(place, str))
        return sum(weights) + sum(self.watched.buffer_sizes.values())

    def _discard_recordings(self) -> None:
        """A buffer is about to be replaced, and the owner's recordings name it too."""
        super()._discard_recordings()
        self._owner._discard_recordings()
