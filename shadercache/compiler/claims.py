"""Dividing the work among processes that share a cache, so that each program is compiled once."""

import threading
import time
from typing import Self

from shadercache.cache import Store
from shadercache.errors import CompileError
from shadercache.system.locks import Lock

_PAUSE_SECONDS = 0.02
# A holder that is killed lets go at once. This is for one that is alive, but stopped or stuck.
_PATIENCE_SECONDS = 30.0


class Claims:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._held: dict[str, Lock] = {}
        self._waited = 0.0
        self._interrupted = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for key in list(self._held):
            self.release(key)

    def take(self, key: str) -> bool:
        """Whether this process should go ahead, rather than wait for another to store `key`."""
        if key in self._held:
            return True
        if lock := self._store.claim(key):
            self._held[key], self._waited = lock, 0.0
        return bool(lock) or self._waited > _PATIENCE_SECONDS

    def release(self, key: str) -> None:
        if lock := self._held.pop(key, None):
            lock.release()

    def pause(self) -> None:
        started = time.monotonic()
        if self._interrupted.wait(_PAUSE_SECONDS):
            raise CompileError("compiling was interrupted")
        self._waited += time.monotonic() - started

    def interrupt(self) -> None:
        """Any thread may call this."""
        self._interrupted.set()
