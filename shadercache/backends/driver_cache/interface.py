"""What the compiler asks of a driver's cache, and the building that all drivers share."""

import os
import sys
import time
import zlib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue

from shadercache.backends.interface import Backend
from shadercache.device import Device, Shader
from shadercache.errors import CompileError
from shadercache.system.threads import in_background

DriverFiles = Mapping[str, bytes]

# Where the clock has to tell, a hit must be this many times quicker than compiling.
# The real thing is 10 to 50 times quicker, and a driver's warmed-up compiler alone gains up to 3.
HIT_SPEEDUP = 5


@dataclass(frozen=True)
class Job:
    """A program to build. It has `files`, which may be empty, if the cache has an entry for it."""

    shader: Shader
    key: str
    source: str
    """The text that the driver compiles."""
    files: DriverFiles | None = None
    compile_seconds: float = 0.0
    """What compiling took when the entry was made."""


@dataclass(frozen=True)
class Build:
    """How a job went."""

    shader: Shader
    hit: bool | None = False
    """None if the driver gives no sign, so that only a round trip can tell."""
    files: DriverFiles | None = None
    """What the program's entry should hold, or None if no entry would help."""
    primed: bool = False
    """Whether the machine code is out of sight, in the driver's own cache if anywhere."""
    error: str | None = None
    reused: bool = False
    """Whether the process had built it before. `seconds` is then what compiling it once took."""
    started: float = 0.0
    """By `time.perf_counter`, which processes share."""
    seconds: float = 0.0
    priming_seconds: float = 0.0
    working_seconds: float = 0.0
    """`seconds`, less the time spent waiting for a core."""
    process: int = field(default_factory=os.getpid)

    @property
    def worker(self) -> int | None:
        return None if self.process == os.getpid() else self.process


@dataclass(frozen=True)
class Traits:
    """What the compiler must know to decide where programs are built."""

    compiles_at_link: bool = True
    """If so, threads compile in parallel. Otherwise only processes do."""
    restores_while_open: bool = False
    """Whether the open device can take machine code that another process has compiled."""
    captures_here: bool = True
    """If not, machine code can be captured only in a worker."""
    problem: str | None = None
    """Why nothing can be restored, if that is so."""


class DriverCache(ABC):
    """How one kind of driver keeps machine code.

    Which driver will start is unknown until it has, so the static methods of every kind are called
    on the same private folder. An instance serves one open device.
    """

    traits = Traits()

    def __init__(self, backend: Backend, folder: Path | None) -> None:
        self._backend = backend
        self._folder = folder

    @staticmethod
    @abstractmethod
    def recognises(device: Device) -> bool: ...

    @staticmethod
    def variables(folder: Path | None) -> dict[str, str]:
        """Return the environment variables that direct the driver to `folder`."""
        return {}

    @staticmethod  # noqa: B027 - not every driver has files
    def restore(folder: Path, files: DriverFiles) -> None:
        """Write those of the files that are this driver's. A failure costs only a compile."""

    @staticmethod
    def collect(folder: Path) -> dict[str, bytes]:
        """Read the driver's files."""
        return {}

    @staticmethod
    def shared_files(folder: Path) -> dict[str, bytes]:
        """Read the files that hold all programs together, which a driver needs as it starts."""
        return {}

    @staticmethod
    def may_share_files() -> bool:
        """Whether a driver with `shared_files` could start on this machine."""
        return False

    @staticmethod
    def startup_files(folder: Path) -> DriverFiles:
        """Read what the driver compiled for itself. The device has only just opened."""
        return {}

    @abstractmethod
    def build(self, jobs: Sequence[Job], threads: int) -> Iterator[Build]:
        """Turn programs into machine code, with `variables` in force. Calls must not overlap.

        Either every job has files or none has.
        """

    def _build_one(self, job: Job) -> Build:
        """Build and time a program, from its binary if the job has that."""
        binary = (job.files or {}).get(binary_name(job.shader))
        started, worked = time.perf_counter(), time.process_time()
        try:
            priming_seconds = self._backend.build(job.shader, binary, job.source)
        except CompileError as error:
            return Build(job.shader, error=str(error))
        seconds, worked = time.perf_counter() - started, time.process_time() - worked
        return Build(
            job.shader,
            started=started,
            seconds=seconds,
            priming_seconds=priming_seconds,
            # Metal compiles in a process of the system's.
            working_seconds=seconds if sys.platform == "darwin" else min(seconds, worked),
        )

    def _binary_of(self, shader: Shader) -> dict[str, bytes]:
        """Return a built program's binary as a file, if its API has such a thing."""
        binary = self._backend.program_binary(shader)
        return {binary_name(shader): binary} if binary else {}

    def _on_threads(
        self, build: Callable[[Job], Build], jobs: Sequence[Job], threads: int
    ) -> Iterator[Build]:
        """Start the jobs in order, and yield each as it ends."""
        threads = min(threads, len(jobs), self._backend.most_compile_threads)
        if threads <= 1:
            yield from map(build, jobs)
            return
        waiting = deque(jobs)
        finished: SimpleQueue[Build | Future[None]] = SimpleQueue()

        def serve() -> None:
            with self._backend.compile_thread():
                for job in drain(waiting):
                    finished.put(build(job))

        tasks = [in_background(serve) for _ in range(threads)]
        try:
            for task in tasks:
                task.add_done_callback(finished.put)
            for _ in range(len(jobs) + len(tasks)):
                if isinstance(outcome := finished.get(), Build):
                    yield outcome
                else:
                    outcome.result()
        finally:
            waiting.clear()
            wait(tasks)


def drain(jobs: deque[Job]) -> Iterator[Job]:
    """Take jobs from a queue that other threads also take from."""
    with suppress(IndexError):
        while True:
            yield jobs.popleft()


def binary_name(shader: Shader) -> str:
    """Name a program's binary after its text, since the driver would run whichever it was given."""
    return f"linked/{zlib.crc32(shader.wgsl.encode()):08x}"


def write_file(path: Path, content: bytes) -> None:
    """Write all of a driver's file or none. A driver never replaces a truncated one."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError:
        with suppress(OSError):
            path.unlink()
