"""The models beside the peers, and how the times grow with the batch and the graph."""

from collections.abc import Iterator, Sequence

from bench.harness import Harness
from bench.models import MODELS, RealModel
from bench.models.chain import chain
from bench.parts.case import BenchmarkCase, subject_of
from bench.probes.runtimes import BACKENDS, CPU, NCNN, SERIAL, WEBGPU
from bench.schedule import Comparison


def speed(
    harness: Harness, models: Sequence[RealModel], default_backend: str
) -> Iterator[Comparison]:
    for model in models:
        runtimes = [*BACKENDS, SERIAL, WEBGPU, *[NCNN] * model.vision, CPU]
        for shapes in model.timed:
            trials = BenchmarkCase(harness, model, shapes, default_backend).trials(runtimes)
            yield Comparison("speed", subject_of(model, shapes[0]), trials)


def growth(harness: Harness, default_backend: str) -> Iterator[Comparison]:
    """Each subject is followed by the one that is ten times its size."""
    batches = [(MODELS["minilm"], (batch, 16)) for batch in (1, 10)]
    chains = [(model, model.shapes[0]) for model in map(chain, (300, 3000))]
    for model, shape in [*batches, *chains]:
        trials = BenchmarkCase(harness, model, [shape], default_backend).trials([*BACKENDS, WEBGPU])
        yield Comparison("growth", subject_of(model, shape), trials, costly=True)
