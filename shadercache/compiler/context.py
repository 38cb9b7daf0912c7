"""A device that is open in this process, with its driver's cache and the programs built on it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from shadercache.backends import Backend, backends_for, open_backend
from shadercache.backends.driver_cache import (
    Build,
    DriverFiles,
    DriverFolder,
    Job,
    Traits,
    driver_folder,
    kind_of,
)
from shadercache.backends.selection import import_likeliest, open_backends
from shadercache.compiler.records import Request
from shadercache.device import AdoptedDevice, Device, Identity, Limits, Shader, Target
from shadercache.system.forking import claim_drivers
from shadercache.system.threads import in_background

if TYPE_CHECKING:
    from shadercache.cache import StartupEntry

# Held while a driver's folder is in use: its files are credited to whoever is building, and the
# variables that name it belong to the whole process.
_folder_lock = threading.Lock()


@dataclass(frozen=True)
class DeviceInfo:
    """What opening a device tells, here or in a worker."""

    device: Device
    identity: Identity
    limits: Limits
    traits: Traits
    startup_files: DriverFiles

    @property
    def target(self) -> Target:
        return Target.of(self.device, self.limits)


class DeviceContext:
    def __init__(self, backend: Backend, offered: Sequence[StartupEntry]) -> None:
        """`offered` is what lay in the driver's folder as it started."""
        self.backend, self.offered = backend, offered
        if isinstance(backend.device, AdoptedDevice):
            # The host's driver has started in a folder of its own, and is not to be redirected.
            self.folder = DriverFolder(None, ())
            backend.device.opened.prime_copies()
        else:
            self.folder = driver_folder(backend.device.backend)
        self._cache = kind_of(backend.device)(backend, self.folder.path)
        files = self.folder.startup_files.get(backend.device, {})
        self.info = DeviceInfo(
            backend.device, backend.identity, backend.limits, self._cache.traits, files
        )
        # With their files, so that a model with another cache folder can fill that too.
        self.built: dict[Shader, Build] = {}
        self.keys: set[str] = set()

    def build(self, jobs: Sequence[Job], threads: int, deliver: Callable[[Build], None]) -> None:
        """Restore the jobs that have files, then compile the rest on up to `threads` threads."""
        with _folder_lock, self.folder.in_force():
            new = {job.shader: job for job in jobs if job.shader not in self.built}
            for job in jobs:
                if job.shader not in new:
                    deliver(self.built[job.shader])
            cached = [job for job in new.values() if job.files is not None]
            missing = [job for job in new.values() if job.files is None]
            for batch, most in ((cached, 1), (missing, threads)):
                for build in self._cache.build(batch, most) if batch else ():
                    if not build.error:
                        self._remember(new[build.shader], build)
                    deliver(build)

    def _remember(self, job: Job, build: Build) -> None:
        seconds = max(build.seconds, job.compile_seconds)
        files = job.files if build.hit else build.files
        self.built[job.shader] = replace(build, reused=True, seconds=seconds, files=files)
        self.keys.add(job.key)


def open_context(request: Request, offered: Sequence[StartupEntry] = ()) -> Future[DeviceContext]:
    """Start to open a device, first giving its driver the files that it reads as it starts."""
    claim_drivers()
    if isinstance(request.device, AdoptedDevice):
        return in_background(_open, request, ())
    # Only the driver's own start runs without the GIL. All before it is done on this thread,
    # because each system call of another would wait for the caller's imports to yield.
    with _folder_lock:
        for name in set(backends_for(request.backend, request.device)) - open_backends():
            offer(driver_folder(name), name, offered)
    import_likeliest(request.backend, request.device)
    return in_background(_open, request, offered)


def offer(folder: DriverFolder, backend: str, entries: Sequence[StartupEntry]) -> None:
    """Only an open device tells its identity, so it gets every candidate's files.

    Their names cover the driver's build and the GPU, so it never picks up the wrong ones.
    """
    candidates = (entry for entry in entries if entry.identity.backend == backend)
    folder.restore({name: x for entry in candidates for name, x in entry.files.items()})


def _open(request: Request, offered: Sequence[StartupEntry]) -> DeviceContext:
    with _folder_lock:
        backend = open_backend(request.backend, request.device)
        context: DeviceContext = backend.compiler_context or DeviceContext(backend, offered)
        backend.compiler_context = context
        return context
