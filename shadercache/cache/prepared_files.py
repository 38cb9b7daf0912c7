"""Prepared models, which are too large for the database and are mapped rather than read.

A file is its content, then a checksum of its key and that content. It is put in place whole and
never changed, so a mapping stays valid whatever other processes store or delete.
"""

import mmap
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import xxhash

from shadercache.cache.folder import make_private, require_private, store_folder, unusable

_OURS = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]+\.partial)?")
_CHECKSUM_BYTES = 16
_PIECE_BYTES = 16 << 20


class PreparedFiles:
    """A key is 64 hexadecimal digits. Failures raise `CacheError`."""

    def __init__(self, cache_folder: Path) -> None:
        self._store = store_folder(cache_folder)
        self._folder = self._store / "prepared"

    def get(self, key: str) -> memoryview | None:
        """A read-only mapping of the content, or None if it is absent or damaged."""
        try:
            with (self._folder / key).open("rb") as file:
                require_private(self._store)
                if os.fstat(file.fileno()).st_size <= _CHECKSUM_BYTES:
                    return None
                mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise unusable(self._store, error) from error
        checksum = xxhash.xxh3_128(key.encode())
        content = memoryview(mapping)[:-_CHECKSUM_BYTES]
        for start in range(0, len(content), _PIECE_BYTES):
            checksum.update(content[start : start + _PIECE_BYTES])
            if hasattr(mapping, "madvise"):  # or the whole file would count as our memory
                mapping.madvise(mmap.MADV_DONTNEED, start, _PIECE_BYTES)
        return content if checksum.digest() == mapping[-_CHECKSUM_BYTES:] else None

    def put(self, key: str, pieces: Iterable[memoryview]) -> None:
        """It does not wait for the disk: what a power cut leaves fails the checksum."""
        partial = self._folder / f"{key}.{os.urandom(8).hex()}.partial"
        checksum = xxhash.xxh3_128(key.encode())
        try:
            make_private(self._store)
            self._folder.mkdir(mode=0o700, exist_ok=True)
            with partial.open("xb") as file:
                for piece in pieces:
                    checksum.update(piece)
                    file.write(piece)
                file.write(checksum.digest())
            partial.replace(self._folder / key)
        except OSError as error:
            raise unusable(self._store, error) from error
        finally:
            with suppress(OSError):
                partial.unlink()

    def sizes(self) -> dict[str, int]:
        """By file name, which for a finished file is its key."""
        sizes = {}
        for path in self._paths():
            with suppress(OSError):  # another process has just removed it
                sizes[path.name] = path.stat().st_size
        return sizes

    def delete(self) -> None:
        """Remove our own files, and their folder if that leaves it empty."""
        try:
            for path in self._paths():
                path.unlink(missing_ok=True)
        except OSError as error:
            raise unusable(self._store, error) from error
        with suppress(OSError):
            self._folder.rmdir()

    def _paths(self) -> Iterator[Path]:
        return (path for path in self._folder.glob("*") if _OURS.fullmatch(path.name))
