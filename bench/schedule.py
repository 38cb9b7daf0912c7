"""The order of a run: rounds, in each of which the runtimes of every comparison take turns."""

import math
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from bench.results import Figures, Results


class TrialError(Exception):
    """A runtime crashed, or gave a wrong output."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """A trial for each runtime. One that is `costly` runs only in every third round."""

    part: str
    subject: str
    trials: Mapping[str, Callable[[], Figures]]
    costly: bool = False


def measure(
    comparisons: Sequence[Comparison], results: Results, rounds: int, seconds: float = math.inf
) -> Iterator[None]:
    """Fill `results`, yielding after each trial.

    The first round is always whole. After it, a comparison is left out if it would not end
    within `seconds` of the start, so a slow machine gets fewer samples rather than fewer figures.
    """
    started = time.monotonic()
    took: dict[Comparison, float] = {}

    def say(message: str) -> None:
        elapsed = timedelta(seconds=round(time.monotonic() - started))
        print(f"{elapsed} {message}", file=sys.stderr, flush=True)

    for turn in range(rounds):
        due = [each for each in comparisons if not (each.costly and turn % 3)]
        for number, comparison in enumerate(due, 1):
            title = f"round {turn + 1}/{rounds}, {number}/{len(due)}: {comparison.part}"
            began = time.monotonic()
            if turn and began - started + took[comparison] > seconds:
                say(f"{title}, {comparison.subject}: left out, for lack of time")
                continue
            say(f"{title}, {comparison.subject}")
            # They take turns at going first too, so that drift favours none.
            for runtime in _not_failed(comparison, results)[:: -1 if turn % 2 else 1]:
                say(f"    {runtime}: {_attempt(comparison, runtime, results)}")
                yield
            took[comparison] = time.monotonic() - began


def _not_failed(comparison: Comparison, results: Results) -> list[str]:
    failed = {(each.part, each.subject, each.runtime) for each in results.failures()}
    about = comparison.part, comparison.subject
    return [runtime for runtime in comparison.trials if (*about, runtime) not in failed]


def _attempt(comparison: Comparison, runtime: str, results: Results) -> str:
    try:
        figures = comparison.trials[runtime]()
    except (TrialError, OSError, ValueError, subprocess.SubprocessError) as error:
        reason = str(error) or type(error).__name__
        results.fail(comparison.part, comparison.subject, runtime, reason)
        return f"FAILED: {reason}"
    results.add(comparison.part, comparison.subject, runtime, figures)
    return ", ".join(f"{name} {value:,.0f}" for name, value in list(figures.items())[:3])
