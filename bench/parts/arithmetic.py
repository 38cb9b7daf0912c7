"""The floating-point operations in each model, and the best rate that the device can reach."""

from collections.abc import Iterator, Sequence
from functools import partial

from bench.harness import Harness
from bench.models import RealModel, Shape
from bench.models.operations import count_operations
from bench.parts.case import subject_of
from bench.probes.arithmetic import peak_gflops
from bench.probes.runtimes import BACKENDS
from bench.results import Figures
from bench.schedule import Comparison

PEAK = "bare multiply-add shader"
COUNTED = "counted"


def arithmetic(harness: Harness, models: Sequence[RealModel]) -> Iterator[Comparison]:
    yield Comparison("arithmetic", PEAK, {each: partial(_peak, harness, each) for each in BACKENDS})
    for model in models:
        for shape, *_ in model.timed:
            trials = {COUNTED: partial(_count, model, shape)}
            yield Comparison("arithmetic", subject_of(model, shape), trials, costly=True)


def _peak(harness: Harness, backend: str) -> Figures:
    return {"GFLOP/s": harness.call(harness.kept_caches(backend), peak_gflops, backend)}


def _count(model: RealModel, shape: Shape) -> Figures:
    return {"MFLOP": count_operations(model.fetch(), model.inputs(shape)) / 1e6}
