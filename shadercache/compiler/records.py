"""What the compiler is asked, and what it reports."""

from dataclasses import dataclass, field
from typing import Literal

from shadercache.device import Device


@dataclass(frozen=True)
class Request:
    """Which device to compile for, and how. With no `workers`, the calling process compiles."""

    backend: str
    device: Device | str | None
    workers: int
    progress: bool
    opengl_first: bool = False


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
    """`seconds` is what the driver took this time, and `reason` says why it had to compile.

    "primed" stands in for "cached" on a driver whose machine code cannot be captured.
    `started` is by `time.perf_counter`, and `worker` is a process's id, unless it is the caller's.
    """

    name: str
    key: str
    status: Literal["compiled", "cached", "primed"]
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
