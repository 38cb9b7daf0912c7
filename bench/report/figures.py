"""The figures that have no target."""

from bench.parts.arithmetic import COUNTED, PEAK
from bench.parts.catalogue import ONE, WHOLE
from bench.probes.runtimes import BACKENDS, CPU, NCNN, WEBGPU
from bench.report.table import Cell, Table, number, quotient
from bench.results import Results

_TIMES = {"Cold": "cold", "Warm": "warm", "Steady": "steady"}


def setup(results: Results) -> Table:
    found = results.setup
    rows = [
        ["Machine", f"{found.processor}, {found.cores} cores, {found.system}"],
        *([f"Device of {backend}", device] for backend, device in found.devices.items()),
        ["Default backend", found.default_backend],
        ["Versions", ", ".join(map(" ".join, found.versions.items()))],
    ]
    return Table("The set-up.", ["Part", "Value"], rows, labels=2)


def failures(results: Results) -> Table:
    rows = [[each.part, each.subject, each.runtime, each.failure] for each in results.failures()]
    return Table("Not measured.", ["Part", "Subject", "Runtime", "Reason"], rows, labels=4)


def times(results: Results) -> Table:
    columns = {
        **_TIMES,
        "First run at a new shape": "first run, new shape",
        "Steady there": "steady, new shape",
        "Peak MiB": "peak memory",
    }
    rows = [
        [subject, runtime, *map(results.medians("speed", subject, runtime).get, columns.values())]
        for subject in results.subjects("speed")
        for runtime in (*BACKENDS, WEBGPU, NCNN, CPU)
    ]
    return Table("Times in milliseconds.", ["Model", "Runtime", *columns], rows, labels=2)


def growth(results: Results) -> Table:
    subjects = results.subjects("growth")
    rows: list[list[Cell]] = []
    for pair in zip(subjects[::2], subjects[1::2], strict=False):
        for runtime in (*BACKENDS, WEBGPU):
            small, large = (results.medians("growth", subject, runtime) for subject in pair)
            if small and large:
                changes = [_change(small[name], large[name]) for name in _TIMES.values()]
                rows.append([" to ".join(pair), runtime, *changes])
    return Table("Milliseconds, and the factor.", ["Growth", "Runtime", *_TIMES], rows, labels=2)


def arithmetic(results: Results) -> Table:
    runtimes = (*BACKENDS, WEBGPU, NCNN)
    peaks = [results.medians("arithmetic", PEAK, runtime).get("GFLOP/s") for runtime in runtimes]
    best = max(filter(None, peaks), default=None)
    rows: list[list[Cell]] = [[PEAK.capitalize(), None, *peaks]]
    for subject in results.subjects("speed"):
        work = results.medians("arithmetic", subject, COUNTED).get("MFLOP")
        steady = [results.medians("speed", subject, runtime).get("steady") for runtime in runtimes]
        rows.append([subject, work, *(_rate(quotient(work, each), best) for each in steady)])
    caption = "GFLOP/s, and the share of the bare shader's best."
    return Table(caption, ["Work", "MFLOP", *runtimes], rows)


def programs(results: Results) -> Table:
    columns = [results.medians("catalogue", backend, ONE) for backend in BACKENDS]
    names = sorted({name for column in columns for name in column} - {WHOLE})
    names.sort(key=lambda name: -sum(column.get(name, 0) for column in columns))
    rows = [[f"`{name}`", *(column.get(name) for column in columns)] for name in names]
    return Table("Milliseconds to compile, with one worker.", ["Program", *BACKENDS], rows)


def _change(before: float, after: float) -> str:
    return f"{number(before)} to {number(after)} ({after / before:.1f}x)"


def _rate(rate: float | None, best: float | None) -> str | None:
    return f"{rate:.1f} ({rate / best:.0%})" if rate and best else None
