"""What the rest of the library asks of a device, and the bookkeeping that all devices share.

Drivers answer misuse by aborting the process (wgpu) or with silence (OpenGL), so sizes and
lifetimes are checked here, before a driver sees them.
"""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any, TypeVar

from shadercache.backends.batches import BATCH_SECONDS, Batcher, in_parts, size_of
from shadercache.backends.deadline import DeviceLostError, timeouts
from shadercache.backends.host_memory import address_of, forget
from shadercache.backends.parameters import SLOT_BYTES, ParameterRing, pack
from shadercache.backends.recording import Buffer as Buffer
from shadercache.backends.recording import Recording, buffers_of, grid_of
from shadercache.device import Device, Identity, Launch, Limits, Shader, Target
from shadercache.errors import CompileError, DeviceError
from shadercache.system.forking import claim_drivers, is_forked

if TYPE_CHECKING:
    from numpy.typing import NDArray

T = TypeVar("T")

# Shaders index with signed 32-bit integers.
LARGEST_BINDING = 2**31 - 16
_FIRST_ARENA_BYTES = 1024 * SLOT_BYTES
_MOST_QUEUED_BATCHES = 16
_PLACEHOLDER_BYTES = 256
_PIECE_BYTES = 2 << 20


Upload = tuple[Buffer, memoryview]
Read = tuple[Buffer, int]
Lap = tuple[float, float, float | None]
"""A start and an end by `time.perf_counter`, and the seconds by the device's timer, if any."""


