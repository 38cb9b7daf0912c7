"""Calls on other threads. Unlike an executor's, these still work after the main thread ends."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar, cast

T = TypeVar("T")


class DeviceThread:
    """Makes calls into a driver, in order, so that the caller can stop waiting for one.

    It also keeps an OpenGL context apart from the host's. It never holds up the process's exit.
    """

    def __init__(self, name: str = "shadercache-gl") -> None:
        self._calls: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)
        self._thread.start()

    def call(
        self,
        action: Callable[..., T],
        *arguments: Any,
        timeouts: Iterable[float | None] = (None,),
    ) -> T:
        """Wait for each of `timeouts` in turn, and then raise `TimeoutError`."""
        if self.is_current():
            return action(*arguments)
        # Ctrl-C while waiting on a future can leave it locked, and this device's thread stuck.
        replies: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
        self._calls.put(partial(_reply, replies, action, arguments))
        for timeout in timeouts:
            try:
                result, error = replies.get(timeout=timeout)
            except Empty:
                continue
            if error:
                raise error
            return cast(T, result)
        raise TimeoutError

    def is_current(self) -> bool:
        return threading.get_ident() == self._thread.ident

    def finish(self, action: Callable[..., None] | None = None, *arguments: Any) -> None:
        """Let the thread end after one last call. It does not wait, so a finaliser may call it."""
        if action:
            self._calls.put(partial(action, *arguments))
        self._calls.put(None)

    def join(self) -> None:
        self._thread.join()

    def stop(self) -> None:
        self.finish()
        self.join()

    def _serve(self) -> None:
        while call := self._calls.get():
            call()
            del call  # or an idle thread would keep the last inputs and results alive


def _reply(
    replies: SimpleQueue[Any], action: Callable[..., Any], arguments: tuple[Any, ...]
) -> None:
    try:
        replies.put((action(*arguments), None))
    except BaseException as error:  # noqa: BLE001 - raised again in the calling thread
        replies.put((None, error))


class FairLock:
    """A reentrant lock that serves threads in the order in which they came.

    A plain lock goes straight back to a thread that releases it and asks again. Here each caller
    first waits for the one before it. That only sets the order, so Ctrl-C at any point is harmless.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._last_ticket = threading.Lock()
        self._in_line: set[int] = set()

    def call(self, action: Callable[..., T], *arguments: Any) -> T:
        """Call `action` while holding the lock."""
        thread = threading.get_ident()
        if thread in self._in_line:  # a nested call, a finaliser or a signal handler
            with self._lock:
                return action(*arguments)
        ticket = threading.Lock()
        try:
            self._in_line.add(thread)
            with ticket:
                ahead, self._last_ticket = self._last_ticket, ticket
                with ahead, self._lock:
                    return action(*arguments)
        finally:
            self._in_line.discard(thread)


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
