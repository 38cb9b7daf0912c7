"""A driver's threads do not survive `fork`, and a child that calls the driver waits for ever."""

import concurrent.futures.thread  # noqa: F401 - see the end
import os
import sys
import threading
import weakref
from collections.abc import Callable

from shadercache.errors import DeviceError

# The limit is for a `progress` function that waits for the very thread that forks.
_LONGEST_DELAY_SECONDS = 60

_owner: int | None = None
_loaders: weakref.WeakSet[threading.Thread] = weakref.WeakSet()


def is_forked() -> bool:
    """Whether an ancestor of this process had started a driver when it forked."""
    return _owner is not None and _owner != os.getpid()


def claim_drivers() -> None:
    """Call this before starting a driver, or taking a lock that guards one."""
    global _owner
    if is_forked():
        raise DeviceError(
            "this process was forked after its parent had opened a GPU driver, which does not "
            "survive that. Before forking call only `precompile`, or start processes with the "
            '"spawn" method'
        )
    _owner = os.getpid()


def start_loader(load: Callable[[], None]) -> None:
    """Run `load` on a thread that a `fork` waits for.

    It holds the locks of the modules that it imports, and the driver holds the C library's. A
    child that inherited one of them could neither import nor exit.
    """
    loader = threading.Thread(target=load, name="shadercache-load")
    loader.start()
    _loaders.add(loader)


def _wait_for_loaders() -> None:
    if threading.current_thread() not in _loaders:
        for loader in list(_loaders):
            loader.join(_LONGEST_DELAY_SECONDS)


def _skip_inherited_exit_handlers() -> None:
    """Those of a driver would wait for its threads, or crash.

    C runs the newest handler first, so Python's own, and any that the child adds, still run.
    """
    if is_forked():
        import ctypes

        if hasattr(libc := ctypes.CDLL(None), "on_exit"):
            libc.on_exit(libc["_exit"], None)
            libc["__cxa_atexit"](libc.fflush, None, None)


if sys.platform != "win32":
    # The last to register runs first, so this waits before a fork locks the thread pools.
    os.register_at_fork(before=_wait_for_loaders, after_in_child=_skip_inherited_exit_handlers)
