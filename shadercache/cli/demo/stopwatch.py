"""One trial: `python -m shadercache.cli.demo.stopwatch TRIAL` prints its `Timing`."""

import json
import statistics
import sys
import time
from dataclasses import asdict, dataclass
from typing import Literal

import shadercache as sc

_STEADY_RUNS = 9
_STEADY_BUDGET_SECONDS = 1.0


@dataclass(frozen=True)
class Trial:
    """`started` is the parent's `time.time()`, so the interpreter's own start counts too."""

    started: float
    model: str
    inputs: str
    backend: Literal["auto", "wgpu", "moderngl"] | None
    device: str | None
    workers: int | None


@dataclass(frozen=True)
class Timing:
    compiled: int
    first_result_seconds: float
    first_run_seconds: float
    steady_seconds: float


def _measure(trial: Trial) -> Timing:
    model = sc.load(
        trial.model,
        backend=trial.backend,
        device=trial.device,
        workers=trial.workers,
        fallback="none",
    )
    import numpy as np  # only now, so that the workers start as early as they can

    inputs = dict(np.load(trial.inputs))

    def timed_run() -> float:
        started = time.perf_counter()
        model.run(inputs)
        return time.perf_counter() - started

    first_run = timed_run()
    first_result = time.time() - trial.started
    steady: list[float] = []
    while len(steady) < _STEADY_RUNS and sum(steady) < _STEADY_BUDGET_SECONDS:
        steady.append(timed_run())
    return Timing(model.stats.compiled, first_result, first_run, statistics.median(steady))


if __name__ == "__main__":
    try:
        print(json.dumps(asdict(_measure(Trial(**json.loads(sys.argv[1]))))))
    except sc.ShaderCacheError as error:
        sys.exit(f"error: {error}")
