"""Private temporary folders. If their process is killed, the next one removes them."""

import errno
import os
import re
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Self

from shadercache.system.locks import POLL_SECONDS, try_lock

PREFIX = "shadercache-"
_NAME = re.compile(rf"{PREFIX}\w+-\w+")
# The owner locks this file, and only then writes to it.
_MARK = "shadercache-owner"
# Mesa maps a file that it has not allocated, and on a full disk dies of SIGBUS.
_LEAST_FREE_BYTES = 16 << 20
# Windows removes no open file, and a child's files stay open for a moment after it has ended.
_PATIENCE_SECONDS = 2.0 if sys.platform == "win32" else 0.0


class Scratch:
    def __init__(self, purpose: str) -> None:
        """Raises `OSError` if there is no room for it anywhere."""
        _sweep_once()
        parent = next(filter(_has_room, _parents()), None)
        if parent is None:
            raise OSError(errno.ENOSPC, "no temporary folder has room")
        self._process = os.getpid()
        self._held = ExitStack()
        while not self._make(f"{PREFIX}{purpose}-", parent):
            self._held.close()

    def _make(self, prefix: str, parent: str) -> bool:
        """Make the folder and lock its mark. Returns False if a sweep removed it before that."""
        self.path = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
        with suppress(OSError):  # an unmarked folder works all the same
            mark = self._held.enter_context((self.path / _MARK).open("wb", buffering=0))
            while not try_lock(mark.fileno()):
                time.sleep(POLL_SECONDS)
            if not os.fstat(mark.fileno()).st_nlink:
                return False
            mark.write(b"1")
            # systemd removes old temporary files, but not from a folder that is locked.
            folder = os.open(self.path, os.O_RDONLY)
            self._held.callback(os.close, folder)
            try_lock(folder)
        return self.path.exists()

    def close(self) -> None:
        self._held.close()
        if os.getpid() == self._process:  # a forked child inherits the object, not the folder
            _remove(self.path, _PATIENCE_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def sweep() -> None:
    """Remove the folders of this user's dead processes."""
    for parent in _parents():
        with suppress(OSError):
            for name in os.listdir(parent):  # noqa: PTH208 - there may be very many
                if _NAME.fullmatch(name):
                    _sweep_folder(Path(parent, name))


_sweep_once = cache(sweep)


def _remove(folder: Path, patience: float = 0.0) -> None:
    """If some of it is still there after `patience` seconds, it is marked for the next sweep."""
    deadline = time.monotonic() + patience
    shutil.rmtree(folder, ignore_errors=True)
    while time.monotonic() < deadline and folder.exists():
        time.sleep(POLL_SECONDS)
        shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError), (folder / _MARK).open("xb") as mark:
        mark.write(b"1")


def _sweep_folder(folder: Path) -> None:
    """Remove a folder whose owner is dead, even if that was killed before it had marked it."""
    with suppress(OSError):
        if sys.platform != "win32" and folder.lstat().st_uid != os.geteuid():
            return
        if not (folder / _MARK).exists():
            folder.rmdir()
            return
        with (folder / _MARK).open("r+b", buffering=0) as mark:
            if not try_lock(mark.fileno()):
                return
            if not mark.read():  # An owner that is alive, and about to lock it, starts again.
                (folder / _MARK).unlink()
        _remove(folder)


def _parents() -> list[str]:
    """A container with a read-only root still has shared memory."""
    parents = ["/dev/shm"] if sys.platform == "linux" else []
    with suppress(OSError):
        parents.insert(0, tempfile.gettempdir())
    return parents


def _has_room(parent: str) -> bool:
    with suppress(OSError):
        return os.access(parent, os.W_OK) and shutil.disk_usage(parent).free >= _LEAST_FREE_BYTES
    return False
