"""One model at one shape on every runtime: starts, first runs, steady runs and peak memory."""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.harness import Harness
from bench.models import RealModel, Reference, Shape, Tensors, mismatches
from bench.peers import converted_for_ncnn
from bench.probes.runtimes import BACKENDS, NCNN, PYTORCH
from bench.probes.timing import time_runs
from bench.results import Figures
from bench.schedule import TrialError

_Example = tuple[Path, Tensors]
"""A file of inputs, and the right outputs."""


class BenchmarkCase:
    """Times a model at the first of `shapes` and, if there is a second, at that new one.

    With `programs`, it also notes the driver's time for shadercache's programs in each start.
    """

    def __init__(
        self,
        harness: Harness,
        model: RealModel,
        shapes: Sequence[Shape],
        default_backend: str,
        *,
        programs: bool = False,
    ) -> None:
        self._harness, self._model, self._shapes = harness, model, shapes
        self._default_backend, self._programs = default_backend, programs

    def trials(self, runtimes: Sequence[str]) -> dict[str, Callable[[], Figures]]:
        return {runtime: partial(self._time, runtime) for runtime in runtimes}

    def _time(self, runtime: str) -> Figures:
        """A cold start, then a warm one on what that cached. Neither has seen the new shape."""
        kept = self._harness.kept_caches(runtime)
        if runtime == PYTORCH:  # Its start would be that of the benchmark's own translation.
            (only,) = self._time_runs(runtime, kept, shapes=1, steady=True)
            return {"steady": statistics.median(only["later"])}
        if runtime not in self._harness.warmed_up:
            self._time_runs(runtime, kept, shapes=1, steady=False)
            self._harness.warmed_up.add(runtime)
        with self._harness.empty_caches() as caches:
            (cold,) = self._time_runs(runtime, caches, shapes=1, steady=False)
            warm, *new = self._time_runs(runtime, caches, shapes=2, steady=True)
        figures = {
            "cold": cold["start"],
            "warm": warm["start"],
            "steady": statistics.median(warm["later"]),
            "first run, cold": cold["first"],
            "first run, warm": warm["first"],
            "peak memory": warm["peak"],
        }
        if new:
            figures["first run, new shape"] = new[0]["first"]
            figures["steady, new shape"] = statistics.median(new[0]["later"])
        if "compiled" in warm:
            figures["compiled, warm"] = warm["compiled"]
            figures["all programs, cold"] = cold["all programs"]
            figures["all programs, warm"] = warm["all programs"]
        return figures

    def _time_runs(
        self, runtime: str, caches: Path, shapes: int, steady: bool
    ) -> list[dict[str, Any]]:
        """One process, whose outputs must be right."""
        model, examples = self._for_ncnn if runtime == NCNN else self._as_published
        examples = examples[:shapes]
        folders = [self._harness.folder() for _ in examples]
        files = [
            (inputs, folder / "first.npz", folder / "last.npz")
            for (inputs, _), folder in zip(examples, folders, strict=True)
        ]
        # The default backend pays for being chosen, as it does for a user who names none.
        choice = "auto" if runtime == self._default_backend else runtime
        programs = self._programs and runtime in BACKENDS
        started = time.perf_counter()
        timings = self._harness.call(caches, time_runs, choice, model, files, steady, programs)
        for (_, *outputs), (_, expected) in zip(files, examples, strict=True):
            for file in outputs:
                require_right(file, expected)
                file.unlink()
        return [{**each, "start": 1000 * (each["ended"] - started)} for each in timings]

    @cached_property
    def _as_published(self) -> tuple[Path, list[_Example]]:
        model = self._model.fetch()
        return model, self._examples(Reference(model, threads=0), self._shapes)

    @cached_property
    def _for_ncnn(self) -> tuple[Path, list[_Example]]:
        """It is converted for one shape. On Vulkan, ncnn's GELU is always the approximate one."""
        model, shape = self._model.fetch(), self._shapes[0]
        converted = converted_for_ncnn(model, shape, self._harness.folder())
        return converted, self._examples(Reference(model, tanh_gelu=True), [shape])

    def _examples(self, reference: Reference, shapes: Sequence[Shape]) -> list[_Example]:
        inputs = map(self._model.inputs, shapes)
        return [(self._harness.saved(each), reference.run(each)) for each in inputs]


def require_right(outputs_file: Path, expected: Tensors) -> None:
    actual = dict(np.load(outputs_file))
    if list(actual) == [f"out{number}" for number in range(len(expected))]:  # as ncnn names them
        actual = dict(zip(expected, actual.values(), strict=True))
    if faults := mismatches(actual, expected):
        raise TrialError("; ".join(faults))


def subject_of(model: RealModel, shape: Shape) -> str:
    return f"{model.name} {'x'.join(map(str, shape))}"


def of_baseline(backend: str) -> str:
    """Return the name under which the baseline's figures are kept."""
    return f"{backend}, baseline"
