"""What the rest of the library asks of a device, and the bookkeeping that all devices share.

Drivers answer misuse by aborting the process (wgpu) or with silence (OpenGL), so sizes and
lifetimes are checked here, before a driver sees them.
"""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from shadercache.backends.host_memory import address_of, forget
from shadercache.device import Device, Identity, Launch, Limits, Shader, Target
from shadercache.errors import CompileError, DeviceError
from shadercache.system.forking import claim_drivers, is_forked

if TYPE_CHECKING:
    from numpy.typing import NDArray

T = TypeVar("T")

# Shaders index with signed 32-bit integers.
LARGEST_BINDING = 2**31 - 16
# Both APIs cap the alignment of a binding's offset at this, so it suits every device.
_PARAMETER_ALIGNMENT = 256
_FIRST_ARENA_BYTES = 1024 * _PARAMETER_ALIGNMENT
_PLACEHOLDER_BYTES = 256
_PIECE_BYTES = 2 << 20


@dataclass(frozen=True, eq=False, slots=True)
class Buffer:
    nbytes: int
    handle: Any


@dataclass(frozen=True, eq=False, slots=True)
class Recording:
    """A list of launches, reduced to the arguments of the driver calls that replay it."""

    steps: list[Any]
    arena: Buffer
    parameters: bytes
    buffers: frozenset[Buffer]


Upload = tuple[Buffer, memoryview]
Read = tuple[Buffer, int]
Lap = tuple[float, float, float | None]
"""A start and an end by `time.perf_counter`, and the seconds by the device's timer, if any."""


