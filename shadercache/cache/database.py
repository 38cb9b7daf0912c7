"""Checksummed bytes under string keys, on diskcache. Damage reads as absence, and heals."""

import hashlib
import os
import re
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from shadercache.cache.folder import DATABASE, DATABASE_FILES, StorePath, unusable
from shadercache.errors import CacheError
from shadercache.system.locks import Lock

T = TypeVar("T")

_CHECKSUM_BYTES = 32
_LOCK_TIMEOUT_SECONDS = 10

# diskcache acts on the settings that it finds in the database, so garbled ones raise these.
_GARBLED = (ArithmeticError, AttributeError, LookupError, MemoryError, TypeError, ValueError)
# These describe the machine. Any other error from SQLite describes the file.
_NOT_DAMAGE = ("BUSY", "CANTOPEN", "FULL", "IOERR", "LOCKED", "PERM", "PROTOCOL")


class Row(NamedTuple):
    """An entry's size, and the Unix time of its writing, which no checksum covers."""

    size: int
    written: float


class Database:
    """A store's SQLite database. It opens on first use, and only a write creates it.

    A write that fails raises `CacheError`. Reading never fails, even on a full disk.
    """

    def __init__(self, place: StorePath, *, writable: bool = True) -> None:
        """A database that is not `writable` is never changed, however damaged it is."""
        self._place = place
        self._path = place.path / DATABASE
        self._writable = writable
        self._cache: Any = None
        self._reader: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._broken = False
        self._timed_out: CacheError | None = None

    def get(self, key: str) -> bytes | None:
        rows = self._select("SELECT value FROM Cache WHERE key = ? AND raw = 1", key)
        return _checked(key, rows[0][0]) if rows else None

    def keys(self, prefix: str = "") -> list[str]:
        """Return the keys of sound and damaged entries alike."""
        # diskcache can only walk every key, which each start would pay for as the cache grows.
        query = "SELECT key FROM Cache WHERE key >= ? AND key < ? AND raw ORDER BY key"
        rows = self._select(query, prefix, f"{prefix}\U0010ffff")
        return [key for (key,) in rows if isinstance(key, str)]

    def rows(self) -> dict[str, Row]:
        rows = self._select("SELECT key, length(value), store_time FROM Cache WHERE raw")
        return {
            key: Row(size or 0, written if _is_time(written) else 0)
            for key, size, written in rows
            if isinstance(key, str)
        }

    def put(self, key: str, value: bytes) -> None:
        self.put_all({key: value})

    def put_all(self, values: Mapping[str, bytes]) -> None:
        """Write all the values, or none."""

        def transaction(cache: Any) -> None:
            with cache.transact():
                for key, value in values.items():
                    _write(cache, key, value)

        self._attempt(transaction)

    def touch(self, key: str) -> None:
        query = "UPDATE Cache SET store_time = ? WHERE key = ? AND raw = 1"
        self._attempt(lambda cache: cache.execute(query, (time.time(), key)))

    def update(self, key: str, change: Callable[[bytes | None], bytes]) -> None:
        """Replace a value with a function of it, in one transaction."""

        def transaction(cache: Any) -> None:
            with cache.transact():
                _write(cache, key, change(_checked(key, cache.get(key))))

        self._attempt(transaction)

    def remove(self, keys: Iterable[str]) -> None:
        """Remove all the keys, or none."""

        def transaction(cache: Any) -> None:
            with cache.transact():
                for parameters in rows:
                    cache.execute("DELETE FROM Cache WHERE key = ?", parameters)

        if rows := [(key,) for key in keys]:
            self._attempt(transaction)

    def is_sound(self) -> bool:
        """Check SQLite's own structures. An empty or untrusted file is not examined."""
        if not (self.size() and self._place.is_trusted()):
            return True
        return self._select("PRAGMA integrity_check(1)") == [("ok",)] and bool(
            self._select("SELECT count(value), count(store_time) FROM Cache")
            or self._select("SELECT count(*) FROM sqlite_master WHERE name = 'Cache'") == [(0,)]
        )

    def is_broken(self) -> bool:
        """Tell quickly a database that cannot be read from one that is empty."""
        self._select("SELECT count(*) FROM Cache")
        return self._broken

    def salvage(self) -> dict[str, bytes]:
        """Return the sound entries that can be reached from either end of a broken table."""
        saved = {}
        for order in ("ASC", "DESC"):
            with (
                suppress(sqlite3.Error, *_GARBLED),
                closing(sqlite3.connect(f"{self._uri()}?mode=ro", uri=True)) as broken,
            ):
                broken.execute("PRAGMA writable_schema = ON")  # or a truncated file is refused
                for key, stored in broken.execute(
                    f"SELECT key, value FROM Cache ORDER BY rowid {order}"
                ):
                    if isinstance(key, str) and (value := _checked(key, stored)):
                        saved[key] = value
        return saved

    def size(self) -> int:
        """Return the size that the file will have once nobody has it open and its log is gone."""
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        if rows := self._select(query):
            return int(rows[0][0])
        with suppress(OSError):
            return self._path.stat().st_size
        return 0

    def delete(self) -> None:
        """Delete the files. A process that has them open notices, and starts a new database."""
        self.close()
        try:
            with self._locked():
                self._remove_files()
        except OSError as error:
            raise unusable(self._place.path, error) from error

    def close(self) -> None:
        for connection in (self._cache, self._reader):
            if connection is not None:
                connection.close()
        self._cache = self._reader = None

    def _select(self, query: str, *values: str) -> list[Any]:
        if not self._track_file():
            return []
        if not (self._cache is not None or self._reader or self._place.is_trusted()):
            return []
        if self._writable and not self._reader:
            with suppress(CacheError):
                return self._attempt(lambda cache: list(cache.execute(query, values)))
        try:
            self._reader = self._reader or self._open_to_read()
            return self._reader.execute(query, values).fetchall()
        except (OSError, sqlite3.Error, *_GARBLED) as error:
            code = getattr(error, "sqlite_errorname", "")
            self._broken |= code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
            return []

    def _attempt(self, action: Callable[[Any], T], tries: int = 3) -> T:
        from diskcache import Timeout

        if self._timed_out:
            raise self._timed_out
        self._track_file()
        try:
            return action(self._open())
        except (TimeoutError, Timeout) as error:
            self._timed_out = unusable(self._place.path, error)  # or every write would wait as long
            raise self._timed_out from error
        except (OSError, sqlite3.Error, *_GARBLED) as error:
            cleared = isinstance(error, FileNotFoundError) or self._inode != self._current_inode()
            if tries == 1 or not (cleared or self._is_damage(error)):
                raise unusable(self._place.path, error) from error
            if not cleared:
                self._discard()
        return self._attempt(action, tries - 1)

    def _track_file(self) -> bool:
        """Let go of a file that has been removed or replaced. Returns whether there is one."""
        if (inode := self._current_inode()) != self._inode:
            self.close()
            self._inode = inode
        return inode is not None

    def _current_inode(self) -> int | None:
        with suppress(OSError):
            return self._path.stat().st_ino
        return None

    def _open(self) -> Any:
        if self._cache is None:
            from shadercache.cache.disk import open_cache

            self.close()
            self._place.create()
            with self._locked():
                if self._current_inode() is None:
                    self._path.touch(0o644)
                self._inode = self._current_inode()
                self._cache = open_cache(self._place.path, _LOCK_TIMEOUT_SECONDS)
        return self._cache

    def _uri(self) -> str:
        """SQLite takes no host, so a Windows share goes in the path."""
        return re.sub(r"^file://(?=[^/])", "file:////", self._path.as_uri())

    def _open_to_read(self) -> sqlite3.Connection:
        """Connect without diskcache. In a read-only folder, SQLite must be told nobody writes."""
        uri = self._uri()
        may_write = os.access(self._place.path, os.W_OK) and os.access(self._path, os.W_OK)
        with self._locked():
            reader = sqlite3.connect(
                f"{uri}?mode={'rw' if may_write else 'ro'}", _LOCK_TIMEOUT_SECONDS, uri=True
            )
            try:
                reader.execute("SELECT count(*) FROM sqlite_master")
            except sqlite3.OperationalError:
                reader.close()
                return sqlite3.connect(f"{uri}?immutable=1", uri=True)
        return reader

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Keep opening apart from removing, or a new database would meet the old one's log."""
        with Lock(self._place.path / "database.lock") as lock:
            with suppress(OSError):
                lock.acquire(_LOCK_TIMEOUT_SECONDS)
            yield

    def _is_damage(self, error: Exception) -> bool:
        if isinstance(error, OSError):
            return False
        code = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
        if code == "READONLY":  # a garbled header also reads as this
            return os.access(self._path, os.W_OK)
        return not code.startswith((*_NOT_DAMAGE, "READONLY"))

    def _discard(self) -> None:
        """Delete a damaged file, unless another process has already replaced it."""
        with self._locked(), suppress(OSError):
            is_same = self._inode == self._current_inode()
            self.close()
            if is_same:
                self._remove_files()

    def _remove_files(self) -> None:
        for name in DATABASE_FILES:
            (self._place.path / name).unlink(missing_ok=True)


def _write(cache: Any, key: str, value: bytes) -> None:
    """Write a value and read it back, because SQLite can lose it silently in a damaged file."""
    cache.set(key, stored := _with_checksum(key, value))
    if cache.get(key) != stored:
        raise sqlite3.DatabaseError("the database did not keep what was written to it")


def _is_time(value: object) -> bool:
    """Whether `datetime` would take this. Damage can leave anything in a column."""
    return isinstance(value, float) and 0 < value < 2**33


def _with_checksum(key: str, value: bytes) -> bytes:
    """Prefix a checksum that covers the key too, so that a misplaced value reads as damage."""
    return hashlib.sha256(key.encode() + b"\0" + value).digest() + value


def _checked(key: str, stored: object) -> bytes | None:
    if not isinstance(stored, bytes):
        return None
    value = stored[_CHECKSUM_BYTES:]
    return value if _with_checksum(key, value) == stored else None
