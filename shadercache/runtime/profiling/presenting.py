"""A profile as JSON, as a trace and as a log. None of this measures anything."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from shadercache.graph import TensorInfo
from shadercache.runtime.profiling.records import KernelProfile, Profile, Span

_TRACKS = {
    "load": "load",
    "compile": "compile",
    "restore": "restore",
    "prime": "priming",
    "transfer": "transfers",
    "kernel": "kernels",
}


def as_json(profile: Profile) -> dict[str, Any]:
    """Return a profile as JSON data, which describes the outputs and leaves out their values."""
    outputs = (TensorInfo(name, y.dtype, y.shape) for name, y in profile.outputs.items())
    return vars(profile) | {
        "outputs": list(map(_tensor_json, outputs)),
        "kernels": list(map(_kernel_json, profile.kernels)),
        "device": asdict(profile.device),
        "kernel_ms": profile.kernel_ms,
        "spans": list(map(asdict, profile.spans)),
    }


def as_trace(spans: Sequence[Span], kernels: Iterable[KernelProfile] = ()) -> dict[str, Any]:
    """Return spans in Chrome's trace format. A worker's priming nests in its build."""
    zero = min((span.start for span in spans), default=0)
    workers = dict.fromkeys(x.worker for x in sorted(spans, key=lambda x: x.start) if x.worker)
    worker_tracks = {worker: f"worker {number}" for number, worker in enumerate(workers, 1)}
    tracks = [worker_tracks[x.worker] if x.worker else _TRACKS[x.kind] for x in spans]
    order = dict.fromkeys(["load", *worker_tracks.values(), *_TRACKS.values()])
    numbers = {track: number for number, track in enumerate(order, 1) if track in set(tracks)}
    details = (_kernel_json(kernel) for kernel in kernels if kernel.time_ms is not None)

    def nanoseconds(moment: float) -> int:
        """Round a time here, so that spans which touch do not overlap in a viewer."""
        return round(1e9 * (moment - zero))

    events: list[dict[str, Any]] = [
        {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "shadercache"}},
        *(
            {"ph": "M", "name": "thread_name", "pid": 1, "tid": number, "args": {"name": track}}
            for track, number in numbers.items()
        ),
    ]
    for span, track in zip(spans, tracks, strict=True):
        start, end = nanoseconds(span.start), nanoseconds(span.start + span.seconds)
        events.append(
            {
                "ph": "X",
                "cat": span.kind,
                "name": "prime" if span.worker and span.kind == "prime" else span.name,
                "pid": 1,
                "tid": numbers[track],
                "ts": start / 1000,
                "dur": (end - start) / 1000,
                "args": next(details, {}) if span.kind == "kernel" else {},
            }
        )
    return {"traceEvents": events, "displayTimeUnit": "ms"}


def log(profile: Profile) -> None:
    """Log a line for each kernel, at the level DEBUG."""
    logger = logging.getLogger("shadercache")
    for kernel in profile.kernels if logger.isEnabledFor(logging.DEBUG) else ():
        logger.debug(
            "%s %s by %s on %s: %s -> %s in %s",
            kernel.ops,
            kernel.nodes,
            kernel.program,
            kernel.backend,
            [x.shape for x in kernel.inputs],
            [y.shape for y in kernel.outputs],
            "an unknown time" if kernel.time_ms is None else f"{kernel.time_ms:.3f} ms",
        )


def _kernel_json(kernel: KernelProfile) -> dict[str, Any]:
    return vars(kernel) | {
        "backend": kernel.backend,
        "device": kernel.device.name,
        "inputs": list(map(_tensor_json, kernel.inputs)),
        "outputs": list(map(_tensor_json, kernel.outputs)),
    }


def _tensor_json(tensor: TensorInfo) -> dict[str, Any]:
    return {"name": tensor.name, "dtype": str(tensor.dtype), "shape": tensor.shape}
