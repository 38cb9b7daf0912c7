"""diskcache, set up to store only bytes, and every use of its private names.

Only writing imports this module.
"""

import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import diskcache

from shadercache.system.locks import POLL_SECONDS


def open_cache(folder: Path, timeout: float) -> Any:
    """Open a cache that waits at most `timeout` seconds for a locked database."""
    return _Cache(
        timeout,
        directory=_Verbatim(folder),
        disk=_BytesOnly,
        # Its eviction would drop some of a model's programs and keep the rest.
        eviction_policy="none",
        cull_limit=0,
        # With a mapping, a file truncated by someone else is a SIGBUS.
        sqlite_mmap_size=0,
    )


class _Cache(diskcache.Cache):  # type: ignore[misc]
    def __init__(self, timeout: float, **settings: object) -> None:
        self._longest_wait = timeout
        super().__init__(timeout=timeout, **settings)

    def execute(self, *statement: object) -> Any:
        """Run SQL on diskcache's own connection, and so within its transaction."""
        return self._sql(*statement)

    @property
    def _sql_retry(self) -> Callable[..., Any]:
        """Replace what diskcache opens the database with, which would wait a minute."""
        return self._execute_retrying

    def _execute_retrying(self, *statement: object) -> Any:
        deadline = time.monotonic() + self._longest_wait
        while time.monotonic() < deadline:
            try:
                return self._sql(*statement)
            except sqlite3.OperationalError as error:
                if not getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                    raise
            time.sleep(POLL_SECONDS)
        raise TimeoutError("another process keeps its database locked")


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
