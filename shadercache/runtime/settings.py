"""Arguments, environment variables and defaults, in that order of precedence."""

import logging
import os
from functools import cache
from pathlib import Path

from shadercache.compiler import Request
from shadercache.device import AdoptedDevice, Device, DeviceChoice
from shadercache.errors import DeviceError
from shadercache.system.resources import free_memory, usable_cores

# Each worker holds a whole driver, and a model has only a dozen programs to share out.
_MOST_DEFAULT_WORKERS = 8
_WORKER_BYTES = 512 << 20


def chosen_backend(backend: str | None, device: DeviceChoice) -> str:
    if backend is None and not isinstance(device, str | None):
        device = chosen_device(device)
    if backend is None and isinstance(device, Device):
        return device.backend
    return str(backend or os.environ.get("SHADERCACHE_BACKEND", "")).strip().lower() or "auto"


def chosen_device(device: DeviceChoice) -> Device | str | None:
    if not isinstance(device, Device | str | None):
        from shadercache.backends.adopted import adopt

        if adopted := adopt(device):
            return adopted
        raise TypeError(
            "device must be one of devices() or part of a name, or else a moderngl.Context or a "
            f"wgpu.GPUDevice, not {device!r}"
        )
    if isinstance(device := device or os.environ.get("SHADERCACHE_DEVICE", ""), Device):
        return device
    name = device.strip()
    return "hardware" if name.lower() == "hardware" else name or None


def chosen_fallback(fallback: str | None) -> str | None:
    """Return "cpu" or None."""
    name = "fallback"
    if fallback is None:
        name = "SHADERCACHE_FALLBACK"
        fallback = os.environ.get(name, "").strip().lower() or "none"
    if fallback not in ("cpu", "none"):
        raise ValueError(f'{name} must be "cpu" or "none", not {fallback!r}')
    return None if fallback == "none" else fallback


def absolute_cache_dir(cache_dir: str | os.PathLike[str] | None) -> Path | None:
    """Return the folder that the argument or its variable names now, if either does."""
    chosen = cache_dir or os.environ.get("SHADERCACHE_DIR", "").strip()
    return Path(os.path.expanduser(chosen)).absolute() if chosen else None  # noqa: PTH111


def resolve_request(
    backend: str | None, device: DeviceChoice, workers: int | None, progress: bool
) -> Request:
    from shadercache.backends import backends_for  # A background load imports it on its thread.

    backend, device = chosen_backend(backend, device), chosen_device(device)
    if backend == "cpu":
        raise DeviceError("the backend 'cpu' has no shaders; choose auto, wgpu or moderngl")
    backends_for(backend, device)  # refuses a bad choice before anything has started
    if workers is None:
        workers = _default_workers()
    if not isinstance(workers, int) or workers < 0:
        raise ValueError(f"workers must be a whole number, 0 or more, not {workers!r}")
    return Request(backend, device, workers, progress)


def _default_workers() -> int:
    """One worker is kept whatever the memory, since a compile takes as much in this process."""
    return int(max(1, min(usable_cores(), free_memory() / _WORKER_BYTES, _MOST_DEFAULT_WORKERS)))


def mention_problem(device: Device, problem: str | None) -> None:
    """Warn that the host's device cannot start warm, which `precompile` cannot foresee."""
    if problem and isinstance(device, AdoptedDevice):
        _log_once(f"shadercache cannot restore programs on {device.name}: {problem}")


def mention_software(request: Request, device: Device) -> None:
    if device.software and request.backend == "auto" and request.device is None:
        _log_once(f"shadercache found no hardware GPU, and runs on the CPU through {device.name}")


@cache
def _log_once(message: str) -> None:
    logging.getLogger("shadercache").warning(message)
