"""How long the commands that open no device take, against importing numpy."""

import statistics
import time
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from bench.harness import Harness
from bench.models import MODELS
from bench.results import Figures
from bench.schedule import Comparison

BASELINE = "import numpy"
_RUNS = 5


def commands(harness: Harness) -> Iterator[Comparison]:
    @cache
    def filled_caches() -> Path:
        caches = harness.folder()
        harness.python(caches, "-m", "shadercache", "precompile", MODELS["selfie"].fetch())
        return caches

    def timed(*arguments: str) -> Figures:
        caches, times = filled_caches(), []
        for _ in range(_RUNS):
            started = time.monotonic()
            harness.python(caches, *arguments)
            times.append(1000 * (time.monotonic() - started))
        return {"time": statistics.median(times)}

    ours = {name: partial(timed, "-m", "shadercache", name) for name in ("--help", "ls", "stats")}
    yield Comparison("commands", "start-up", {BASELINE: partial(timed, "-c", BASELINE), **ours})
