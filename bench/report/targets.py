"""The figures that have targets, each with its verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from bench.parts.background import CPU_ALONE, FALLBACK
from bench.parts.catalogue import ONE, TWO, WHOLE
from bench.parts.commands import BASELINE
from bench.probes.frames import ON_DEVICE
from bench.probes.runtimes import BACKENDS, NCNN, WEBGPU
from bench.report.table import Cell, Table, Verdict, at_most, quotient
from bench.results import Figures, Results

_MOST_PROGRAMS = {"selfie": 10, "selfie-landscape": 10, "resnet18": 8, "minilm": 12}
_MOST_IN_CATALOGUE = 63
_LEAST_SPEED_UP = 1.6
_MOST_MEMORY_GROWTH = 1.1
_LONGEST_PAUSE_MS = 50
_MOST_FALLBACK_START = 1.5
_MOST_FRAME_TIME = 0.8
_COMMANDS = {"--help": 1.5, "ls": 3.0, "stats": 3.0}
_HEADER = ("Figure", "Target", "Measured", "Result")


@dataclass(frozen=True)
class _Ratio:
    """One of our figures over the same of a peer."""

    title: str
    figure: str
    peer: str
    most: float
    most_by_default: float | None = None


@dataclass(frozen=True)
class _Allowance:
    """A first run, against so many steady runs and so many milliseconds."""

    figure: str
    steady: str
    runs: float
    milliseconds: float


_RATIOS = (
    _Ratio("Cold start", "cold", WEBGPU, 0.6),
    _Ratio("Warm start", "warm", WEBGPU, 1.0, most_by_default=0.7),
    _Ratio("Steady", "steady", WEBGPU, 0.5),
    _Ratio("Steady", "steady", NCNN, 1.0),
    _Ratio("Peak memory", "peak memory", WEBGPU, 1.0),
)
_CHAT_RATIOS = (
    _Ratio("Process start to first token, cold, ms", "first token, cold", WEBGPU, 0.6),
    _Ratio("Process start to first token, warm, ms", "first token, warm", WEBGPU, 0.6),
    _Ratio("The prompt's run alone, ms", "prompt", WEBGPU, 0.6),
    _Ratio("A later token, ms", "later token", WEBGPU, 0.5),
    _Ratio("Peak memory, MiB", "peak memory", WEBGPU, 0.8),
)
_ALLOWANCES = (
    _Allowance("first run, cold", "steady", 1.5, 20),
    _Allowance("first run, warm", "steady", 1.5, 20),
    _Allowance("first run, new shape", "steady, new shape", 1.2, 10),
)


def speed_targets(results: Results) -> Table:
    subjects = results.subjects("speed")

    def figure(subject: str, runtime: str, name: str) -> float | None:
        return results.medians("speed", subject, runtime).get(name)

    rows: list[list[Cell]] = []
    for target in _RATIOS:
        for backend in BACKENDS:
            is_default = backend == results.setup.default_backend
            most = (is_default and target.most_by_default) or target.most
            ratios = [
                quotient(figure(s, backend, target.figure), figure(s, target.peer, target.figure))
                for s in subjects
            ]
            rows.append(_row(f"{target.title} / {target.peer}", backend, most, ratios))
    for each in _ALLOWANCES:
        title = f"{each.figure.capitalize()} / ({each.runs} x steady + {each.milliseconds} ms)"
        for backend in BACKENDS:
            shares = [_share(results.medians("speed", s, backend), each) for s in subjects]
            rows.append(_row(title, backend, 1.0, shares))
    header = ["Ratio", "Backend", "At most", *subjects]
    return Table("Ratios of medians.", header, rows if subjects else [], labels=3)


def chat_targets(results: Results) -> Table:
    peer, *ours = (results.medians("chat", "smollm2", each) for each in (WEBGPU, *BACKENDS))
    rows: list[list[Cell]] = []
    for target in _CHAT_RATIOS:
        theirs, figures = peer.get(target.figure), [each.get(target.figure) for each in ours]
        ratios = [at_most(quotient(figure, theirs), target.most) for figure in figures]
        rows.append([target.title, str(target.most), theirs, *figures, *ratios])
    rates = [quotient(1000, each.get("later token")) for each in (peer, *ours)]
    rows.append(["Tokens a second", "-", *rates, None, None])
    header = ["Figure", "At most", WEBGPU, *BACKENDS, *(f"Ratio, {each}" for each in BACKENDS)]
    return Table("SmolLM2-135M in 4 bits, on a prompt of 15 tokens.", header, rows, labels=2)


def compile_targets(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for name in results.subjects("compiles"):
        most = _MOST_PROGRAMS.get(name)
        for backend in BACKENDS:
            if counts := results.medians("compiles", name, backend):
                programs = counts["programs"]
                rows.append(
                    [
                        name,
                        backend,
                        counts["shapes"],
                        Verdict(f"{programs:g} of {most}", programs <= most) if most else programs,
                        counts["pairs"],
                        at_most(counts["during_load"], 0, "g"),
                        at_most(counts["during_runs"], 0, "g"),
                        counts["control"],
                    ]
                )
    files = ["Files in a warm `load`", "Files in `run`", "Files for the control"]
    header = ["Model", "Backend", "Shapes", "Programs", "Pairs served", *files]
    return Table("Programs, of those allowed, and files that the driver wrote.", header, rows, 2)


def background_targets(results: Results) -> Table:
    subjects = results.subjects("background")

    def figures(runtime: str, name: str) -> list[float | None]:
        return [results.medians("background", subject, runtime).get(name) for subject in subjects]

    rows: list[list[Cell]] = [
        [title, backend, f"{_LONGEST_PAUSE_MS}"]
        + [at_most(time, _LONGEST_PAUSE_MS, ".0f") for time in figures(backend, name)]
        for name, title in (("return", "`load` returns, ms"), ("stall", "Longest stall, ms"))
        for backend in BACKENDS
    ]
    starts = list(map(quotient, figures(FALLBACK, "start"), figures(CPU_ALONE, "start")))
    rows.append(
        _row(f"First result, `{FALLBACK}` / `{CPU_ALONE}`", "auto", _MOST_FALLBACK_START, starts)
    )
    header = ["Figure", "Backend", "At most", *subjects]
    return Table("A cold load beside a 60 Hz loop.", header, rows if subjects else [], labels=3)


def frame_targets(results: Results) -> Table:
    return Table(
        "From a frame's texture to its mask's.", _HEADER, [*_frame_rows(results)], labels=3
    )


def catalogue_targets(results: Results) -> Table:
    return Table("The catalogue.", _HEADER, [*_catalogue_rows(results)], labels=3)


def memory_targets(results: Results) -> Table:
    return Table("Memory.", _HEADER, [*_memory_rows(results)], labels=3)


def command_targets(results: Results) -> Table:
    return Table("The commands.", _HEADER, [*_command_rows(results)], labels=3)


def _frame_rows(results: Results) -> Iterator[list[Cell]]:
    for subject, backend in product(results.subjects("frames"), BACKENDS):
        times = results.medians("frames", subject, backend)
        for resizer in sorted(times.keys() - {ON_DEVICE}):
            title = f"{subject} on the device / through NumPy and {resizer}, {backend}"
            yield _pair_row(title, times[ON_DEVICE], times[resizer], "ms", _MOST_FRAME_TIME)


def _catalogue_rows(results: Results) -> Iterator[list[Cell]]:
    for backend in results.subjects("catalogue"):
        one, two = (results.medians("catalogue", backend, runtime) for runtime in (ONE, TWO))
        if one and two:
            speed_up = one[WHOLE] / two[WHOLE]
            yield [
                f"`precompile --all`, one worker / two, {backend}",
                f"at least {_LEAST_SPEED_UP}",
                f"{one[WHOLE] / 1000:.1f} / {two[WHOLE] / 1000:.1f} s",
                Verdict(f"{speed_up:.2f}", speed_up >= _LEAST_SPEED_UP),
            ]
            programs = at_most(len(one.keys() - {WHOLE}), _MOST_IN_CATALOGUE, "g")
            target = f"at most {_MOST_IN_CATALOGUE}"
            yield [f"Programs in the catalogue, {backend}", target, "", programs]


def _memory_rows(results: Results) -> Iterator[list[Cell]]:
    for name in results.subjects("memory"):
        for backend in BACKENDS:
            if sizes := results.medians("memory", name, backend):
                title = f"Memory after 1,000 shapes / the largest alone, {name}, {backend}"
                pair = sizes["all shapes"], sizes["largest alone"]
                yield _pair_row(title, *pair, "MiB", _MOST_MEMORY_GROWTH)


def _command_rows(results: Results) -> Iterator[list[Cell]]:
    baseline = results.medians("commands", "start-up", BASELINE)
    for name, most in _COMMANDS.items():
        if baseline and (command := results.medians("commands", "start-up", name)):
            title = f"`shadercache {name}` / `{BASELINE}`"
            yield _pair_row(title, command["time"], baseline["time"], "ms", most)


def _pair_row(title: str, figure: float, by: float, unit: str, most: float) -> list[Cell]:
    measured = f"{figure:,.0f} / {by:,.0f} {unit}"
    return [title, f"at most {most}", measured, at_most(figure / by, most)]


def _row(title: str, backend: str, most: float, ratios: list[float | None]) -> list[Cell]:
    return [title, backend, f"{most:.1f}", *(at_most(ratio, most) for ratio in ratios)]


def _share(times: Figures, allowance: _Allowance) -> float | None:
    if allowance.figure not in times:
        return None
    allowed = allowance.runs * times[allowance.steady] + allowance.milliseconds
    return times[allowance.figure] / allowed
