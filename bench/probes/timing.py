"""Running a model, and noting the time and the memory that it takes."""

import re
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from bench.probes.loading import program_figures
from bench.probes.runtimes import Arrays, Run, open_runtime

_FEWEST_STEADY_RUNS = 3
_SHORTEST_STEADY_MS = 300


def time_runs(
    runtime: str, model: str, files: list[list[str]], steady: bool, programs: bool
) -> list[dict[str, Any]]:
    """For each three `.npz` files, run on one, and save the first and last outputs in the others.

    With `programs`, the runtime is shadercache, and what its load did with them is added.
    """
    run: Any = open_runtime(runtime, model)
    timings = []
    for inputs_file, first_file, last_file in files:
        inputs = dict(np.load(inputs_file))
        started = time.perf_counter()  # this clock is the same in every process
        outputs = run(inputs)
        ended = time.perf_counter()
        later, last = _steady_runs(run, inputs) if steady else ([], outputs)
        first = 1000 * (ended - started)
        timings.append({"first": first, "ended": ended, "later": later, "peak": memory("VmHWM")})
        np.savez(first_file, **outputs)
        np.savez(last_file, **last)
    if programs:
        timings[0] |= program_figures(run.__self__, inputs)
    return timings


def sweep(runtime: str, model: str, files: list[str], shapes: list[list[int]]) -> float:
    """Run a corner of the inputs at each shape, save the last outputs, and return the memory."""
    inputs_file, outputs_file = files
    run, whole = open_runtime(runtime, model), dict(np.load(inputs_file))
    for shape in shapes:
        outputs = run({name: array[tuple(map(slice, shape))] for name, array in whole.items()})
    resident = memory("VmRSS")
    np.savez(outputs_file, **outputs)
    return resident


def _steady_runs(run: Run, inputs: Arrays) -> tuple[list[float], Arrays]:
    times: list[float] = []
    while len(times) < _FEWEST_STEADY_RUNS or sum(times) < _SHORTEST_STEADY_MS:
        started = time.perf_counter()
        outputs = run(inputs)
        times.append(1000 * (time.perf_counter() - started))
    return times, outputs


def memory(field: str) -> float:
    """In MiB, or 0 off Linux. `getrusage` will not do, as a process inherits its parent's peak."""
    if sys.platform != "linux":
        return 0
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
