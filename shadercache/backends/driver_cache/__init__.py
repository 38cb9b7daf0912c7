"""How drivers keep machine code, and the private folders in which this process's drivers do."""

import atexit
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from shadercache.backends.driver_cache.interface import (
    Build,
    DriverCache,
    DriverFiles,
    Job,
    Traits,
    drain,
)
from shadercache.backends.driver_cache.mesa import MesaCache, wait_for_writes
from shadercache.backends.driver_cache.nvidia import NvidiaCache
from shadercache.backends.driver_cache.opaque import OpaqueCache
from shadercache.device import Device
from shadercache.system.forking import is_forked
from shadercache.system.scratch import Scratch

__all__ = ["Build", "DriverCache", "DriverFiles", "DriverFolder", "Job", "Traits", "drain"]

# The first that recognises a device serves it. Mesa drives NVIDIA's cards too.
KINDS: tuple[type[DriverCache], ...] = (MesaCache, NvidiaCache, OpaqueCache)


def kind_of(device: Device) -> type[DriverCache]:
    return next(kind for kind in KINDS if kind.recognises(device))


def may_share_files() -> bool:
    return any(kind.may_share_files() for kind in KINDS)


class DriverFolder:
    """A folder for whichever driver starts. It has no `path` if there was no room for one."""

    def __init__(self, path: Path | None, kinds: Sequence[type[DriverCache]] = KINDS) -> None:
        self.path, self._kinds = path, kinds
        self.at_exit: Callable[[], None] | None = None
        self.startup_files: dict[Device, DriverFiles] = {}

    def variables(self) -> dict[str, str]:
        return {name: x for kind in self._kinds for name, x in kind.variables(self.path).items()}

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Direct drivers here. Some read their variables again whenever they build a program."""
        variables = self.variables()
        # `putenv` reaches the drivers and leaves `os.environ`, which the host reads, alone.
        for name, value in variables.items():
            os.putenv(name, value)
        try:
            yield
        finally:
            for name in variables:
                if name in os.environ:
                    os.putenv(name, os.environ[name])
                else:
                    os.unsetenv(name)

    @contextmanager
    def opening(self, device: Device) -> Iterator[None]:
        """Note the files that a device starts with, before the host's own shaders can join them."""
        with self.in_force():
            yield
        if self.path:
            self.startup_files[device] = kind_of(device).startup_files(self.path)

    def keep_out_shared_files(self) -> None:
        """Leave a driver that has such files with its own folder."""
        self._kinds = [kind for kind in self._kinds if not kind.may_share_files()]

    def restore(self, files: DriverFiles) -> None:
        for kind in self._kinds:
            if self.path:
                kind.restore(self.path, files)

    def collect(self, device: Device) -> dict[str, bytes]:
        return kind_of(device).collect(self.path) if self.path else {}

    def shared_files(self, device: Device) -> dict[str, bytes]:
        return kind_of(device).shared_files(self.path) if self.path else {}


_folders: dict[str, DriverFolder] = {}


def driver_folder(backend: str) -> DriverFolder:
    """Return a backend's folder. Two builds of Mesa that share a folder crash each other."""
    if backend not in _folders:
        try:
            scratch = Scratch(backend)
        except OSError:
            use_folder(backend, None)
        else:
            use_folder(backend, scratch.path)
            # Registered before a driver starts, this runs after any handler that comes with it.
            atexit.register(_remove, _folders[backend], scratch)
    return _folders[backend]


def use_folder(backend: str, path: Path | None) -> None:
    """Make a folder that someone else will remove the one for a backend."""
    _folders[backend] = DriverFolder(path)


def _remove(folder: DriverFolder, scratch: Scratch) -> None:
    with scratch:
        wait_for_writes()
        if folder.at_exit and not is_forked():
            folder.at_exit()
