"""`doctor`: whether this machine can start warm, and what to do if it cannot."""

import os
import shutil
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from shadercache.backends import open_backend, selection
from shadercache.backends.install import install_advice
from shadercache.backends.machine import closed_gpu_nodes, may_have_gpu
from shadercache.cache import CacheDir, resolve_folder
from shadercache.cache.folder import Location, is_open_to_all, locate
from shadercache.cache.upkeep import fsck
from shadercache.compiler import Request, round_trip
from shadercache.compiler.lookup import KEEPS_NOTHING
from shadercache.compiler.worker_process import can_start_workers
from shadercache.device import Device, Launch, Shader
from shadercache.errors import DeviceError, ShaderCacheError
from shadercache.programs.kernel import shader_text
from shadercache.runtime.settings import resolve_request

_SQUARES = Shader("squares", shader_text("squares"), parameter_bytes=4, writable=(True,))
_LEAST_FREE_BYTES = 100 * 10**6
_ANOTHER_FOLDER = "Set SHADERCACHE_DIR to a folder that you can write to."


@dataclass(frozen=True)
class Problem:
    """It is `serious` if it keeps models from running, or from starting warm."""

    what: str
    fix: str
    serious: bool = True


@dataclass(frozen=True)
class RoundTrip:
    """One process compiled a large program, and another built it from what the first had left."""

    device: Device
    outcome: Literal["captured", "primed", "failed", "not tried"]
    compile_seconds: float = 0.0
    restore_seconds: float = 0.0
    error: str | None = None


@dataclass(frozen=True)
class Diagnosis:
    """`chosen` is the device that `load` takes by default, and `store` is where it writes."""

    round_trips: tuple[RoundTrip, ...]
    chosen: Device | None
    why: str
    folder: Path
    store: Path
    permissions: str
    workers: int
    problems: tuple[Problem, ...]

    @property
    def healthy(self) -> bool:
        return not any(problem.serious for problem in self.problems)


def doctor(cache_dir: CacheDir = None) -> Diagnosis:
    """Try every device and examine the cache's folder. The cache itself is left as it is."""
    devices = selection.devices()
    round_trips = tuple(map(_round_trip, devices))
    problems = list(_device_problems(devices))
    try:
        request = resolve_request(None, None, None, progress=False)
        chosen = open_backend(request.backend, request.device).device
        why = _why(request, chosen, devices)
    except DeviceError as error:
        chosen, why = None, "there is no device to take"
        if devices:
            problems.append(
                Problem(str(error), "Unset SHADERCACHE_BACKEND and SHADERCACHE_DEVICE.")
            )
    for trip in round_trips:
        problems += _answer_problems(trip.device)
        problems += _capture_problems(trip, serious=trip.device == chosen)
    folder = resolve_folder(cache_dir)
    location = locate(folder)
    problems += _folder_problems(folder, location)
    workers = resolve_request("auto", None, None, progress=False).workers * can_start_workers()
    permissions = _permissions(folder, location)
    return Diagnosis(
        round_trips, chosen, why, folder, location.own.path, permissions, workers, tuple(problems)
    )


def _round_trip(device: Device) -> RoundTrip:
    if not can_start_workers():
        return RoundTrip(device, "not tried")
    try:
        trip = round_trip.in_workers(device)
    except ShaderCacheError as error:
        return RoundTrip(device, "failed", error=str(error))
    times = trip.compile_seconds, trip.restore_seconds
    if not trip.keeps_code:
        return RoundTrip(device, "failed", *times, KEEPS_NOTHING)
    return RoundTrip(device, "captured" if trip.captured else "primed", *times)


def _answer_problems(device: Device) -> Iterator[Problem]:
    """Compute some squares. A driver can compile and cache well, and still return nonsense."""
    where, count = f"{device.name} through {device.backend}", 256
    fix = "Update the driver, or set SHADERCACHE_BACKEND or SHADERCACHE_DEVICE to avoid it."
    try:
        backend = open_backend(device=device)
        backend.build(_SQUARES)
        buffer = backend.allocate(4 * count)
        launch = Launch(_SQUARES, (buffer,), struct.pack("i", count), workgroups=count)
        (content,) = backend.run(backend.record([launch]), [], [(buffer, 4 * count)])
        backend.release(buffer)
    except ShaderCacheError as error:
        yield Problem(f"{where} cannot compute: {error}", fix)
        return
    if list(memoryview(content).cast("f")) != [(i + 0.5) ** 2 for i in range(count)]:
        yield Problem(f"{where} computes wrong answers", fix)


