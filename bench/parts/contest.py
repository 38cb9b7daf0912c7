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
            # ncnn's model is converted for one shape.
            warm, *new = self._visit(side, home, shapes=1 if side == NCNN else 2, steady=True)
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
        cases = self._cases[:shapes]
        model = self._for_ncnn if side == NCNN else self._model.fetch()
        files = [(inputs, self._lab.folder() / "outputs.npz") for inputs, _ in cases]
        # The default backend pays for being chosen, as it does for a user who names none.
        choice = "auto" if side == self._default_backend else side
        started = time.monotonic()
        visits = self._lab.call(home, visit, choice, model, files, steady)
        for (_, outputs), (_, expected) in zip(files, cases, strict=True):
            require_right(outputs, expected)
        return [{**each, "start": 1000 * (each["ended"] - started)} for each in visits]

    @cached_property
    def _cases(self) -> list[tuple[Path, Tensors]]:
        reference = Reference(self._model.fetch())
        inputs = map(self._model.inputs, self._shapes)
        return [(self._lab.saved(each), reference.run(each)) for each in inputs]

    @cached_property
    def _for_ncnn(self) -> Path:
        return converted_for_ncnn(self._model.fetch(), self._shapes[0], self._lab.folder())


def require_right(outputs_file: Path, expected: Tensors) -> None:
    actual = dict(np.load(outputs_file))
    if list(actual) == [f"out{number}" for number in range(len(expected))]:  # as ncnn names them
        actual = dict(zip(expected, actual.values(), strict=True))
    if faults := mismatches(actual, expected):
        raise TrialError("; ".join(faults))


def subject_of(model: RealModel, shape: Shape) -> str:
    return f"{model.name} {'x'.join(map(str, shape))}"
