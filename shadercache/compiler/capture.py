"""Building one program while watching what the driver writes."""

import os
import time
import zlib
from dataclasses import dataclass, replace

from shadercache.backends import Backend, DriverFiles, driver_folder, is_capturable
from shadercache.backends.host_folder import host_folder
from shadercache.device import Shader


@dataclass(frozen=True)
class Job:
    shader: Shader
    offered: DriverFiles | None
    source: str = ""
    """The text for the driver, if that has been worked out."""


@dataclass(frozen=True)
class Build:
    """`files` is what a later build should be offered, or None if nothing would help it."""

    files: DriverFiles | None
    hit: bool
    seconds: float
    started: float = 0.0
    """By `time.perf_counter`, which processes share."""
    priming_seconds: float = 0.0
    process: int = 0

    @property
    def worker(self) -> int | None:
        return None if self.process == os.getpid() else self.process


def build(backend: Backend, job: Job) -> Build:
    """Build a program from the files offered, and from its source if they do not do.

    Calls must not overlap, because a file is credited to the program that was being built.
    """
    shader, offered = job.shader, job.offered
    folder = driver_folder(backend.device.backend)
    folder.clear()  # of what a failed build left, or the host's own shaders
    machine_code = dict(offered or {})
    # The driver would run whatever linked program it was given, so the name says which it is.
    linked_name = f"linked/{zlib.crc32(shader.wgsl.encode()):08x}"
    linked = machine_code.pop(linked_name, None)
    if _is_started_by_host(backend):
        return _build_for_host(backend, job, machine_code, linked)
    folder.put(machine_code)
    timed = _timed_build(backend, job, linked)
    files = folder.take()
    if not is_capturable(backend.device):
        # All that can be known is whether this driver's own cache has seen the program.
        return replace(timed, files={}, hit=offered is not None)
    if offered is not None and files == machine_code:
        return replace(timed, files=offered, hit=True)
    if files and (linked := backend.linked_form(shader)):
        files[linked_name] = linked
    return replace(timed, files=files)


def _timed_build(backend: Backend, job: Job, linked: bytes | None) -> Build:
    started = time.perf_counter()
    priming_seconds = backend.build(job.shader, linked, job.source)
    return Build(None, False, time.perf_counter() - started, started, priming_seconds, os.getpid())


def _build_for_host(
    backend: Backend, job: Job, machine_code: DriverFiles, linked: bytes | None
) -> Build:
    """A hit can be told, but a new file may be the host's, so only workers capture."""
    if folder := host_folder():
        folder.put(machine_code)
    before = folder.state() if folder else None
    timed = _timed_build(backend, job, linked)
    return replace(timed, hit=bool(machine_code and folder and folder.state() == before))


def is_out_of_reach(backend: Backend) -> bool:
    """Whether the driver reads no folder that we can fill, so that nothing can be restored."""
    return _is_started_by_host(backend) and host_folder() is None


def _is_started_by_host(backend: Backend) -> bool:
    device = backend.device
    return is_capturable(device) and not driver_folder(device.backend).serves(device)
