"""Loading one engine, which others may wait for, watch or cancel."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal, NamedTuple

from shadercache.errors import ShaderCacheError

if TYPE_CHECKING:
    from shadercache.runtime.engine import Engine


Stage = Literal["reading", "compiling", "ready"]


class Progress(NamedTuple):
    """`done` of the model's `total` programs are machine code. Both are 0 while it is read."""

    stage: Stage
    done: int
    total: int


class LoadTask:
    def __init__(
        self,
        load: Callable[[LoadTask], Engine],
        on_progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self._load = load
        self._on_progress = on_progress
        self.future: Future[Engine] = Future()
        self.future.set_running_or_notify_cancel()  # A cancelled `await` must not cancel it.
        self._lock = threading.RLock()
        self._interrupts: list[Callable[[], None]] = []
        self._thread: threading.Thread | None = None
        self.is_closed = False
        self.engine: Engine | None = None
        """Set just before "ready" is reported, so that whoever hears that can run it."""

    def wait(self, timeout: float | None = None) -> bool:
        """Wait for loading to end, and return whether it has."""
        if threading.current_thread() is not self._thread:
            seconds = timeout and min(timeout, threading.TIMEOUT_MAX)
            return bool(wait([self.future], seconds).done)
        if self.engine is None and timeout is None:
            raise ShaderCacheError(
                "the `progress` function used the model before it was ready, and would wait for "
                'its own thread for ever; use it only at the stage "ready"'
            )
        return self.engine is not None

    def result(self) -> Engine:
        if engine := self.engine:
            return engine
        self.wait()
        return self.future.result()

    def run(self) -> None:
        """Load on this thread, and keep the outcome, unless `close` comes first."""
        self._thread = threading.current_thread()
        try:
            self.report("reading")
            engine = self.engine = self._load(self)
            self.report("ready", len(engine.programs), len(engine.programs))
            with self._lock:
                self._require_open()
                self.future.set_result(engine)
        except BaseException as error:  # noqa: BLE001 - raised again by whoever waits
            unwanted, self.engine = self.engine, None
            self._fail(error)
            if unwanted:
                unwanted.close()
        finally:
            self._thread = None
            del self._load  # which may hold the model's bytes

    def _require_open(self) -> None:
        if self.is_closed:
            raise _closed_error()

    def _fail(self, error: BaseException) -> None:
        with self._lock:
            if not self.future.done():
                self.future.set_exception(error)

    def report(self, stage: Stage, done: int = 0, total: int = 0) -> None:
        """Tell the caller how far loading is. This is also where a `close` takes effect."""
        self._require_open()
        if self._on_progress:
            self._on_progress(Progress(stage, done, total))

    @contextmanager
    def interrupting(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """Within this block, `close` calls `interrupt`."""
        with self._lock:
            self._require_open()
            self._interrupts.append(interrupt)
        try:
            yield
        finally:
            with self._lock:
                self._interrupts.remove(interrupt)

    def close(self) -> None:
        with self._lock:
            self.is_closed = True
            self._fail(_closed_error())
            for interrupt in self._interrupts:
                interrupt()
        if engine := self.engine:
            engine.close()


def _closed_error() -> ShaderCacheError:
    return ShaderCacheError("the model is closed; load it again")
