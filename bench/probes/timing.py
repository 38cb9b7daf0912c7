"""Running a model, and noting the time and the memory that it takes."""

import re
import time
from pathlib import Path
from typing import Any

import numpy as np

from bench.probes.runtimes import Arrays, Run, open_runtime

_FEWEST_STEADY_RUNS = 3
_SHORTEST_STEADY_MS = 300


def time_runs(
    runtime: str, model: str, files: list[list[str]], steady: bool
) -> list[dict[str, Any]]:
    """For each pair of `.npz` files, time a first run on one, and save its outputs in the other."""
    run = open_runtime(runtime, model)
    timings = []
    for inputs_file, outputs_file in files:
        inputs = dict(np.load(inputs_file))
        started = time.monotonic()  # this clock is the same in every process
        outputs = run(inputs)
        ended = time.monotonic()
        later = _steady_runs(run, inputs) if steady else []
        first = 1000 * (ended - started)
        timings.append({"first": first, "ended": ended, "later": later, "peak": _memory("VmHWM")})
        np.savez(outputs_file, **outputs)
    return timings


def sweep(runtime: str, model: str, files: list[str], shapes: list[list[int]]) -> float:
    """Run a corner of the inputs at each shape, save the last outputs, and return the memory."""
    inputs_file, outputs_file = files
    run, whole = open_runtime(runtime, model), dict(np.load(inputs_file))
    for shape in shapes:
        outputs = run({name: array[tuple(map(slice, shape))] for name, array in whole.items()})
    resident = _memory("VmRSS")
    np.savez(outputs_file, **outputs)
    return resident


def _steady_runs(run: Run, inputs: Arrays) -> list[float]:
    times: list[float] = []
    while len(times) < _FEWEST_STEADY_RUNS or sum(times) < _SHORTEST_STEADY_MS:
        started = time.monotonic()
        run(inputs)
        times.append(1000 * (time.monotonic() - started))
    return times


def _memory(field: str) -> float:
    """In MiB. `getrusage` will not do, because a process inherits its parent's peak."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
