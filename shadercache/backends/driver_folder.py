"""The private folder in which this process's drivers keep their machine code.

Mesa writes a file for each thing that it compiles, and looks for that file before it compiles.
So putting files here restores programs, and any file that appears is proof of a compile.
"""

import atexit
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from shadercache.backends import mesa, nvidia
from shadercache.device import Device
from shadercache.system.scratch import Scratch

DriverFiles = Mapping[str, bytes]


class DriverFolder:
    def __init__(self, root: Path | None) -> None:
        """With no `root`, nothing is captured."""
        self._root = root
        self._files = root / mesa.FOLDER if root else None

    @contextmanager
    def attached(self) -> Iterator[None]:
        """Direct here any driver that starts within the block."""
        # Mesa's own folder is likely to be on the same full disk, which would kill the process.
        variables = mesa.NO_CACHE
        if self._root:
            variables = mesa.variables(self._root)
            # With nothing to restore, NVIDIA's driver is better off with its own folder.
            if nvidia.holds_files(self._root):
                variables |= nvidia.variables(self._root)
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

    def serves(self, device: Device) -> bool:
        """Whether the device's driver uses this folder. It will not if the host started it."""
        return is_capturable(device) and bool(self._files and (self._files / "index").exists())

    def put(self, files: DriverFiles) -> None:
        """Offer files to the driver. One that cannot be written costs only a compile."""
        for name, content in files.items():
            if self._files and mesa.FILE.fullmatch(name):
                path = self._files / name
                try:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)
                except OSError:
                    # Mesa never replaces a truncated file, and would compile unnoticed.
                    with suppress(OSError):
                        path.unlink()

    def put_shared(self, files: DriverFiles) -> None:
        """Offer NVIDIA's driver its files, before it starts."""
        if self._root:
            nvidia.restore(self._root, files)

    def shared(self) -> dict[str, bytes]:
        return nvidia.collect(self._root) if self._root else {}

    def take(self) -> dict[str, bytes]:
        """Remove and return every file, once the driver has finished writing."""
        mesa.wait_for_writes()
        paths = self._paths()
        files = {name: path.read_bytes() for name, path in paths.items()}
        _delete(paths.values())
        return files

    def clear(self) -> None:
        """Emptying the folder keeps programs apart.

        One that shares machine code with an earlier one makes the driver write that code again,
        so its own files are complete.
        """
        _delete(self._paths().values())

    def _paths(self) -> dict[str, Path]:
        paths = self._files.glob("??/*") if self._files else ()
        named = ((f"{path.parent.name}/{path.name}", path) for path in paths)
        return {name: path for name, path in named if mesa.FILE.fullmatch(name)}


def _delete(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink()
        with suppress(OSError):
            path.parent.rmdir()


def is_capturable(device: Device) -> bool:
    return "Mesa" in device.driver


def shares_files(device: Device) -> bool:
    """Whether its machine code can be captured only for all programs together."""
    return not is_capturable(device) and nvidia.is_installed()


@cache
def driver_folder(backend: str) -> DriverFolder:
    """Each backend has its own: two builds of Mesa that share a folder crash each other."""
    try:
        scratch = Scratch(backend)
    except OSError:
        return DriverFolder(None)
    atexit.register(_remove, scratch)
    return DriverFolder(scratch.path)


def _remove(scratch: Scratch) -> None:
    mesa.wait_for_writes()
    scratch.close()
