"""Arguments, environment variables and defaults, in that order of precedence."""

import logging
import os
import sys
from functools import cache

from shadercache.backends import backends_for
from shadercache.compiler import Request
from shadercache.device import Device
from shadercache.errors import DeviceError

# Each worker holds a whole driver, and a model has only a dozen programs to share out.
_MOST_DEFAULT_WORKERS = 8


def chosen_backend(backend: str | None, device: Device | str | None) -> str:
    if backend is None and isinstance(device, Device):
        return device.backend
    return backend or os.environ.get("SHADERCACHE_BACKEND") or "auto"


def resolve_request(
    backend: str | None, device: Device | str | None, workers: int | None, progress: bool
) -> Request:
    if not isinstance(device, Device | str | None):
        raise TypeError(f"device must be one of devices() or part of a name, not {device!r}")
    backend = chosen_backend(backend, device)
    if backend == "cpu":
        raise DeviceError("the backend 'cpu' has no shaders; choose auto, wgpu or moderngl")
    device = device or os.environ.get("SHADERCACHE_DEVICE") or None
    backends_for(backend, device)  # refuses a bad choice before anything has started
    if workers is None:
        workers = _default_workers()
    if not isinstance(workers, int) or workers < 0:
        raise ValueError(f"workers must be a whole number, 0 or more, not {workers!r}")
    return Request(backend, device, workers, progress)


def _default_workers() -> int:
    # In a frozen application, `sys.executable` would start the application again.
    if getattr(sys, "frozen", False) or not sys.executable:
        return 0
    return min(usable_cores(), _MOST_DEFAULT_WORKERS)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def mention_software(request: Request, device: Device) -> None:
    if device.software and request.backend == "auto" and request.device is None:
        _log_once(f"shadercache found no hardware GPU, and runs on the CPU through {device.name}")


@cache
def _log_once(message: str) -> None:
    logging.getLogger("shadercache").warning(message)
