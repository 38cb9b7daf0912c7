"""The models beside the peers and the baseline, and how times grow with the batch and graph."""

from collections.abc import Iterator, Sequence

from bench.harness import Harness
from bench.models import MODELS, RealModel
from bench.models.chain import chain
from bench.parts.case import BenchmarkCase, of_baseline, subject_of
from bench.probes.runtimes import BACKENDS, CPU, NCNN, WEBGPU
from bench.schedule import Comparison


def speed(
    harness: Harness, models: Sequence[RealModel], default_backend: str
) -> Iterator[Comparison]:
    for model in models:
        runtimes = [*BACKENDS, WEBGPU, *[NCNN] * model.vision, CPU]
        for shapes in model.timed:
            trials = BenchmarkCase(harness, model, shapes, default_backend).trials(runtimes)
            yield Comparison("speed", subject_of(model, shapes[0]), trials)


def gpu_speed(
    harness: Harness, models: Sequence[RealModel], runtimes: Sequence[str]
) -> Iterator[Comparison]:
    """The first of `runtimes` is the default backend."""
    for model in models:
        for shape, *_ in model.timed:
            case = BenchmarkCase(harness, model, [shape], runtimes[0], programs=True)
            yield Comparison("speed", subject_of(model, shape), case.trials(runtimes))


def regression(
    harness: Harness, baseline: Harness, models: Sequence[RealModel], default_backend: str
) -> Iterator[Comparison]:
    for model in models:
        for shape, *_ in model.timed:
            now, before = (
                BenchmarkCase(each, model, [shape], default_backend).trials(BACKENDS)
                for each in (harness, baseline)
            )
            trials = {}
            for backend in BACKENDS:
                trials |= {backend: now[backend], of_baseline(backend): before[backend]}
            yield Comparison("regression", subject_of(model, shape), trials)


def growth(harness: Harness, default_backend: str) -> Iterator[Comparison]:
    """Each subject is followed by the one that is ten times its size."""
    batches = [(MODELS["minilm"], (batch, 16)) for batch in (1, 10)]
    chains = [(model, model.shapes[0]) for model in map(chain, (300, 3000))]
    for model, shape in [*batches, *chains]:
        trials = BenchmarkCase(harness, model, [shape], default_backend).trials([*BACKENDS, WEBGPU])
        yield Comparison("growth", subject_of(model, shape), trials, costly=True)
