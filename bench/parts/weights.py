"""MiniLM with weights of 16, 8 and 4 bits: its size against the file, and time against float32."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np

from bench.harness import Harness
from bench.models import Reference, Tensors, minilm
from bench.parts.case import of_baseline, require_right
from bench.probes.runtimes import BACKENDS
from bench.probes.weights import (
    BYTES,
    DYNAMIC,
    FLOAT16,
    FLOAT32,
    NIBBLES,
    convert,
    time_in_turns,
    weigh,
)
from bench.results import Figures
from bench.schedule import Comparison, TrialError

TIMED = {"8 tokens": (1, 8), "128 tokens": (1, 128)}
_LEAST_COSINE = 0.99


def weights(harness: Harness, baseline: Harness) -> Iterator[Comparison]:
    trials = {}
    for backend in BACKENDS:
        trials[backend] = partial(_weigh, harness, FLOAT32, backend)
        trials[of_baseline(backend)] = partial(_weigh, baseline, FLOAT32, backend)
    yield Comparison("weights", FLOAT32, trials, costly=True)
    for form in (FLOAT16, BYTES, NIBBLES, DYNAMIC):
        trials = {backend: partial(_weigh_and_time, harness, form, backend) for backend in BACKENDS}
        yield Comparison("weights", form, trials, costly=True)


def _weigh_and_time(harness: Harness, form: str, backend: str) -> Figures:
    inputs = {name: str(harness.saved(minilm.inputs(shape))) for name, shape in TIMED.items()}
    files = [minilm.fetch(), _file(harness, form)]
    ratios: Figures = harness.call(
        harness.kept_caches(backend), time_in_turns, backend, files, inputs
    )
    return {**_weigh(harness, form, backend), **ratios}


def _weigh(harness: Harness, form: str, backend: str) -> Figures:
    file, inputs = _file(harness, form), minilm.inputs((1, 8))
    files = [harness.saved(inputs), harness.folder() / "outputs.npz"]
    with harness.empty_caches() as caches:
        sizes: Figures = harness.call(caches, weigh, backend, file, caches / "weighed", files)
    check = _require_same_direction if form == DYNAMIC else require_right
    check(files[1], Reference(file).run(inputs))
    return {"file": file.stat().st_size, **sizes}


def _require_same_direction(outputs_file: Path, expected: Tensors) -> None:
    """One activation on a rounding boundary redraws the noise of every later layer."""
    ours, theirs = (x["last_hidden_state"].sum((0, 1)) for x in (np.load(outputs_file), expected))
    cosine = ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs)
    if not cosine >= _LEAST_COSINE:
        raise TrialError(f"its embedding has a cosine of {cosine:.3f} to the reference's")


@cache
def _file(harness: Harness, form: str) -> Path:
    if form == FLOAT32:
        return minilm.fetch()
    file = harness.folder() / "model.onnx"
    with harness.empty_caches() as caches:
        harness.call(caches, convert, minilm.fetch(), form, file)
    return file
