"""Arguments, environment variables and defaults, in that order of precedence."""

import logging
import os
import sys
from functools import cache

from shadercache.backends import backends_for
from shadercache.compiler import Request
from shadercache.device import Device
from shadercache.errors import DeviceError
from shadercache.system.resources import free_memory, usable_cores

# Each worker holds a whole driver, and a model has only a dozen programs to share out.
_MOST_DEFAULT_WORKERS = 8
_WORKER_BYTES = 512 << 20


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
    return Request(backend, device, workers if can_start_workers() else 0, progress)


def can_start_workers() -> bool:
    """In a frozen application, `sys.executable` would start the application again."""
    return bool(sys.executable) and not getattr(sys, "frozen", False)


def _default_workers() -> int:
    """One worker is kept whatever the memory, since a compile takes as much in this process."""
    return int(max(1, min(usable_cores(), free_memory() / _WORKER_BYTES, _MOST_DEFAULT_WORKERS)))


def mention_software(request: Request, device: Device) -> None:
    if device.software and request.backend == "auto" and request.device is None:
        _log_once(f"shadercache found no hardware GPU, and runs on the CPU through {device.name}")


@cache
def _log_once(message: str) -> None:
    logging.getLogger("shadercache").warning(message)
