"""Counting compiles by the files that the driver writes, whatever shadercache itself reports."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import shadercache
from bench.models import RealModel
from shadercache.backends import driver_folder, open_backend
from tests.backends.fresh_process import fresh
from tests.backends.tiny_shaders import ADD
from tests.compiler.witness import Witness


@dataclass(frozen=True)
class Compiles:
    """What one fresh process did. It started with an empty `XDG_CACHE_HOME`.

    Attributes:
        during_load, during_runs: The files that its driver wrote.
        control: The files written after that, for a shader that no model uses. If there are
            none, this driver's compiles cannot be seen and the other counts mean nothing.
        shapes: How many different ones it ran.
        programs: How many the model needs.
    """

    during_load: int
    during_runs: int
    control: int
    shapes: int
    programs: int


def count_compiles(model: RealModel, backend: str, cache_dir: Path, **variables: str) -> Compiles:
    """Load the model and run all its shapes, in a process with these environment variables."""
    with tempfile.TemporaryDirectory() as folder:
        files = {shape: Path(folder, f"{shape}.npz") for shape in model.shapes}
        for shape, file in files.items():
            np.savez(file, **model.inputs(shape))
        counts = fresh(_watch, model.fetch(), backend, cache_dir, [*files.values()], **variables)
    return Compiles(**counts)


def _watch(path: str, backend: Any, cache_dir: str, files: list[str]) -> Compiles:
    witness = Witness()

    def written() -> int:
        driver_folder(backend).take()  # waits for the driver's writing threads
        return int(witness.driver_files())

    # With no workers, whatever the cache lacks is compiled where the witness can see it.
    model = shadercache.load(path, backend=backend, cache_dir=cache_dir, workers=0)
    loaded = written()
    for file in files:
        model.run(dict(np.load(file)))
    ran = written()
    open_backend(backend).build(ADD)
    control = written() - ran
    return Compiles(loaded, ran - loaded, control, len(files), len(model.programs))
