"""A cold load in the background: how long it holds the application up, and its first frame."""

import time
from collections.abc import Iterator, Sequence
from functools import partial

from bench.lab import Lab
from bench.models import RealModel, Reference
from bench.parts.contest import require_right
from bench.probes.background import first_frame, tick_through_load
from bench.probes.sides import BACKENDS
from bench.results import Figures
from bench.schedule import Comparison

CPU_ALONE, FALLBACK = 'backend="cpu"', 'fallback="cpu"'


def background(lab: Lab, models: Sequence[RealModel]) -> Iterator[Comparison]:
    def ticking(model: RealModel, backend: str) -> Figures:
        with lab.empty_home() as home:
            return lab.call(home, tick_through_load, backend, model.fetch())

    def starting(model: RealModel, **options: str) -> Figures:
        inputs, outputs = model.inputs(model.timed[0][0]), lab.folder() / "outputs.npz"
        arguments = options, model.fetch(), lab.saved(inputs), outputs
        with lab.empty_home() as home:
            started = time.monotonic()
            ended = lab.call(home, first_frame, *arguments)
        require_right(outputs, Reference(model.fetch()).run(inputs))
        return {"start": 1000 * (ended - started)}

    for model in models:
        trials = {backend: partial(ticking, model, backend) for backend in BACKENDS}
        trials[CPU_ALONE] = partial(starting, model, backend="cpu")
        trials[FALLBACK] = partial(starting, model, fallback="cpu")
        yield Comparison("background", model.name, trials)
