"""The tables of a run on a GPU."""

import math
from collections.abc import Iterator

from bench.parts.products import PLANNED
from bench.probes.runtimes import BACKENDS, PYTORCH, WEBGPU
from bench.report.table import Cell, Table, Verdict, at_most, quotient
from bench.results import Results

_MOST_OF_PEER = 0.4
_MOST_OF_WGPU = 1.4
_SELFIE_STARTS = {"cold": 1.0, "warm": 0.9}
# A driver whose compiler has merely warmed up gains up to three times.
_MOST_WARM_SHARE = 0.25
_LEAST_TERAFLOPS, _ON_DEVICES = 30, ("H100", "H200")
_TIMER = "device timer"


def times(results: Results) -> Table:
    figures = ("cold", "warm", "first run, warm", "steady")
    rows = [
        [subject, runtime, *map(results.medians("speed", subject, runtime).get, figures)]
        for subject in results.subjects("speed")
        for runtime in (*results.setup.devices, WEBGPU, PYTORCH)
    ]
    header = ["Model", "Runtime", *map(str.capitalize, figures)]
    return Table("Times in milliseconds.", header, rows, labels=2)


def speed_targets(results: Results) -> Table:
    return Table(
        "Ratios of medians.", ["Ratio", "Model", "At most", "Result"], [*_ratios(results)], 3
    )


def warm_starts(results: Results) -> Table:
    """A start that claims to compile nothing must also spend little time on its programs."""
    rows: list[list[Cell]] = []
    for subject in results.subjects("speed"):
        for backend in BACKENDS:
            if found := results.medians("speed", subject, backend):
                cold, warm = found["all programs, cold"], found["all programs, warm"]
                compiled = at_most(found["compiled, warm"], 0, "g")
                share = at_most(warm / cold, _MOST_WARM_SHARE)
                rows.append([subject, backend, compiled, cold, warm, share])
    header = ["Model", "Backend", "Compiled when warm", "Cold", "Warm"]
    caption = "The driver's milliseconds for all of a load's programs."
    return Table(caption, [*header, f"Warm / cold, at most {_MOST_WARM_SHARE}"], rows, labels=2)


def large_products(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for subject in results.subjects("products"):
        for backend, device in results.setup.devices.items():
            if found := results.medians("products", subject, backend):
                rate = 2 * math.prod(map(int, subject.split("x"))) / found[PLANNED] / 1e6
                has_target = backend == "wgpu" and any(name in device for name in _ON_DEVICES)
                cell = Verdict(f"{rate:.1f}", rate >= _LEAST_TERAFLOPS) if has_target else rate
                rows.append([subject, backend, _clock(found[_TIMER]), cell])
    caption = (
        f"A large product. wgpu's target is {_LEAST_TERAFLOPS} on an {' or '.join(_ON_DEVICES)}."
    )
    return Table(caption, ["Product", "Backend", "Clock", "TFLOP/s"], rows, labels=3)


def tiles(results: Results) -> Table:
    found = {
        (subject, backend): times
        for backend in results.setup.devices
        for subject in results.subjects("tiles")
        if (times := results.medians("tiles", subject, backend))
    }
    names = sorted({name for times in found.values() for name in times} - {PLANNED, _TIMER})
    rows: list[list[Cell]] = []
    for labels, times in found.items():
        best = min(times.keys() & names, key=times.__getitem__)
        verdict = [best, f"{times[PLANNED] / times[best]:.2f}"]
        rows.append([*labels, _clock(times[_TIMER]), *verdict, *map(times.get, [PLANNED, *names])])
    header = ["Product", "Backend", "Clock", "Best", "Planned / best", "Planned", *names]
    caption = "Microseconds for rows x depth x columns, by tile and, after a slash, parts."
    return Table(caption, header, rows, labels=3)


def _ratios(results: Results) -> Iterator[list[Cell]]:
    subjects = results.subjects("speed")
    targets = [
        ("steady", "wgpu", WEBGPU, _MOST_OF_PEER, subjects),
        ("steady", "moderngl", "wgpu", _MOST_OF_WGPU, subjects),
        *(
            (figure, backend, WEBGPU, most, [s for s in subjects if s.startswith("selfie ")])
            for figure, most in _SELFIE_STARTS.items()
            for backend in BACKENDS
        ),
    ]
    for figure, runtime, other, most, its_subjects in targets:
        for subject in its_subjects:
            pair = (
                results.medians("speed", subject, each).get(figure) for each in (runtime, other)
            )
            title = f"{figure.capitalize()}, {runtime} / {other}"
            yield [title, subject, str(most), at_most(quotient(*pair), most)]


def _clock(is_the_devices: float) -> str:
    """The host's clock includes a round trip, which can be longer than a small product."""
    return "device" if is_the_devices else "host"
