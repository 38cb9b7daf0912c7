"""Decides when a device that does not answer has hung."""

import time
from collections.abc import Iterator

from shadercache.device import Device
from shadercache.errors import DeviceError

_DEADLINE_SECONDS = 60.0
# Waiting in steps lets Ctrl-C through on Windows. Counting them, rather than reading a clock,
# leaves out the time that a process spends suspended.
_STEPS = 600
_LEAST_BUSY_SHARE = 0.01


class DeviceLostError(DeviceError):
    """The device has failed for good, and a call into its driver might never return."""


def timeouts(device: Device, batches: int) -> Iterator[float]:
    """Yield short times to wait for so many batches, and raise `DeviceLostError` at the deadline.

    A software driver may need any time for one launch, but it computes in this process. So its
    deadline is renewed for as long as the process keeps a processor busy.
    """
    step, seconds = _DEADLINE_SECONDS / _STEPS, _DEADLINE_SECONDS * batches
    yield step
    while True:
        before = time.process_time()
        for _ in range(_STEPS * batches):
            yield step
        if not device.software or time.process_time() - before < _LEAST_BUSY_SHARE * seconds:
            raise DeviceLostError(
                f"{device.name} was lost: it did not answer for {seconds:g} s; load the model again"
            )