class Backend(ABC):
    """An open device. Every public method is safe from any thread."""

    def __init__(self, device: Device, identity: Identity, limits: Limits) -> None:
        self.device = device
        self.identity = identity
        self.limits = limits
        self.opening_files: Mapping[str, bytes] = {}  # what the driver compiled for itself
        self.is_lost = False
        self._programs: dict[Shader, Any] = {}
        self._live: set[Buffer] = set()
        # All recordings share one arena, and fill it as they run, so bindings can be reused.
        self._arena = self.allocate(_FIRST_ARENA_BYTES)
        # A round trip now spares the first inference the set-up that transfers do lazily.
        self._exclusively(self._run, self._record([]), [], [(self._arena, _FIRST_ARENA_BYTES)])

    @property
    def target(self) -> Target:
        return Target.of(self.device, self.limits)

    def build(self, shader: Shader, linked: bytes | None = None, source: str = "") -> float:
        """Turn a shader into machine code, unless that is done. Returns the seconds spent priming.

        `linked` is what `linked_form` gave on such a device, and spares the driver the text.
        `source` is what `source_for` gave, and spares this process the rewrite.
        """
        return self._call(self._build, shader, linked, source)

    def linked_form(self, shader: Shader) -> bytes | None:
        """A built program as its API exports it, if it can. It may hold no machine code."""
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

    def copy(self, source: Buffer, target: Buffer, nbytes: int) -> None:
        """Copy the start of one buffer to another, without leaving the device."""
        self._call(self._copy, source, target, nbytes)

    def release(self, buffer: Buffer) -> None:
        if not (self.is_lost or is_forked()):
            self._exclusively(self._release, buffer)

    def record(self, launches: Sequence[Launch[Buffer]]) -> Recording:
        """Prepare launches, each of which may depend on the earlier ones. It never compiles."""
        return self._call(self._record, launches)

    def discard(self, recording: Recording) -> None:
        """Free what a recording holds on the device."""
        if not is_forked():
            self._exclusively(recording.steps.clear)

    def run(
        self,
        recording: Recording,
        writes: Sequence[tuple[Buffer, NDArray[Any]]],
        reads: Sequence[Read],
    ) -> list[bytearray]:
        """Upload `writes`, replay, and return the first so many bytes of each of `reads`."""
        uploads = [(buffer, data.data) for buffer, data in writes]
        return self._call(self._run, recording, uploads, reads)

    def run_timed(
        self,
        recording: Recording,
        writes: Sequence[tuple[Buffer, NDArray[Any]]],
        reads: Sequence[Read],
    ) -> tuple[list[bytearray], list[Lap]]:
        """Like `run`, but it waits for the upload, each launch and the download, and times them."""
        uploads = [(buffer, data.data) for buffer, data in writes]
        return self._call(self._run_timed, recording, uploads, reads)

    def _call(self, action: Callable[..., T], *arguments: Any) -> T:
        """A device counts as lost if, after a failure, it cannot even return one word."""
        claim_drivers()
        if not self.is_lost:
            try:
                return self._exclusively(action, *arguments)
            except DeviceError:
                if not self._live or self._responds():
                    raise
                self.is_lost = True
        raise DeviceError(f"{self.device.name} was lost; load the model again")

    def _responds(self) -> bool:
        try:
            self._exclusively(self._submit, [], [(self._arena, 4)])
        except DeviceError:
            return False
        return True

    def _build(self, shader: Shader, linked: bytes | None, source: str) -> float:
        if shader in self._programs:
            return 0.0
        self._programs[shader] = self._link(shader, linked, source)
        started = time.perf_counter()
        try:
            self._prime(shader)
        except DeviceError as error:
            del self._programs[shader]
            raise rejection(shader, str(error)) from error
        return time.perf_counter() - started

    def _prime(self, shader: Shader) -> None:
        """Dispatch one idle workgroup: some drivers generate no machine code until then."""
        placeholders = tuple(self.allocate(_PLACEHOLDER_BYTES) for _ in shader.writable)
        try:
            idle = Launch(shader, placeholders, bytes(shader.parameter_bytes), workgroups=1)
            self._run(self._record([idle]), [], [(self._arena, 4)])
        finally:
            for buffer in placeholders:
                self._release(buffer)

    def _write(self, buffer: Buffer, data: memoryview) -> None:
        self._require_room(buffer, data.nbytes)
        content = data.cast("B")
        for offset in range(0, len(content), _PIECE_BYTES):
            piece = content[offset : offset + _PIECE_BYTES]
            self._upload(buffer, offset, address_of(piece), len(piece))
            forget(piece)

    def _copy(self, source: Buffer, target: Buffer, nbytes: int) -> None:
        self._require_room(source, nbytes)
        self._require_room(target, nbytes)
        self._transfer(source, target, nbytes)

    def _release(self, buffer: Buffer) -> None:
        if buffer in self._live:
            self._live.remove(buffer)
            self._destroy_buffer(buffer)

    def _record(self, launches: Sequence[Launch[Buffer]]) -> Recording:
        buffers = frozenset(buffer for launch in launches for buffer in launch.buffers)
        self._require_live(buffers)
        offsets, parameters = _pack_parameters(launches)
        if len(parameters) > self._arena.nbytes:
            # Earlier recordings keep the old arena. Doubling bounds what those add up to.
            self._arena = self.allocate(
                min(2 * len(parameters), max(len(parameters), self.limits.binding_bytes))
            )
        steps = [
            self._prepare(self._program(launch.shader), launch, offset, self._grid(launch))
            for launch, offset in zip(launches, offsets, strict=True)
        ]
        return Recording(steps, self._arena, parameters, buffers)

    def _program(self, shader: Shader) -> Any:
        try:
            return self._programs[shader]
        except KeyError:
            raise CompileError(f"program {shader.name} was launched but never built") from None

    def _grid(self, launch: Launch[Buffer]) -> tuple[int, int]:
        """Fold the workgroups into as few rows as the device allows, with the least surplus."""
        limit = self.limits.workgroups_per_axis
        rows = max(1, -(-launch.workgroups // limit))
        if rows > limit:
            raise DeviceError(
                f"program {launch.shader.name} needs {launch.workgroups:,} workgroups, "
                f"and {self.device.name} launches at most {limit**2:,}"
            )
        return -(-launch.workgroups // rows), rows

    def _run(
        self, recording: Recording, uploads: Sequence[Upload], reads: Sequence[Read]
    ) -> list[bytearray]:
        self._require_live(recording.buffers)
        if recording.parameters:
            uploads = [(recording.arena, memoryview(recording.parameters)), *uploads]
        for buffer, nbytes in reads:
            self._require_room(buffer, nbytes)
        for buffer, data in uploads:
            self._require_room(buffer, data.nbytes)
            self._upload(buffer, 0, address_of(data), data.nbytes)
        return self._submit(recording.steps, reads)

    def _run_timed(
        self, recording: Recording, uploads: Sequence[Upload], reads: Sequence[Read]
    ) -> tuple[list[bytearray], list[Lap]]:
        idle, now = replace(recording, steps=[]), time.perf_counter
        started = now()
        self._run(idle, uploads, [(recording.arena, 4)])
        laps: list[Lap] = [(started, now(), None)]
        for step in recording.steps:
            started, seconds = now(), self._time(step)
            laps.append((started, now(), seconds))
        started = now()
        results = self._run(replace(idle, parameters=b""), [], reads)
        return results, [*laps, (started, now(), None)]

    def _require_room(self, buffer: Buffer, nbytes: int) -> None:
        self._require_live({buffer})
        if not 0 < nbytes <= buffer.nbytes or nbytes % 4:
            raise DeviceError(f"cannot move {nbytes:,} bytes in a buffer of {buffer.nbytes:,}")

    def _require_live(self, buffers: Set[Buffer]) -> None:
        if not buffers <= self._live:
            raise DeviceError("a buffer was used after its release, or on another device")

    @abstractmethod
    def _exclusively(self, action: Callable[..., T], *arguments: Any) -> T:
        """Call `action` with sole use of the device. Calls may nest."""

    @abstractmethod
    def _link(self, shader: Shader, linked: bytes | None, source: str) -> Any: ...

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
    def _transfer(self, source: Buffer, target: Buffer, nbytes: int) -> None: ...

    @abstractmethod
    def _submit(self, steps: Sequence[Any], reads: Sequence[Read]) -> list[bytearray]: ...

    @abstractmethod
    def _time(self, step: Any) -> float | None:
        """Run one step to its end, and return what the device's timer says that it took."""


@dataclass(frozen=True)
class Adapter:
    """A device that could be opened."""

    device: Device
    open: Callable[[Device], Backend]


def _pack_parameters(launches: Sequence[Launch[Buffer]]) -> tuple[list[int], bytes]:
    offsets, packed = [], bytearray()
    for launch in launches:
        offsets.append(len(packed))
        packed += launch.parameters.ljust(launch.shader.parameter_bytes, b"\0")
        packed += bytes(-len(packed) % _PARAMETER_ALIGNMENT)
    return offsets, bytes(packed)


def rejection(shader: Shader, log: str) -> CompileError:
    return CompileError(f"program {shader.name} did not compile: {log.strip()}")
