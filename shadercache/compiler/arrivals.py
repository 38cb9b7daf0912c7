"""How each program became machine code, and what that adds up to."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from shadercache.backends import is_capturable
from shadercache.cache import Totals
from shadercache.compiler.capture import Build
from shadercache.compiler.lookup import STALE, kind_of
from shadercache.compiler.records import LoadStats, ProgramInfo, ProgramReport
from shadercache.device import Device


@dataclass(frozen=True)
class Arrival:
    """Only a program that was compiled has a `reason`."""

    program: ProgramInfo
    origin: Literal["compiled", "disk", "memory", "remote"]
    seconds: float = 0.0
    reason: str | None = None
    builds: tuple[Build, ...] = ()
    """A worker's, this process's, or both."""
    compile_seconds: float | None = None
    """What compiling it took, whenever that was."""

    def report(self, device: Device) -> ProgramReport:
        name, key = self.program.name, self.program.key
        timing = next(((x.started, x.priming_seconds, x.worker) for x in self.builds), ())
        if self.origin == "compiled":
            return ProgramReport(name, key, "compiled", self.seconds, self.reason, *timing)
        return ProgramReport(
            name, key, "cached" if is_capturable(device) else "primed", self.seconds, None, *timing
        )


def stats_of(arrivals: Collection[Arrival]) -> LoadStats:
    origins: list[str] = [arrival.origin for arrival in arrivals]
    return LoadStats(*map(origins.count, ("compiled", "disk", "memory", "remote")))


def totals_of(arrivals: Collection[Arrival]) -> Totals:
    misses = [each for each in arrivals if each.origin == "compiled"]
    hits = [each for each in arrivals if each.origin in ("disk", "remote")]
    return Totals(
        hits=len(hits),
        misses=len(misses),
        compile_seconds=sum(miss.seconds for miss in misses),
        saved_seconds=sum(max(0, (hit.compile_seconds or 0) - hit.seconds) for hit in hits),
        reasons=dict(Counter(kind_of(miss.reason or STALE) for miss in misses)),
    )
