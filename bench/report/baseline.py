"""The figures whose targets are shares of an earlier commit's."""

from bench.models.architectures import DECODER, DETECTOR, MINILM, NARROW_VIT
from bench.parts.case import of_baseline
from bench.parts.host import NAVI21
from bench.probes.runtimes import BACKENDS
from bench.report.table import Cell, Table, Verdict, number
from bench.results import Results

_FIXED_SHAPES, _OPEN_SHAPES = 0.3, 0.6
_HOST_TARGETS = {
    "launches": {"selfie": 0.75, MINILM.name: 0.6, NARROW_VIT.name: 0.5, DECODER.name: 0.4},
    "first run": {
        **dict.fromkeys(["selfie", MINILM.name, NARROW_VIT.name], _FIXED_SHAPES),
        **dict.fromkeys([DETECTOR.name, DECODER.name], _OPEN_SHAPES),
    },
    "new token": {DECODER.name: 0.12},
}
_MOST_REGRESSION = 1.1


def host_targets(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for figure, targets in _HOST_TARGETS.items():
        for model in results.subjects("host"):
            most = targets.get(model)
            changes = [_change(results, "host", model, each, figure, most) for each in BACKENDS]
            rows.append([figure.capitalize(), model, f"{most or '-'}", *changes])
    caption = (
        f"Launches and the host's milliseconds on AMD's drivers, from {results.setup.baseline}."
    )
    return Table(caption, ["Figure", "Model", "At most", *BACKENDS], rows, labels=3)


def register_targets(results: Results) -> Table:
    spills = results.medians("registers", "catalogue", NAVI21)
    spilling = [f"{name} ({count:g})" for name, count in spills.items() if count]
    rows: list[list[Cell]] = [
        [NAVI21, len(spills), Verdict(", ".join(spilling) or "none", not spilling)]
    ]
    header = ["GPU", "Programs", "Those that spill registers"]
    return Table("The catalogue as RADV compiles it.", header, rows if spills else [])


def regression_targets(results: Results) -> Table:
    figures = ("cold", "warm", "steady")
    rows: list[list[Cell]] = [
        [
            subject,
            backend,
            *(
                _change(results, "regression", subject, backend, figure, _MOST_REGRESSION)
                for figure in figures
            ),
        ]
        for subject in results.subjects("regression")
        for backend in BACKENDS
    ]
    caption = (
        f"Milliseconds, from {results.setup.baseline}. The target is at most {_MOST_REGRESSION}x."
    )
    return Table(caption, ["Model", "Backend", *map(str.capitalize, figures)], rows, labels=2)


def _change(
    results: Results, part: str, subject: str, backend: str, figure: str, most: float | None
) -> Cell:
    before, now = (
        results.medians(part, subject, runtime).get(figure)
        for runtime in (of_baseline(backend), backend)
    )
    if not before or now is None:
        return None
    text = f"{number(before)} to {number(now)} ({now / before:.2f}x)"
    return Verdict(text, now / before <= most) if most else text