class Backend(ABC):
    """An open device. Every public method is safe from any thread."""

    most_compile_threads = 1
    compiler_context: Any = None  # what the compiler knows of the device, which lasts as it does

    def __init__(self, device: Device, identity: Identity, limits: Limits) -> None:
        self.device = device
        self.identity = identity
        self.limits = limits
        self.is_lost = False
        self._programs: dict[Shader, Any] = {}
        self._live: set[Buffer] = set()
        self._queued: list[float] = []  # the seconds of each batch that nobody has waited for
        self._arena = self.allocate(_FIRST_ARENA_BYTES)
        self._ring = ParameterRing(_FIRST_ARENA_BYTES)
        # A round trip now spares the first inference the set-up that transfers do lazily.
        uploads = [(self._arena, memoryview(bytes(4)))]
        self._run(self.record([]), uploads, [(self._arena, _FIRST_ARENA_BYTES)])

    @property
    def target(self) -> Target:
        return Target.of(self.device, self.limits)

    def build(self, shader: Shader, binary: bytes | None = None, source: str = "") -> float:
        """Turn a shader into machine code, unless that is done. Returns the seconds spent priming.

        `binary` is what `program_binary` gave on such a device, and spares the driver the text.
        `source` is what `source_for` gave, and spares this process the rewrite.
        """
        if shader in self._programs:
            return 0.0
        self.require_usable()
        return self._call(self._prime, shader, self._link(shader, binary, source))

    def require_usable(self) -> None:
        claim_drivers()
        if self.is_lost:
            raise self._loss()

    def has_built(self, shader: Shader) -> bool:
        return shader in self._programs

    def synchronised(self) -> AbstractContextManager[None]:
        """Work in this block follows the host's earlier work, and precedes its later work."""
        return nullcontext()

    def compile_thread(self) -> AbstractContextManager[None]:
        """Within this block, the calling thread's builds link in parallel with other threads'."""
        return nullcontext()

    def program_binary(self, shader: Shader) -> bytes | None:
        """Return a built program as its API exports it, if it can. It may hold no machine code."""
        return self._exclusively(self._export, self._program(shader))

    def allocate(self, nbytes: int) -> Buffer:
        """Return a buffer whose contents are undefined."""
        if not 0 < nbytes <= self.limits.binding_bytes:
            raise DeviceError(
                f"cannot allocate {nbytes:,} bytes on {self.device.name}: "
                f"a buffer holds from 1 to {self.limits.binding_bytes:,}"
            )
        buffer = Buffer(nbytes, self._call(self._create_buffer, nbytes))
        self._live.add(buffer)
        return buffer

    def write(self, buffer: Buffer, data: NDArray[Any]) -> None:
        """Fill a buffer from its start, with no more than a piece of `data` in memory twice."""
        self._call(self._write, buffer, data.data)

    def copy(self, source: Buffer, target: Buffer, nbytes: int, offset: int = 0) -> None:
        """Copy from `offset` in one buffer to the start of another, without leaving the device."""
        self._call(self._copy, source, target, nbytes, offset)

    def release(self, buffer: Buffer) -> None:
        if not (self.is_lost or is_forked()):
            with suppress(DeviceLostError):
                self._exclusively(self._release, buffer)

    def record(self, launches: Sequence[Launch[Buffer]]) -> Recording:
        """Prepare launches, each of which may depend on the earlier ones. It never compiles."""
        return self._call(self._record, launches)

    def revise(self, recording: Recording, changes: Mapping[int, Launch[Buffer]]) -> Recording:
        """Return a new recording that has other launches at some positions, and shares the rest."""
        return self._call(self._revise, recording, changes)

    def discard(self, recording: Recording) -> None:
        """Free what a recording holds on the device."""
        if not is_forked():
            recording.steps.clear()

    def run(
        self,
        recording: Recording,
        writes: Sequence[tuple[Buffer, NDArray[Any]]],
        reads: Sequence[Read],
    ) -> list[bytearray]:
        """Upload `writes`, replay, and return the first so many bytes of each of `reads`.

        Other threads use the device between the batches of a long run. With nothing to read, it
        may return before the device has finished.
        """
        return self._run(recording, [(buffer, data.data) for buffer, data in writes], reads)

    def run_timed(
        self,
        recording: Recording,
        writes: Sequence[tuple[Buffer, NDArray[Any]]],
        reads: Sequence[Read],
    ) -> tuple[list[bytearray], list[Lap]]:
        """Like `run`, but it waits for the upload, each launch and the download, and times them."""
        idle, now = self.record([]), time.perf_counter
        started = now()
        self._call(self._load_parameters, recording, 0, recording.batcher.count)
        self.run(idle, writes, [(recording.arena, 4)])
        laps: list[Lap] = [(started, now(), None)]
        laps += [self._call(self._lap, recording, i) for i in range(recording.batcher.count)]
        started = now()
        return self.run(idle, [], reads), [*laps, (started, now(), None)]

    def _call(self, action: Callable[..., T], *arguments: Any) -> T:
        """A device counts as lost if, after a failure, it cannot even return one word."""
        claim_drivers()
        try:
            return self._exclusively(action, *arguments)
        except DeviceLostError:
            raise
        except DeviceError as error:
            if self._live and not self._responds():
                self.is_lost = True
                raise self._loss() from error
            raise

    def _responds(self) -> bool:
        try:
            self._exclusively(self._complete, [], [(self._arena, 4)])
        except DeviceError:
            return False
        return True

    def _timeouts(self) -> Iterator[float]:
        """The steps of one wait for the device, which is lost if they run out."""
        try:
            yield from timeouts(self.device, batches=1 + len(self._queued))
        except DeviceLostError:
            self.is_lost = True
            raise

    def _loss(self) -> DeviceLostError:
        return DeviceLostError(f"{self.device.name} was lost; load the model again")

    def _prime(self, shader: Shader, program: Any) -> float:
        """Dispatch one idle workgroup: some drivers generate no machine code until then."""
        started = time.perf_counter()
        placeholders = tuple(self.allocate(_PLACEHOLDER_BYTES) for _ in shader.writable)
        self._programs[shader] = program
        try:
            idle = Launch(shader, placeholders, bytes(shader.parameter_bytes), workgroups=1)
            self._run(self._record([idle]), [], [(self._arena, 4)])
        except DeviceError as error:
            del self._programs[shader]
            if isinstance(error, DeviceLostError):
                raise
            raise rejection(shader, str(error)) from error
        finally:
            for buffer in placeholders:
                self._release(buffer)
        return time.perf_counter() - started

    def _write(self, buffer: Buffer, data: memoryview) -> None:
        self._require_room(buffer, data.nbytes)
        content = data.cast("B")
        for offset in range(0, len(content), _PIECE_BYTES):
            piece = content[offset : offset + _PIECE_BYTES]
            self._upload_at(buffer, offset, piece)
            forget(piece)

    def _upload_at(self, buffer: Buffer, offset: int, data: memoryview) -> None:
        self._upload(buffer, offset, address_of(data), data.nbytes)

    def _copy(self, source: Buffer, target: Buffer, nbytes: int, offset: int) -> None:
        self._require_room(source, offset + nbytes)
        self._require_room(target, nbytes)
        self._transfer(source, target, nbytes, offset)

    def _release(self, buffer: Buffer) -> None:
        if buffer in self._live:
            self._live.remove(buffer)
            self._destroy_buffer(buffer)

    def _record(self, given: Sequence[Launch[Buffer]]) -> Recording:
        launches = list(given)
        self._require_live(buffers := buffers_of(launches))
        packed = pack(launches)
        if (nbytes := sum(map(len, packed))) > self._arena.nbytes:
            # Earlier recordings keep the old arena. Doubling bounds what those add up to.
            arena = self.allocate(min(2 * nbytes, max(nbytes, self.limits.binding_bytes)))
            self._arena, self._ring = arena, ParameterRing(arena.nbytes)
        parameters = self._ring.place(packed)
        programs = [self._program(launch.shader) for launch in launches]
        grids = [grid_of(launch, self.device, self.limits) for launch in launches]
        steps = list(map(self._prepare, programs, launches, parameters.offsets, grids))
        batcher = Batcher(programs, list(map(size_of, launches)), software=self.device.software)
        return Recording(launches, steps, self._arena, parameters, buffers, batcher)

    def _revise(self, old: Recording, changes: Mapping[int, Launch[Buffer]]) -> Recording:
        launches, steps = old.launches.copy(), old.steps_between(0, len(old.launches))
        for index, launch in changes.items():
            launches[index] = launch
        parameters = old.parameters.revised(changes)
        if parameters is None or old.arena is not self._arena:
            return self._record(launches)
        self._require_live(buffers := buffers_of(launches))
        timings = {}
        for index, launch in changes.items():
            program, grid = self._program(launch.shader), grid_of(launch, self.device, self.limits)
            steps[index] = self._prepare(program, launch, parameters.offsets[index], grid)
            timings[index] = program, size_of(launch)
        batcher = old.batcher.revised(timings)
        return Recording(launches, steps, old.arena, parameters, buffers, batcher)

    def _program(self, shader: Shader) -> Any:
        try:
            return self._programs[shader]
        except KeyError:
            raise CompileError(f"program {shader.name} was launched but never built") from None

    def _run(
        self, recording: Recording, uploads: Sequence[Upload], reads: Sequence[Read]
    ) -> list[bytearray]:
        done, results = self._call(self._run_batch, recording, 0, uploads, reads)
        while done < recording.batcher.count:
            done, results = self._call(self._run_batch, recording, done, [], reads)
        return results

    def _run_batch(
        self, recording: Recording, start: int, uploads: Sequence[Upload], reads: Sequence[Read]
    ) -> tuple[int, list[bytearray]]:
        """Run the batch that begins at `start`. Returns its end, and `reads` if it is the last."""
        batcher = recording.batcher
        for buffer, nbytes in reads:
            self._require_room(buffer, nbytes)
        for buffer, data in uploads:
            self._require_room(buffer, data.nbytes)
            self._upload_at(buffer, 0, data)
        stop = batcher.end_of_batch(start)
        batch, is_last = self._load_parameters(recording, start, stop), stop == batcher.count

        started = time.perf_counter()
        # A software driver shares the host's cores, so an early start gains it nothing.
        *early, rest = [batch] if self.device.software else in_parts(batch)
        for part in early:
            self._submit(part)
        if is_last and not reads and self._leave_queued(batcher, start, stop):
            self._submit(rest)
            return stop, []
        results = self._complete(rest, reads if is_last else [])
        self._queued.clear()
        batcher.learn(start, stop, time.perf_counter() - started)
        return stop, results

    def _leave_queued(self, batcher: Batcher, start: int, stop: int) -> bool:
        """Whether a batch needs no waiting for, because the queue stays short."""
        self._queued.append(batcher.seconds(start, stop))
        return len(self._queued) < _MOST_QUEUED_BATCHES and sum(self._queued) < BATCH_SECONDS

    def _load_parameters(self, recording: Recording, start: int, stop: int) -> Sequence[Any]:
        """Make some of a recording's launches ready to run, and return their steps."""
        steps = recording.steps_between(start, stop)
        self._require_live(recording.buffers)
        recording.parameters.load(start, stop, partial(self._upload_at, recording.arena))
        return steps

    def _lap(self, recording: Recording, index: int) -> Lap:
        (step,) = self._load_parameters(recording, index, index + 1)
        started, seconds = time.perf_counter(), self._time(step)
        return started, time.perf_counter(), seconds

    def _require_room(self, buffer: Buffer, nbytes: int) -> None:
        self._require_live({buffer})
        if not 0 < nbytes <= buffer.nbytes or nbytes % 4:
            raise DeviceError(f"cannot move {nbytes:,} bytes in a buffer of {buffer.nbytes:,}")

    def _require_live(self, buffers: Set[Buffer]) -> None:
        if not buffers <= self._live:
            raise DeviceError("a buffer was used after its release, or on another device")

    @abstractmethod
    def _exclusively(self, action: Callable[..., T], *arguments: Any) -> T:
        """Call `action` with sole use of the device. Calls may nest, and threads take turns.

        It raises `_loss()` rather than enter the driver of a lost device.
        """

    @abstractmethod
    def _link(self, shader: Shader, binary: bytes | None, source: str) -> Any:
        """Return a program. The caller does not have sole use of the device."""

    @abstractmethod
    def _export(self, program: Any) -> bytes | None: ...

    @abstractmethod
    def _create_buffer(self, nbytes: int) -> Any: ...

    @abstractmethod
    def _destroy_buffer(self, buffer: Buffer) -> None: ...

    @abstractmethod
    def _prepare(
        self, program: Any, launch: Launch[Buffer], offset: int, grid: tuple[int, int]
    ) -> Any:
        """Return the step that replays a launch whose parameters are at `offset` in the arena."""

    @abstractmethod
    def _upload(self, buffer: Buffer, offset: int, address: int, nbytes: int) -> None: ...

    @abstractmethod
    def _transfer(self, source: Buffer, target: Buffer, nbytes: int, offset: int) -> None: ...

    @abstractmethod
    def _submit(self, steps: Sequence[Any]) -> None:
        """Start the device on `steps`, and do not wait."""

    @abstractmethod
    def _complete(self, steps: Sequence[Any], reads: Sequence[Read]) -> list[bytearray]:
        """Submit `steps`, wait for all that was submitted, and read back."""

    @abstractmethod
    def _time(self, step: Any) -> float | None:
        """Run one step to its end, and return what the device's timer says that it took."""


@dataclass(frozen=True)
class Adapter:
    """A device that could be opened."""

    device: Device
    open: Callable[[Device], Backend]


@cache
def source_for(backend: str, shader: Shader) -> str:
    """Return the text that a backend hands to its driver."""
    if backend == "wgpu":
        return shader.wgsl
    from shadercache.programs.glsl import to_glsl

    return to_glsl(shader.wgsl)


def rejection(shader: Shader, log: str) -> CompileError:
    return CompileError(f"program {shader.name} did not compile: {log.strip()}")
