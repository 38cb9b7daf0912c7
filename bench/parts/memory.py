"""Memory after a thousand different shapes, against that after the largest alone."""

import math
import random
from collections.abc import Iterator
from functools import partial
from itertools import product

from bench.harness import Harness
from bench.models import RealModel, Reference
from bench.parts.case import require_right
from bench.probes.runtimes import BACKENDS
from bench.probes.timing import sweep
from bench.results import Figures
from bench.schedule import Comparison

_SHAPES = 1000


def memory(harness: Harness, model: RealModel) -> Iterator[Comparison]:
    trials = {backend: partial(_sweep, harness, model, backend) for backend in BACKENDS}
    yield Comparison("memory", model.name, trials, costly=True)


def _sweep(harness: Harness, model: RealModel, backend: str) -> Figures:
    shapes = sorted(product(*model.sizes), key=math.prod)[:_SHAPES]
    largest = shapes[-1]
    random.Random(0).shuffle(shapes)
    whole = model.inputs(tuple(map(max, zip(*shapes, strict=True))))
    reference, caches = Reference(model.fetch()), harness.kept_caches(backend)
    files = [harness.saved(whole), harness.folder() / "outputs.npz"]

    def memory_after(shapes: list[tuple[int, ...]]) -> float:
        resident: float = harness.call(caches, sweep, backend, model.fetch(), files, shapes)
        corner = tuple(map(slice, shapes[-1]))
        require_right(files[1], reference.run({name: x[corner] for name, x in whole.items()}))
        return resident

    memory_after([largest])  # fills the cache, so that both of those below start warm
    return {"largest alone": memory_after([largest]), "all shapes": memory_after(shapes)}
