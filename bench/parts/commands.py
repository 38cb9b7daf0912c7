"""How long the commands that open no device take, against importing numpy."""

import statistics
import time
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from bench.lab import Lab
from bench.models import MODELS
from bench.results import Figures
from bench.schedule import Comparison

BASELINE = "import numpy"
_RUNS = 5


def commands(lab: Lab) -> Iterator[Comparison]:
    @cache
    def filled_home() -> Path:
        home = lab.folder()
        lab.python(home, "-m", "shadercache", "precompile", MODELS["selfie"].fetch())
        return home

    def timed(*arguments: str) -> Figures:
        home, times = filled_home(), []
        for _ in range(_RUNS):
            started = time.monotonic()
            lab.python(home, *arguments)
            times.append(1000 * (time.monotonic() - started))
        return {"time": statistics.median(times)}

    ours = {name: partial(timed, "-m", "shadercache", name) for name in ("--help", "ls", "stats")}
    yield Comparison("commands", "start-up", {BASELINE: partial(timed, "-c", BASELINE), **ours})
