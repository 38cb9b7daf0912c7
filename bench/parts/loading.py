"""A cold `load` as it is by default, against one with `workers=0` and against a warm one."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from bench import drivers
from bench.harness import Harness
from bench.models import RealModel, Reference
from bench.parts.case import require_right
from bench.probes.loading import time_load
from bench.probes.runtimes import BACKENDS
from bench.results import Figures
from bench.schedule import Comparison

DEFAULT, SERIAL = "default", "workers=0"
MESA_IN_SOFTWARE = {"moderngl": "llvmpipe", "wgpu": "lavapipe"}
AMD = {"moderngl": "radeonsi", "wgpu": "RADV"}


def software_loading(harness: Harness, model: RealModel) -> Iterator[Comparison]:
    """On every driver that works with no GPU."""
    for backend in BACKENDS:
        yield _comparison(harness, model, MESA_IN_SOFTWARE[backend], backend)
    amd = harness.on_driver(drivers.amd_variables())
    for backend in BACKENDS:
        yield _comparison(amd, model, AMD[backend], backend, executes=False)
    swiftshader = harness.on_driver(drivers.swiftshader_variables())
    yield _comparison(swiftshader, model, "SwiftShader", "wgpu")


def loading(harness: Harness, model: RealModel, backends: Sequence[str]) -> Iterator[Comparison]:
    return (_comparison(harness, model, backend, backend) for backend in backends)


def _comparison(
    harness: Harness, model: RealModel, driver: str, backend: str, executes: bool = True
) -> Comparison:
    inputs = model.inputs(model.timed[0][0])
    expected = cache(lambda: Reference(model.fetch()).run(inputs))
    inputs_file, outputs_file = harness.saved(inputs), harness.folder() / "outputs.npz"

    def trial(workers: int | None) -> Figures:
        options = {"backend": backend, "workers": workers}
        with harness.empty_caches() as caches:

            def load() -> Figures:
                files = model.fetch(), inputs_file, outputs_file
                figures: Figures = harness.call(caches, time_load, options, *files)
                if executes:
                    require_right(outputs_file, expected())
                return figures

            return load() if workers == 0 else {**load(), "warm load": load()["load"]}

    trials = {DEFAULT: partial(trial, None), SERIAL: partial(trial, 0)}
    return Comparison("load", f"{model.name}, {driver}", trials)
