"""The part of profiling on the CPU that ONNX Runtime and LiteRT share."""

import time
from collections.abc import Callable, Iterable, Mapping

from shadercache.graph import Array
from shadercache.runtime.engine import Engine
from shadercache.runtime.profiling.records import KernelProfile, Profile, Span
from shadercache.runtime.profiling.spans import in_milliseconds, load_spans


def time_second_run(run: Callable[[], Mapping[str, Array]]) -> tuple[dict[str, Array], Span]:
    """Run twice, since a first run also allocates. Return the second's outputs and time."""
    run()
    started = time.perf_counter()
    outputs = dict(run())
    return outputs, Span("kernel", "run", started, time.perf_counter() - started)


def cpu_profile(
    engine: Engine,
    outputs: dict[str, Array],
    kernels: Iterable[KernelProfile],
    run: Span,
    spans: Iterable[Span] = (),
) -> Profile:
    loading = load_spans(engine.load_marks)
    return Profile(
        outputs,
        tuple(kernels),
        engine.device,
        clock="host",
        run_ms=1000 * run.seconds,
        upload_ms=0.0,
        download_ms=0.0,
        load_ms=in_milliseconds(loading),
        peak_bytes=None,
        spans=(*loading, *spans),
    )
