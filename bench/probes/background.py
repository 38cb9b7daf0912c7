"""An application that keeps ticking while a model loads."""

import time

import numpy as np

_FRAME_SECONDS = 1 / 60


def tick_through_load(backend: str, model: str) -> dict[str, float]:
    """In milliseconds: how long `load` takes to return, and the latest that a frame is."""
    import shadercache

    started = time.monotonic()
    loading = shadercache.load(model, backend=backend, wait=False)
    returned, latest = time.monotonic() - started, 0.0
    while True:
        due = time.monotonic() + _FRAME_SECONDS
        finished = loading.wait(0)
        time.sleep(_FRAME_SECONDS)
        latest = max(latest, time.monotonic() - due)
        if finished:
            return {"return": 1000 * returned, "stall": 1000 * latest}


def first_frame(options: dict[str, str], model: str, inputs_file: str, outputs_file: str) -> float:
    """When the first result came, by the clock that all processes share."""
    import shadercache

    with shadercache.load(model, **options) as loaded:
        outputs = loaded.run(dict(np.load(inputs_file)))
        ended = time.monotonic()
    np.savez(outputs_file, **outputs)
    return ended
