"""Launches, the host's time and registers, on AMD's drivers with no GPU.

They compile for a navi21 and execute nothing, so the time of a run is the host's alone.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from bench import drivers
from bench.harness import Harness
from bench.models import RealModel
from bench.parts.case import of_baseline
from bench.probes.host import time_host
from bench.probes.registers import register_counts
from bench.probes.runtimes import BACKENDS
from bench.results import Figures
from bench.schedule import Comparison, TrialError

NAVI21 = "navi21"


def host(harness: Harness, baseline: Harness, models: Sequence[RealModel]) -> Iterator[Comparison]:
    now, before = (each.on_driver(drivers.amd_variables(NAVI21)) for each in (harness, baseline))
    for model in models:
        trials = {}
        for backend in BACKENDS:
            trials[backend] = partial(_time, now, model, backend)
            trials[of_baseline(backend)] = partial(_time, before, model, backend)
        yield Comparison("host", model.name, trials)


def registers(harness: Harness) -> Iterator[Comparison]:
    amd = harness.on_driver(drivers.amd_variables(NAVI21) | {"RADV_DEBUG": "shaderstats,nocache"})
    yield Comparison("registers", "catalogue", {NAVI21: partial(_spills, amd)}, costly=True)


def _time(harness: Harness, model: RealModel, backend: str) -> Figures:
    inputs = harness.saved(model.inputs(model.timed[0][0]))
    found = harness.call(harness.kept_caches(backend), time_host, backend, model.fetch(), inputs)
    return dict(found["figures"])


def _spills(harness: Harness) -> Figures:
    """Return the registers that each program spills."""
    with harness.empty_caches() as caches:
        programs = harness.call(caches, register_counts)
    if silent := [name for name, counts in programs.items() if "Spilled VGPRs" not in counts]:
        raise TrialError(f"RADV printed no statistics for {silent[0]}")
    return {name: n["Spilled VGPRs"] + n["Spilled SGPRs"] for name, n in programs.items()}
