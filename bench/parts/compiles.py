"""What the driver compiles in a warm `load` and in `run`, and how many programs a model needs."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bench.harness import Harness, call_in_new_process
from bench.models import RealModel
from bench.probes.compiles import watch
from bench.probes.runtimes import BACKENDS
from bench.results import Figures
from bench.schedule import Comparison, TrialError


@dataclass(frozen=True)
class Compiles:
    """What one fresh process did.

    Attributes:
        during_load, during_runs: The files that its driver wrote.
        control: The files written after that, for a shader that no model uses. If there are
            none, this driver's compiles cannot be seen and the other counts mean nothing.
        shapes: How many different ones it ran.
        programs: How many the model needs.
        pairs: The distinct pairs of a program and its parameters that were launched. Each would
            be a program of its own if shapes were written into shaders.
    """

    during_load: int
    during_runs: int
    control: int
    shapes: int
    programs: int
    pairs: int


def compiles(harness: Harness, models: Sequence[RealModel]) -> Iterator[Comparison]:
    for model in models:
        trials = {backend: partial(_count, harness, model, backend) for backend in BACKENDS}
        yield Comparison("compiles", model.name, trials, costly=True)


def count_compiles(model: RealModel, backend: str, cache_dir: Path, **variables: str) -> Compiles:
    """Load the model and run all its shapes, in a process with these environment variables."""
    with tempfile.TemporaryDirectory() as folder:
        files = {shape: Path(folder, f"{shape}.npz") for shape in model.shapes}
        for shape, file in files.items():
            np.savez(file, **model.inputs(shape))
        counts = call_in_new_process(
            watch, model.fetch(), backend, cache_dir, [*files.values()], **variables
        )
    return Compiles(**counts)


def _count(harness: Harness, model: RealModel, backend: str) -> Figures:
    filled = harness.kept_caches(backend)
    harness.python(filled, "-m", "shadercache", "precompile", model.fetch(), f"--backend={backend}")
    cache_dir = harness.variables(filled)["SHADERCACHE_DIR"]
    with harness.empty_caches() as caches:
        counts = count_compiles(model, backend, cache_dir, **harness.variables(caches))
    if not counts.control:
        raise TrialError("the control wrote no file, so this driver's compiles cannot be counted")
    return asdict(counts)
