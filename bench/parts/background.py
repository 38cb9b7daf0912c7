"""A cold load in the background: how long it holds the application up, and its first frame."""

import time
from collections.abc import Iterator, Sequence
from functools import partial

from bench.harness import Harness
from bench.models import RealModel, Reference
from bench.parts.case import require_right
from bench.probes.background import first_frame, tick_through_load
from bench.probes.runtimes import BACKENDS
from bench.results import Figures
from bench.schedule import Comparison

CPU_ALONE, FALLBACK = 'backend="cpu"', 'fallback="cpu"'


def background(harness: Harness, models: Sequence[RealModel]) -> Iterator[Comparison]:
    def ticking(model: RealModel, backend: str) -> Figures:
        with harness.empty_caches() as caches:
            return harness.call(caches, tick_through_load, backend, model.fetch())

    def starting(model: RealModel, **options: str) -> Figures:
        inputs, outputs = model.inputs(model.timed[0][0]), harness.folder() / "outputs.npz"
        arguments = options, model.fetch(), harness.saved(inputs), outputs
        with harness.empty_caches() as caches:
            started = time.monotonic()
            ended = harness.call(caches, first_frame, *arguments)
        require_right(outputs, Reference(model.fetch()).run(inputs))
        return {"start": 1000 * (ended - started)}

    for model in models:
        trials = {backend: partial(ticking, model, backend) for backend in BACKENDS}
        trials[CPU_ALONE] = partial(starting, model, backend="cpu")
        trials[FALLBACK] = partial(starting, model, fallback="cpu")
        yield Comparison("background", model.name, trials)
