"""One model at one shape on every side: starts, first runs, steady runs and peak memory."""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.lab import Lab
from bench.models import RealModel, Reference, Shape, Tensors, mismatches
from bench.peers import converted_for_ncnn
from bench.probes.sides import NCNN, SERIAL
from bench.probes.timing import visit
from bench.results import Figures
from bench.schedule import TrialError

_Case = tuple[Path, Tensors]
"""A file of inputs, and the right outputs."""


class Contest:
    """`shapes` are the one to time and, if there is a second, a new one to follow it."""

    def __init__(
        self, lab: Lab, model: RealModel, shapes: Sequence[Shape], default_backend: str
    ) -> None:
        self._lab, self._model, self._shapes = lab, model, shapes
        self._default_backend = default_backend
        self._rehearsed: set[str] = set()

    def trials(self, sides: Sequence[str]) -> dict[str, Callable[[], Figures]]:
        return {side: partial(self._time, side) for side in sides}

    def _time(self, side: str) -> Figures:
        """A cold start, then a warm one on what that cached. Neither has seen the new shape."""
        if side not in {*self._rehearsed, SERIAL}:
            # Besides checking the side, this reads its libraries and the model from the disk.
            self._visit(side, self._lab.lasting_home(side), shapes=1, steady=False)
            self._rehearsed.add(side)
        with self._lab.empty_home() as home:
            (cold,) = self._visit(side, home, shapes=1, steady=False)
            if side == SERIAL:
                return {"cold": cold["start"]}
            warm, *new = self._visit(side, home, shapes=2, steady=True)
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
        return figures

    def _visit(self, side: str, home: Path, shapes: int, steady: bool) -> list[dict[str, Any]]:
        """One process, whose outputs must be right."""
        model, cases = self._for_ncnn if side == NCNN else self._as_published
        cases = cases[:shapes]
        files = [(inputs, self._lab.folder() / "outputs.npz") for inputs, _ in cases]
        # The default backend pays for being chosen, as it does for a user who names none.
        choice = "auto" if side == self._default_backend else side
        started = time.monotonic()
        visits = self._lab.call(home, visit, choice, model, files, steady)
        for (_, outputs), (_, expected) in zip(files, cases, strict=True):
            require_right(outputs, expected)
        return [{**each, "start": 1000 * (each["ended"] - started)} for each in visits]

    @cached_property
    def _as_published(self) -> tuple[Path, list[_Case]]:
        model = self._model.fetch()
        return model, self._cases(Reference(model), self._shapes)

    @cached_property
    def _for_ncnn(self) -> tuple[Path, list[_Case]]:
        """It is converted for one shape. On Vulkan, ncnn's GELU is always the approximate one."""
        model, shape = self._model.fetch(), self._shapes[0]
        converted = converted_for_ncnn(model, shape, self._lab.folder())
        return converted, self._cases(Reference(model, tanh_gelu=True), [shape])

    def _cases(self, reference: Reference, shapes: Sequence[Shape]) -> list[_Case]:
        inputs = map(self._model.inputs, shapes)
        return [(self._lab.saved(each), reference.run(each)) for each in inputs]


def require_right(outputs_file: Path, expected: Tensors) -> None:
    actual = dict(np.load(outputs_file))
    if list(actual) == [f"out{number}" for number in range(len(expected))]:  # as ncnn names them
        actual = dict(zip(expected, actual.values(), strict=True))
    if faults := mismatches(actual, expected):
        raise TrialError("; ".join(faults))


def subject_of(model: RealModel, shape: Shape) -> str:
    return f"{model.name} {'x'.join(map(str, shape))}"
