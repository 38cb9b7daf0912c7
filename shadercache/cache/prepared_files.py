"""Prepared models, which are too large for the database and are mapped rather than read.

A file is its content, then a checksum of its key and that content. It is put in place whole and
never changed, so a mapping stays valid whatever other processes store or delete.
"""

import mmap
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import xxhash

from shadercache.cache.database import Row
from shadercache.cache.folder import PREPARED, StorePath, is_guarded, unusable

_OURS = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]+\.partial)?")
_CHECKSUM_BYTES = 16
_PIECE_BYTES = 16 << 20


class PreparedFiles:
    """A key is 64 hexadecimal digits. A write that fails raises `CacheError`."""

    def __init__(self, place: StorePath) -> None:
        self._place = place
        self._folder = place.path / PREPARED

    def get(self, key: str) -> memoryview | None:
        """A read-only mapping of the content, or None if it is absent or damaged."""
        try:
            with (self._folder / key).open("rb") as file:
                status = os.fstat(file.fileno())
                if status.st_size <= _CHECKSUM_BYTES:
                    return None
                if not (is_guarded(status) and self._place.is_trusted()):
                    return None
                mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except OSError:
            return None
        checksum = xxhash.xxh3_128(key.encode())
        content = memoryview(mapping)[:-_CHECKSUM_BYTES]
        for start in range(0, len(content), _PIECE_BYTES):
            checksum.update(content[start : start + _PIECE_BYTES])
            if hasattr(mapping, "madvise"):  # or the whole file would count as our memory
                with suppress(OSError):  # locked pages stay, as under `mlockall`
                    mapping.madvise(mmap.MADV_DONTNEED, start, _PIECE_BYTES)
        return content if checksum.digest() == mapping[-_CHECKSUM_BYTES:] else None

    def put(self, key: str, pieces: Iterable[memoryview]) -> None:
        """It does not wait for the disk: what a power cut leaves fails the checksum."""
        partial = self._folder / f"{key}.{os.urandom(8).hex()}.partial"
        checksum = xxhash.xxh3_128(key.encode())
        try:
            self._place.create()
            self._folder.mkdir(self._place.mode, exist_ok=True)
            partial.touch(0o644, exist_ok=False)
            with partial.open("r+b") as file:
                for piece in pieces:
                    checksum.update(piece)
                    file.write(piece)
                file.write(checksum.digest())
            partial.replace(self._folder / key)
            self.remove(path.name for path in self._folder.glob(f"{key}.*.partial"))
        except FileNotFoundError:
            pass  # Another process has stored the same, or has cleared the cache.
        except OSError as error:
            # Windows does not replace a file that another process has stored and mapped.
            if self.get(key) is None:
                raise unusable(self._place.path, error) from error
        finally:
            with suppress(OSError):
                partial.unlink()

    def rows(self) -> dict[str, Row]:
        """By file name, which for a finished file is its key."""
        rows = {}
        for path in self._paths():
            with suppress(OSError):  # another process has just removed it
                status = path.stat()
                rows[path.name] = Row(status.st_size, status.st_mtime)
        return rows

    def remove(self, names: Iterable[str]) -> None:
        try:
            for name in filter(_OURS.fullmatch, names):
                (self._folder / name).unlink(missing_ok=True)
        except OSError as error:
            raise unusable(self._place.path, error) from error

    def _paths(self) -> list[Path]:
        with suppress(OSError):
            if self._place.is_trusted():
                return [path for path in self._folder.iterdir() if _OURS.fullmatch(path.name)]
        return []
