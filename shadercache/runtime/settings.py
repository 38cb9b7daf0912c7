"""Arguments, environment variables and defaults, in that order of precedence."""

import os
import sys

from shadercache.backends import backends_for
from shadercache.compiler import Request
from shadercache.device import Device

# Each worker holds a whole driver, and a model has only a dozen programs to share out.
_MOST_DEFAULT_WORKERS = 8


def resolve_request(
    backend: str | None, device: Device | str | None, workers: int | None, progress: bool
) -> Request:
    if not isinstance(device, Device | str | None):
        raise TypeError(f"device must be one of devices() or part of a name, not {device!r}")
    if backend is None and isinstance(device, Device):
        backend = device.backend
    backend = backend or os.environ.get("SHADERCACHE_BACKEND") or "auto"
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
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, _MOST_DEFAULT_WORKERS)