def _why(request: Request, chosen: Device, devices: list[Device]) -> str:
    if request.backend != "auto" or request.device:
        return f"SHADERCACHE_{'DEVICE' if request.device else 'BACKEND'} asks for it"
    if len(devices) == 1:
        return "it is the only device"
    if chosen.software:
        return "there is no hardware GPU, and a software driver starts sooner through moderngl"
    if chosen.backend == "wgpu":
        return "hardware comes first, wgpu before moderngl, and a discrete GPU before others"
    return "it is hardware, and wgpu finds none"


def _device_problems(devices: list[Device]) -> Iterator[Problem]:
    for backend, cause in selection.problems().items():
        yield Problem(f"{backend} has no device: {cause}", install_advice(), serious=not devices)
    if any(not device.software for device in devices):
        return
    if closed := closed_gpu_nodes():
        fix = "Join the group that owns it, usually render or video, and log in again."
        yield Problem(f"this user cannot open the GPU at {closed[0]}", fix, serious=False)
    elif devices:
        fix = (
            "Install the GPU's Vulkan or OpenGL driver. In a container on NVIDIA, add graphics "
            "to NVIDIA_DRIVER_CAPABILITIES."
            if may_have_gpu()
            else "If the machine has a GPU, pass it through to the container or install its driver."
        )
        yield Problem("there are only software drivers, which run on the CPU", fix, serious=False)


def _capture_problems(trip: RoundTrip, *, serious: bool) -> Iterator[Problem]:
    where = f"{trip.device.name} through {trip.device.backend}"
    if trip.error == KEEPS_NOTHING:
        fix = "Try the other backend through SHADERCACHE_BACKEND, or load in the background."
        yield Problem(f"every start compiles on {where}: {trip.error}", fix, serious)
    elif trip.outcome == "failed":
        fix = "Make room in TMPDIR, update the driver, or set SHADERCACHE_BACKEND to the other one."
        yield Problem(f"the round trip failed on {where}: {trip.error}", fix, serious)
    elif trip.outcome == "primed":
        what = f"machine code cannot be captured on {where}, so the driver's own cache is primed"
        yield Problem(what, "Run `shadercache precompile` on each machine, as each user.", False)


def _folder_problems(folder: Path, location: Location) -> Iterator[Problem]:
    own = location.own
    if location.refused:
        yield Problem(
            f"{location.refused} is ignored: it is unreadable, or another user could write to it",
            "If you trust it, give it to root or yourself, then run `chmod -R go-w,a+rX` on it.",
            serious=False,
        )
    if own.path.is_dir() and not own.is_trusted():
        yield Problem(
            f"other users could write to {own.path}, so the next load will empty it",
            "If you trust it, run `chmod -R go-w` on it first.",
        )
    nearest = next(path for path in (own.path, *own.path.parents) if os.path.lexists(path))
    needed = not location.others
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        yield Problem(f"nothing can be stored in {own.path.parent}", _ANOTHER_FOLDER, needed)
    elif (free := shutil.disk_usage(nearest).free) < _LEAST_FREE_BYTES:
        fix = "Make room, for instance with `shadercache prune --older-than 30d`."
        yield Problem(f"the cache's disk has only {free // 10**6} MB free", fix, needed)
    if damaged := fsck(folder).damaged:
        what = f"the cache is damaged in {len(damaged)} of its parts"
        yield Problem(what, "Run `shadercache fsck --repair`.")


def _permissions(folder: Path, location: Location) -> str:
    if location.exposed:
        return "its file system shows every file as writable by all, so your own folder is used"
    if location.diverted:
        return "read-only, so misses go to your own cache folder"
    if not os.access(folder, os.F_OK):
        return "not made yet"
    status = folder.stat()
    mode = f"mode {status.st_mode & 0o7777:04o}, owner {status.st_uid}"
    return (
        f"{mode}; all can write to it, so each user has a store" if is_open_to_all(folder) else mode
    )
