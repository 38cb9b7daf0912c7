"""Finding out by the clock whether a driver keeps machine code from one process to the next.

One process compiles a large program that no driver has seen, and a later one builds it again.
Two successive loads can be those processes, so that a load never has to start a worker for this.
"""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING

from shadercache.backends import source_for
from shadercache.backends.driver_cache import Build, DriverFiles, Job
from shadercache.backends.driver_cache.interface import HIT_SPEEDUP
from shadercache.cache import RoundTripEntry
from shadercache.compiler.context import DeviceContext, DeviceInfo
from shadercache.compiler.keys import digest_of
from shadercache.compiler.records import Request
from shadercache.device import Device, Shader
from shadercache.errors import CompileError

if TYPE_CHECKING:
    from shadercache.compiler.worker_process import WorkerProcess

_GUARD = "group < params.workgroups"
_BINARY_SPEEDUP = 1.5
_FRONT_END_SECONDS = 0.01

_begun_here: set[int] = set()


def advance(trip: RoundTripEntry | None, context: DeviceContext) -> RoundTripEntry:
    """Do the next half of a round trip, if this process can."""
    if trip is None or (trip.is_pending and trip.program != _program_digest(context.info)):
        return _compile(context, context.info)
    if trip.is_pending and trip.nonce not in _begun_here:
        return _rebuild(context, context.info, trip)
    return trip


def in_workers(device: Device) -> RoundTripEntry:
    """Do a whole round trip. The first process has exited before the second starts."""
    from shadercache.compiler.worker_process import WorkerProcess

    with WorkerProcess(Request(device.backend, device, workers=1, progress=False)) as worker:
        trip = _compile(worker, worker.info())
        worker.stop()
        return replace(_rebuild(worker, worker.info(), trip), in_workers=True)


def _compile(builder: DeviceContext | WorkerProcess, info: DeviceInfo) -> RoundTripEntry:
    nonce = 2**29 + int.from_bytes(os.urandom(4)) % 2**29
    _begun_here.add(nonce)
    build = _build(builder, info, nonce, None)
    trip = RoundTripEntry(
        info.identity, _program_digest(info), nonce, build.working_seconds, build.files or {}
    )
    if build.primed and build.files:
        # The binary is tried on a program of its own, since either build could speed up the other.
        trip = replace(
            trip, files=_build(builder, info, nonce + 1, None).files or {}, has_binary=True
        )
    return trip


def _rebuild(
    builder: DeviceContext | WorkerProcess, info: DeviceInfo, trip: RoundTripEntry
) -> RoundTripEntry:
    build = _build(builder, info, trip.nonce, {} if trip.has_binary else trip.files)
    seconds = build.working_seconds
    binary = _build(builder, info, trip.nonce + 1, trip.files) if trip.has_binary else None
    helps = binary is not None and binary.working_seconds * _BINARY_SPEEDUP < seconds
    quickest = binary.working_seconds if binary and helps else seconds
    # The front end's share is never cached. Where the files show a hit, it is allowed for.
    allowed = trip.compile_seconds / HIT_SPEEDUP + (_FRONT_END_SECONDS if build.hit else 0)
    return replace(
        trip,
        files={},
        restore_seconds=quickest,
        captured=bool(build.hit),
        keeps_code=build.hit is not False and quickest < allowed,
        has_binary=helps,
    )


def _build(
    builder: DeviceContext | WorkerProcess, info: DeviceInfo, nonce: int, files: DriverFiles | None
) -> Build:
    """Build the largest program, with a test of `nonce` that the driver cannot optimise away."""
    shader = _largest(info)
    guard = f"{_GUARD} && params.workgroups != {nonce}"
    shader = replace(shader, wgsl=shader.wgsl.replace(_GUARD, guard))
    builds: list[Build] = []
    job = Job(shader, "", source_for(info.device.backend, shader), files)
    builder.build([job], 1, builds.append)
    if builds[0].error:
        raise CompileError(builds[0].error)
    return builds[0]


def _largest(info: DeviceInfo) -> Shader:
    from shadercache.programs import catalogue

    return max(catalogue(info.target), key=lambda shader: len(shader.wgsl))


def _program_digest(info: DeviceInfo) -> str:
    """Both halves must build the same text, which an upgrade between them would change."""
    return digest_of(_largest(info).wgsl)
