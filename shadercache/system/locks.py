"""Locks on files. The system releases them when their owner dies, however it dies."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

POLL_SECONDS = 0.005
_FLAGS, _MODE = os.O_RDWR | os.O_CREAT, 0o600


class Lock:
    """Its file exists only while it is held, or if its holder was killed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor: int | None = None

    def acquire(self, patience: float = 0.0) -> bool:
        """False if someone else holds it for `patience` seconds. May raise `OSError`."""
        deadline = time.monotonic() + patience
        while True:
            descriptor = _open(self._path)
            try:
                # A file that its last holder has removed excludes nobody.
                if (locked := try_lock(descriptor)) and self._is_at_path(descriptor):
                    self._descriptor = descriptor
                    return True
            finally:
                if self._descriptor is None:
                    os.close(descriptor)
            if not locked:
                if time.monotonic() >= deadline:
                    return False
                time.sleep(POLL_SECONDS)

    def release(self) -> None:
        if (descriptor := self._descriptor) is not None:
            self._descriptor = None
            _close_and_remove(descriptor, self._path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def _is_at_path(self, descriptor: int) -> bool:
        try:
            return os.path.samestat(os.fstat(descriptor), self._path.stat())
        except FileNotFoundError:
            return False


if sys.platform == "win32":
    import msvcrt

    def try_lock(descriptor: int) -> bool:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def _open(path: Path) -> int:
        """Windows denies access to a file for as long as another process is removing it."""
        for _ in range(4):
            with suppress(PermissionError):
                return os.open(path, _FLAGS, _MODE)
            time.sleep(POLL_SECONDS)
        return os.open(path, _FLAGS, _MODE)

    def _close_and_remove(descriptor: int, path: Path) -> None:
        """Windows removes no open file, so this cannot take it away from its next holder."""
        os.close(descriptor)
        with suppress(OSError):
            path.unlink()

else:
    import fcntl

    def try_lock(descriptor: int) -> bool:
        """Lock an open file until it is closed, unless someone else has."""
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _open(path: Path) -> int:
        return os.open(path, _FLAGS, _MODE)

    def _close_and_remove(descriptor: int, path: Path) -> None:
        """It is removed while it is still locked, or it could be taken from its next holder."""
        with suppress(OSError):
            path.unlink()
        os.close(descriptor)
