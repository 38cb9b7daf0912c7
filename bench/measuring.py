"""Checking, counting and timing one model on every side. Each step is a fresh process."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.compiles import Compiles, count_compiles
from bench.models import RealModel, Reference, Shape, mismatches
from bench.sides import BACKENDS, SIDES, save_outputs, time_runs
from tests.backends.fresh_process import fresh

Times = dict[str, float]


@dataclass(frozen=True)
class Case:
    """The figures of one model at one shape. Each mapping is by side.

    Attributes:
        shapes: The one that was timed, and any new one that followed it.
        medians, samples: Milliseconds by figure, for the sides whose outputs are right.
        failures: Why each other side was not timed.
    """

    model: str
    shapes: tuple[Shape, ...]
    most_programs: int | None
    devices: dict[str, str]
    failures: dict[str, str]
    compiles: dict[str, Compiles]
    medians: dict[str, Times]
    samples: dict[str, list[Times]]


@dataclass(frozen=True)
class Bench:
    """`scratch` is an empty folder, and `driver` is the environment that selects the driver."""

    scratch: Path
    driver: Mapping[str, str]
    repeats: int

    def measure(self, model: RealModel) -> Iterator[Case]:
        path = model.fetch()
        compiles: dict[str, Compiles] = {}  # the same for each of its cases
        for shapes in model.timed:
            files = [self.scratch / f"inputs {shape}.npz" for shape in shapes]
            for shape, file in zip(shapes, files, strict=True):
                np.savez(file, **model.inputs(shape))
            devices, failures = self._check(path, files)
            sides = [side for side in SIDES if side not in failures]
            compiles = compiles or {
                side: count_compiles(model, side, _store(self.scratch / side), **self.driver)
                for side in sides
                if side in BACKENDS
            }
            samples = self._alternate(sides, path, files)
            medians = {side: _medians(samples[side]) for side in sides}
            yield Case(
                model.name,
                shapes,
                model.most_programs,
                devices,
                failures,
                compiles,
                medians,
                samples,
            )

    def _check(self, model: Path, files: Sequence[Path]) -> tuple[dict[str, str], dict[str, str]]:
        """Each side's device, and its fault if it has one. This fills the cache for counting."""
        reference = Reference(model)
        expected = [reference.run(np.load(file)) for file in files]
        outputs = [file.with_stem(f"outputs for {file.stem}") for file in files]
        pairs = list(zip(files, outputs, strict=True))
        devices, failures = {}, {}
        for side in SIDES:
            try:
                devices[side] = self._call(save_outputs, self.scratch / side, side, model, pairs)
            except AssertionError as crash:  # its message is the process's stderr
                last_line = str(crash).strip().rpartition("\n")[2]
                failures[side] = f"cannot run here: {last_line or 'the process died'}"
                continue
            for file, right in zip(outputs, expected, strict=True):
                if faults := mismatches(dict(np.load(file)), right):
                    failures[side] = "is wrong: " + "; ".join(faults)
        return devices, failures

    def _alternate(
        self, sides: Sequence[str], model: Path, files: Sequence[Path]
    ) -> dict[str, list[Times]]:
        """The sides take turns, and turns at going first, so that drift favours none."""
        samples: dict[str, list[Times]] = {side: [] for side in sides}
        for repeat in range(self.repeats):
            for side in reversed(sides) if repeat % 2 else sides:
                samples[side].append(self._time(side, model, files))
        return samples

    def _time(self, side: str, model: Path, files: Sequence[Path]) -> Times:
        """A cold start, then a warm one on what that cached. Neither has seen the new shape."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as home:
            cold_began = time.time()
            (cold,) = self._call(time_runs, Path(home), side, model, files[:1], False)
            warm_began = time.time()
            warm, *new = self._call(time_runs, Path(home), side, model, files, True)
        times = {
            "cold start": 1000 * (cold["ended"] - cold_began),
            "warm start": 1000 * (warm["ended"] - warm_began),
            "first run, cold": cold["first"],
            "first run, warm": warm["first"],
            "steady": statistics.median(warm["later"]),
        }
        if new:
            times["first run, new shape"] = new[0]["first"]
            times["steady, new shape"] = statistics.median(new[0]["later"])
        return times

    def _call(self, function: Callable[..., Any], home: Path, *arguments: object) -> Any:
        """Whatever the process caches, in shadercache or in the driver, goes under `home`."""
        home.mkdir(exist_ok=True)
        caches = {"XDG_CACHE_HOME": str(home), "SHADERCACHE_DIR": str(_store(home))}
        return fresh(function, *arguments, **caches, **self.driver)


def _store(home: Path) -> Path:
    return home / "shadercache"


def _medians(samples: Sequence[Times]) -> Times:
    return {name: statistics.median(times[name] for times in samples) for name in samples[0]}
