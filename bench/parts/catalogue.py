"""`precompile --all` with one worker and with two, and each program's compile time."""

import json
import time
from collections.abc import Iterator
from functools import partial

from bench.harness import Harness
from bench.probes.runtimes import BACKENDS
from bench.results import Figures
from bench.schedule import Comparison, TrialError

ONE, TWO = "one worker", "two workers"
WHOLE = "whole command"


def catalogue(harness: Harness) -> Iterator[Comparison]:
    for backend in BACKENDS:
        trials = {
            runtime: partial(_compile, harness, backend, n) for runtime, n in ((ONE, 1), (TWO, 2))
        }
        yield Comparison("catalogue", backend, trials)


def _compile(harness: Harness, backend: str, workers: int) -> Figures:
    options = ["--all", "--json", f"--backend={backend}", f"--workers={workers}"]
    with harness.empty_caches() as caches:
        started = time.monotonic()
        printed = harness.python(caches, "-m", "shadercache", "precompile", *options)
        seconds = time.monotonic() - started
    report = json.loads(printed)
    if report["cached"]:
        raise TrialError(f"an empty cache gave {report['cached']} hits")
    return {WHOLE: 1000 * seconds} | {p["name"]: 1000 * p["seconds"] for p in report["programs"]}
