"""How long `load` takes, and what became of each program in it."""

import time
from typing import Any

import numpy as np


def time_load(
    options: Any, model_file: str, inputs_file: str, outputs_file: str
) -> dict[str, float]:
    import shadercache

    started = time.perf_counter()
    model = shadercache.load(model_file, **options)
    milliseconds = 1000 * (time.perf_counter() - started)
    inputs = dict(np.load(inputs_file))
    np.savez(outputs_file, **model.run(inputs))
    return {"load": milliseconds, **program_figures(model, inputs)}


def program_figures(model: Any, inputs: Any) -> dict[str, float]:
    """Return how many programs its load says it compiled, and the driver's milliseconds.

    Time in which programs overlap counts once. Otherwise threads that wait for each other would
    make a cold start seem long, and so flatter a warm one.
    """
    builds = [span for span in model.profile(inputs).spans if span.kind in ("compile", "restore")]
    busy = counted_until = 0.0
    for start, end in sorted((span.start, span.start + span.seconds) for span in builds):
        busy += max(0, end - max(start, counted_until))
        counted_until = max(counted_until, end)
    return {
        "compiled": model.stats.compiled,
        "all programs": 1000 * busy,
        "slowest program": 1000 * max(span.seconds for span in builds),
    }
