"""What the compiler is asked, and what it reports."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from shadercache.device import Device

if TYPE_CHECKING:
    from shadercache.backends.driver_cache import Build

Status = Literal["compiled", "cached", "primed"]


@dataclass(frozen=True)
class Request:
    """Which device to compile for, and with how many threads or processes at most."""

    backend: str
    device: Device | str | None
    workers: int
    progress: bool


@dataclass(frozen=True)
class ProgramInfo:
    """`source` is the text that the driver compiles, and `key` names it in the cache."""

    name: str
    key: str
    source: str = field(repr=False)


@dataclass(frozen=True)
class LoadStats:
    """How many of a model's programs arrived in each way."""

    compiled: int = 0
    from_disk: int = 0
    from_memory: int = 0
    from_remote: int = 0


@dataclass(frozen=True)
class ProgramReport:
    """`seconds` is what the driver took this time, and `reason` says why the cache did not do.

    "primed" stands in for "cached" where the machine code is in the driver's own cache.
    `started` is by `time.perf_counter`, and `worker` is a process's id, unless it is the caller's.
    """

    name: str
    key: str
    status: Status
    seconds: float
    reason: str | None
    started: float | None = None
    priming_seconds: float = 0.0
    worker: int | None = None


@dataclass(frozen=True)
class CompileReport:
    device: Device
    seconds: float
    programs: tuple[ProgramReport, ...]

    @property
    def compiled(self) -> int:
        return sum(program.status == "compiled" for program in self.programs)

    @property
    def cached(self) -> int:
        return len(self.programs) - self.compiled


@dataclass(frozen=True)
class LoadRecord:
    """How one program became machine code. Only one that was compiled has a `reason`."""

    program: ProgramInfo
    origin: Literal["compiled", "disk", "memory", "remote"]
    primed: bool
    compile_seconds: float
    """What compiling it took, whenever that was."""
    reason: str | None = None
    builds: tuple[Build, ...] = ()
    """A worker's, this process's, or both."""

    @property
    def seconds(self) -> float:
        return self.builds[0].seconds if self.builds else 0.0

    def report(self) -> ProgramReport:
        hit: Status = "primed" if self.primed else "cached"
        return ProgramReport(
            self.program.name,
            self.program.key,
            "compiled" if self.origin == "compiled" else hit,
            self.seconds,
            self.reason,
            *next(((x.started, x.priming_seconds, x.worker) for x in self.builds), ()),
        )


def stats_of(records: Iterable[LoadRecord]) -> LoadStats:
    origins: list[str] = [record.origin for record in records]
    return LoadStats(*map(origins.count, ("compiled", "disk", "memory", "remote")))
