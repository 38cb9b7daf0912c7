"""Profiles a model on a GPU, with the launches, weights and buffers of an ordinary run."""

import time
from collections.abc import Mapping, Sequence

from shadercache.backends.interface import Lap
from shadercache.compiler.records import LoadRecord
from shadercache.device import Device, kernel_class_of
from shadercache.graph import Array
from shadercache.planner.observer import LaunchNote, LaunchObserver
from shadercache.runtime.executor import Executor
from shadercache.runtime.profiling.records import KernelProfile, Profile, Span
from shadercache.runtime.profiling.spans import build_spans, in_milliseconds, load_spans

# No launch is this quick. A timer that says otherwise does not see the work, like llvmpipe's.
_QUICKEST_LAUNCH_SECONDS = 50e-9


def profile_gpu(
    executor: Executor,
    inputs: Mapping[str, Array],
    records: Sequence[LoadRecord],
    load_marks: Sequence[tuple[str, float]],
) -> Profile:
    executor.run(inputs)  # The first run at a shape also plans, and touches new memory.
    started = time.perf_counter()
    executor.run(inputs)
    run_seconds = time.perf_counter() - started

    observer, device = LaunchObserver(), executor.device
    outputs, segments = executor.run_timed(inputs, observer)
    launches = [lap for _, *laps, _ in segments for lap in laps]
    transfers = [
        Span("transfer", name, start, end - start)
        for upload, *_, download in segments
        for name, (start, end, _) in (("upload", upload), ("download", download))
    ]
    by_device = _device_seconds(launches)
    seconds = by_device or [end - start for start, end, _ in launches]
    record_of = {record.program.name: record for record in records}
    kernels = tuple(
        _kernel(note, took, device, record_of[note.program.name])
        for note, took in zip(observer.notes(), seconds, strict=True)
    )
    loading = load_spans(load_marks)
    spans = [
        *loading,
        *build_spans(records),
        *transfers,
        *(
            Span("kernel", "+".join(kernel.ops), start, took)
            for kernel, (start, _, _), took in zip(kernels, launches, seconds, strict=True)
        ),
    ]
    return Profile(
        outputs,
        kernels,
        device,
        clock="device" if by_device else "host",
        run_ms=1000 * run_seconds,
        upload_ms=1000 * sum(x.seconds for x in transfers if x.name == "upload"),
        download_ms=1000 * sum(x.seconds for x in transfers if x.name == "download"),
        load_ms=in_milliseconds(loading),
        peak_bytes=executor.weight_bytes + sum(observer.buffer_sizes.values()),
        spans=tuple(spans),
    )


def _device_seconds(laps: Sequence[Lap]) -> list[float] | None:
    """Return the readings of the device's timer, unless they cannot be true."""
    readings = [seconds for _, _, seconds in laps if seconds is not None and seconds >= 0]
    least, most = _QUICKEST_LAUNCH_SECONDS * len(laps), sum(end - start for start, end, _ in laps)
    return readings if len(readings) == len(laps) and least < sum(readings) <= most else None


def _kernel(note: LaunchNote, seconds: float, device: Device, record: LoadRecord) -> KernelProfile:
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
        origin=record.origin,
        compile_ms=1000 * record.compile_seconds,
    )
