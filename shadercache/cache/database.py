"""Checksummed bytes under string keys, on diskcache. Damage reads as absence, and heals."""

import hashlib
import os
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import diskcache

from shadercache.cache.folder import make_private, store_folder, unusable

T = TypeVar("T")

_FILES = ("cache.db", "cache.db-wal", "cache.db-shm", "cache.db-journal")
_CHECKSUM_BYTES = 32
_LOCK_TIMEOUT_SECONDS = 10

# diskcache acts on the settings that it finds in the database, so garbled ones raise these.
_GARBLED = (ArithmeticError, AttributeError, LookupError, MemoryError, TypeError, ValueError)
# These describe the machine. Any other error from SQLite describes the file.
_CIRCUMSTANCES = ("BUSY", "CANTOPEN", "FULL", "IOERR", "LOCKED", "PERM", "PROTOCOL")


class _BytesOnly(diskcache.Disk):  # type: ignore[misc]
    """Keeps each value in its row: it never unpickles, nor follows a file name that it finds."""

    def get(self, key: object, raw: bool) -> str:
        return key if isinstance(key, str) else ""

    def store(self, value: bytes, read: bool, key: object = None) -> tuple[int, int, None, bytes]:
        return 0, diskcache.core.MODE_RAW, None, value

    def fetch(self, mode: int, filename: object, value: object, read: bool) -> bytes:
        return value if isinstance(value, bytes) else b""

    def remove(self, file_path: object) -> None:
        """No value has a file."""


class _Verbatim(str):
    """A path in which diskcache, which expands `$NAME`, finds nothing to expand."""

    def __str__(self) -> str:
        return self

    def __contains__(self, part: object) -> bool:
        return False


class Database:
    """It opens on first use, and only a write creates it. Failures raise `CacheError`."""

    def __init__(self, cache_folder: Path) -> None:
        self._folder = store_folder(cache_folder)
        self._cache: Any = None

    def get(self, key: str) -> bytes | None:
        return _unseal(key, self._read(lambda cache: cache.get(key), None))

    def keys(self, prefix: str = "") -> list[str]:
        """The keys of sound and damaged entries alike."""
        # diskcache can only walk every key, which each start would pay for as the cache grows.
        query = "SELECT key FROM Cache WHERE key >= ? AND key < ? AND raw ORDER BY key"
        bounds = (prefix, f"{prefix}\U0010ffff")
        rows: list[tuple[object]] = self._read(
            lambda cache: cache._sql(query, bounds).fetchall(), []
        )
        return [key for (key,) in rows if isinstance(key, str)]

    def put(self, key: str, value: bytes) -> None:
        self._attempt(lambda cache: cache.set(key, _seal(key, value)))

    def update(self, key: str, change: Callable[[bytes | None], bytes]) -> None:
        """Replace a value with a function of it, in one transaction."""

        def transaction(cache: Any) -> None:
            with cache.transact():
                cache.set(key, _seal(key, change(_unseal(key, cache.get(key)))))

        self._attempt(transaction)

    def size(self) -> int:
        total = 0
        for name in _FILES:
            with suppress(OSError):
                total += (self._folder / name).stat().st_size
        return total

    def delete(self) -> None:
        """Remove the database's own files, and its folder if that leaves it empty."""
        self._remove_files()
        with suppress(OSError):
            self._folder.rmdir()

    def close(self) -> None:
        if self._cache is not None:
            self._cache.close()
            self._cache = None

    def _read(self, action: Callable[[Any], T], absent: T) -> T:
        try:
            (self._folder / _FILES[0]).stat()
        except FileNotFoundError:
            return absent
        except OSError as error:
            raise unusable(self._folder, error) from error
        return self._attempt(action)

    def _attempt(self, action: Callable[[Any], T], *, may_heal: bool = True) -> T:
        try:
            return action(self._open())
        except (OSError, diskcache.Timeout) as error:
            raise unusable(self._folder, error) from error
        except (sqlite3.Error, *_GARBLED) as error:
            if not (may_heal and self._is_damage(error)):
                raise unusable(self._folder, error) from error
        self._remove_files()
        return self._attempt(action, may_heal=False)

    def _open(self) -> Any:
        if self._cache is None:
            make_private(self._folder)
            self._cache = diskcache.Cache(
                _Verbatim(self._folder),
                timeout=_LOCK_TIMEOUT_SECONDS,
                disk=_BytesOnly,
                # Its eviction would drop some of a model's programs and keep the rest.
                eviction_policy="none",
                cull_limit=0,
                # With a mapping, a file truncated by someone else is a SIGBUS.
                sqlite_mmap_size=0,
            )
        return self._cache

    def _is_damage(self, error: Exception) -> bool:
        code = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
        if code == "READONLY":  # a garbled header also reads as this
            return os.access(self._folder / _FILES[0], os.W_OK)
        return not code.startswith((*_CIRCUMSTANCES, "READONLY"))

    def _remove_files(self) -> None:
        self.close()
        try:
            for name in _FILES:
                (self._folder / name).unlink(missing_ok=True)
        except OSError as error:
            raise unusable(self._folder, error) from error


def _seal(key: str, value: bytes) -> bytes:
    """The checksum covers the key too, so a value found under another key is damage."""
    return hashlib.sha256(key.encode() + b"\0" + value).digest() + value


def _unseal(key: str, sealed: bytes | None) -> bytes | None:
    if sealed is None:
        return None
    value = sealed[_CHECKSUM_BYTES:]
    return value if _seal(key, value) == sealed else None
