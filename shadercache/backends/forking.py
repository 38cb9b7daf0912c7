"""A driver's threads do not survive `fork`, and a child that calls the driver waits for ever."""

import os

from shadercache.errors import DeviceError

_owner: int | None = None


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
