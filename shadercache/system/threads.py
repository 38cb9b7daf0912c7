"""Calls on other threads. Unlike an executor's, these still work after the main thread ends."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class DeviceThread:
    """It owns an OpenGL context, so that the host's current context is never touched."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="shadercache-gl", daemon=True)
        self._thread.start()

    def call(self, action: Callable[..., T], *arguments: Any) -> T:
        if threading.current_thread() is self._thread:
            return action(*arguments)
        # Ctrl-C while waiting on a future can leave it locked, and this device's thread stuck.
        finished: SimpleQueue[Future[T]] = SimpleQueue()
        outcome: Future[T] = Future()
        outcome.add_done_callback(finished.put)
        self._calls.put((partial(action, *arguments), outcome))
        return finished.get().result()

    def stop(self) -> None:
        self._calls.put(None)
        self._thread.join()

    def _serve(self) -> None:
        while call := self._calls.get():
            _settle(*call)
            del call  # or an idle thread would keep the last inputs and results alive


def in_background(action: Callable[..., T], *arguments: Any) -> Future[T]:
    """Make one call on a thread of its own."""
    outcome: Future[T] = Future()
    call = partial(action, *arguments)
    threading.Thread(target=_settle, args=(call, outcome), name="shadercache").start()
    return outcome


def _settle(action: Callable[[], T], outcome: Future[T]) -> None:
    try:
        outcome.set_result(action())
    except BaseException as error:  # noqa: BLE001 - raised again in the calling thread
        outcome.set_exception(error)
