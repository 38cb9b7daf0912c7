"""The SHA-256 of a file, without reading all of a large one that has not changed.

A digest is remembered with a stamp of the file. The stamp rests on the time of the last change
of status, which every write moves and which, unlike the modification time, no program can set.
"""

import hashlib
import os
import sys
import time
from pathlib import Path
from typing import NamedTuple

from shadercache.cache.entries import FileEntry
from shadercache.cache.store import Store

# A write within one tick of the last would not move the time. FAT's tick is the longest, at 2 s.
_SETTLING_NS = 3 * 10**9
_SMALLEST_STAMPED = 1 << 20
_SAMPLES = 32
_SAMPLE_BYTES = 512


class Stamp(NamedTuple):
    """A file's fingerprint. Once it has `settled`, the same `text` means the same content."""

    text: str
    size: int
    settled: bool


def stamp_of(path: Path) -> Stamp:
    now = time.time_ns()
    with path.open("rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        # Samples tell files apart where times mean nothing, as in a reproducible disk image.
        samples = hashlib.sha256()
        for number in range(_SAMPLES):
            file.seek(status.st_size * number // _SAMPLES)
            samples.update(file.read(_SAMPLE_BYTES))
    parts = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    # Windows reports the time of creation instead.
    settled = sys.platform != "win32" and status.st_ctime_ns + _SETTLING_NS < now
    return Stamp(" ".join([*map(str, parts), samples.hexdigest()]), status.st_size, settled)


def file_digest(store: Store, path: Path) -> str:
    """Return a file's SHA-256, or raise `OSError` if it cannot be read."""
    stamp = stamp_of(path)
    if (known := store.file(_key(path))) and known.stamp == stamp.text:
        return known.digest
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    note_digest(store, path, stamp, digest)
    return digest


def note_digest(store: Store, path: Path, before: Stamp, digest: str) -> None:
    """Remember the digest of what was read, if the file is still as it was `before` that."""
    if before.settled and before.size >= _SMALLEST_STAMPED and stamp_of(path) == before:
        store.put_file(FileEntry(_key(path), before.text, digest))


def _key(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.absolute())).hexdigest()
