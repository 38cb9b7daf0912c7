"""The figures of a case, each beside its target."""

from collections.abc import Callable
from dataclasses import dataclass, field

from bench.compiles import Compiles
from bench.measuring import Case
from bench.sides import BACKENDS, PEER


@dataclass(frozen=True)
class Row:
    """`values` and `met` are by side. A side that could not be measured is in neither."""

    figure: str
    values: dict[str, float]
    target: str = ""
    met: dict[str, bool] = field(default_factory=dict)


def rows_of(case: Case) -> list[Row]:
    rows = [
        _time(case, "cold start"),
        _time(case, "warm start"),
        _first_run(case, "first run, cold", against="steady"),
        _first_run(case, "first run, warm", against="steady"),
        _time(case, "steady"),
        _against_peer(case),
        _first_run(case, "first run, new shape", against="steady, new shape"),
        _time(case, "steady, new shape"),
        *_compiles(case),
        _programs(case),
    ]
    return [row for row in rows if row.values]


def _time(case: Case, name: str) -> Row:
    values = {side: round(times[name], 1) for side, times in case.medians.items() if name in times}
    return Row(f"{name} (ms)", values)


def _first_run(case: Case, name: str, against: str) -> Row:
    row = _time(case, name)
    met = {
        side: times[name] <= 1.5 * times[against] + 20
        for side, times in case.medians.items()
        if side in BACKENDS and name in times
    }
    return Row(row.figure, row.values, "≤ 1.5x steady + 20", met)


def _against_peer(case: Case) -> Row:
    steady = {side: times["steady"] for side, times in case.medians.items()}
    peer = steady.pop(PEER, None)
    ratios = {side: time / peer for side, time in steady.items()} if peer else {}
    return _judged("steady / peer's", ratios, "≤ 1", lambda ratio: ratio <= 1)


def _compiles(case: Case) -> list[Row]:
    """Where the control shows nothing, a count of zero would prove nothing, so it is left out."""
    seen = {side: counts for side, counts in case.compiles.items() if counts.control}

    def none(figure: str, count: Callable[[Compiles], int]) -> Row:
        return _judged(figure, {side: count(seen[side]) for side in seen}, "0", lambda n: n == 0)

    shapes = max((counts.shapes for counts in seen.values()), default=0)
    control: dict[str, float] = {side: counts.control for side, counts in case.compiles.items()}
    return [
        none("driver files, warm load", lambda counts: counts.during_load),
        none(
            f"driver files, {shapes} shape{'s' * (shapes > 1)}", lambda counts: counts.during_runs
        ),
        _judged("driver files, control", control, "> 0", lambda count: count > 0),
    ]


def _programs(case: Case) -> Row:
    programs: dict[str, float] = {side: counts.programs for side, counts in case.compiles.items()}
    if (most := case.most_programs) is None:
        return Row("programs", programs)
    return _judged("programs", programs, f"≤ {most}", lambda count: count <= most)


def _judged(
    figure: str, values: dict[str, float], target: str, meets: Callable[[float], bool]
) -> Row:
    return Row(figure, values, target, {side: meets(value) for side, value in values.items()})
