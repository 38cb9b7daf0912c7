"""diskcache, without the habits that would make it unsafe here. Only writing imports it."""

import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import diskcache

from shadercache.system.locks import POLL_SECONDS


def open_cache(folder: Path, patience: float) -> Any:
    """It waits at most `patience` seconds for a database that is locked."""
    return _Cache(
        patience,
        directory=_Verbatim(folder),
        disk=_BytesOnly,
        # Its eviction would drop some of a model's programs and keep the rest.
        eviction_policy="none",
        cull_limit=0,
        # With a mapping, a file truncated by someone else is a SIGBUS.
        sqlite_mmap_size=0,
    )


class _Cache(diskcache.Cache):  # type: ignore[misc]
    def __init__(self, patience: float, **settings: object) -> None:
        self._patience = patience
        super().__init__(timeout=patience, **settings)

    @property
    def _sql_retry(self) -> Callable[..., Any]:
        """Opening goes through this, and diskcache's own would wait a minute."""
        return self._execute_patiently

    def _execute_patiently(self, *statement: object) -> Any:
        deadline = time.monotonic() + self._patience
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
