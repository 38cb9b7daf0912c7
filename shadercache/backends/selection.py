"""Finding the devices, choosing one, and sharing it within the process."""

import importlib
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace

from shadercache.backends.driver_cache import driver_folder
from shadercache.backends.identity import without_kernel
from shadercache.backends.install import install_advice
from shadercache.backends.interface import Adapter, Backend
from shadercache.backends.machine import may_have_gpu
from shadercache.device import AdoptedDevice, Device
from shadercache.errors import DeviceError
from shadercache.system.forking import claim_drivers

_MODULES = {
    "wgpu": "shadercache.backends.wgpu.adapters",
    "moderngl": "shadercache.backends.gl.backend",
}
_BACKENDS = tuple(_MODULES)

# (backend, software), best first. On a software driver, moderngl starts much the sooner.
_PREFERENCE = (("wgpu", False), ("moderngl", False), ("moderngl", True), ("wgpu", True))

_lock = threading.Lock()
_open: dict[Device, Backend] = {}


@dataclass(frozen=True)
class _Survey:
    adapters: tuple[Adapter, ...] = ()
    problem: str = "its driver reports no device"


_surveys: dict[str, _Survey] = {}


def devices() -> list[Device]:
    """Every usable device, in the order in which `backend="auto"` prefers them."""
    claim_drivers()
    with _lock:
        return [a.device for kind in _PREFERENCE for a in _adapters(*kind)]


def problems() -> dict[str, str]:
    """Why each backend that has no device has none."""
    claim_drivers()
    with _lock:
        return {name: _survey(name).problem for name in _BACKENDS if not _survey(name).adapters}


def open_backend(backend: str = "auto", device: Device | str | None = None) -> Backend:
    """Return the best device that fits the request. The whole process shares it.

    `device` is one of `devices()`, part of a name, or "hardware".
    """
    claim_drivers()
    if isinstance(device, AdoptedDevice):
        adopted: Backend = device.opened
        adopted.require_usable()
        return adopted
    with _lock:
        for lost in [each.device for each in _open.values() if each.is_lost]:
            del _open[lost]
            _surveys.pop(lost.backend, None)  # An adapter opens only once.
        adapter = _choose(backends_for(backend, device), device)
        if adapter.device not in _open:
            with driver_folder(adapter.device.backend).opening(adapter.device):
                _open[adapter.device] = adapter.open(adapter.device)
        return _open[adapter.device]


def open_backends() -> set[str]:
    """Return the backends whose drivers have started for a device of our own."""
    with _lock:
        return {device.backend for device, each in _open.items() if not each.is_lost}


def backends_for(backend: str, device: Device | str | None) -> tuple[str, ...]:
    """The backends that a request leaves to choose from. It starts no driver."""
    if backend not in ("auto", *_BACKENDS):
        raise DeviceError(f"unknown backend {backend!r}: choose auto, {' or '.join(_BACKENDS)}")
    if not isinstance(device, Device):
        return _BACKENDS if backend == "auto" else (backend,)
    if device.backend not in _BACKENDS or backend not in ("auto", device.backend):
        raise DeviceError(f"{device.name} belongs to backend {device.backend!r}, not {backend!r}")
    return (device.backend,)


def import_likeliest(backend: str, device: Device | str | None) -> None:
    """Import the backend that `open_backend` would try first. It starts no driver."""
    (name, _), *_ = _preference(backends_for(backend, device))
    with suppress(ImportError, OSError):  # opening it will say why
        importlib.import_module(_MODULES[name])


def _preference(backends: tuple[str, ...]) -> list[tuple[str, bool]]:
    preference = [kind for kind in _PREFERENCE if kind[0] in backends]
    if len(backends) > 1 and not may_have_gpu():
        # Starting wgpu only to learn that it has no hardware would load a second driver.
        preference.sort(key=lambda kind: kind[0] == "wgpu")
    return preference


def _choose(backends: tuple[str, ...], wanted: Device | str | None) -> Adapter:
    for kind in _preference(backends):
        for adapter in _adapters(*kind):
            if _matches(adapter.device, wanted):
                return adapter
    raise DeviceError(_explain_absence(backends, wanted))


def _matches(device: Device, wanted: Device | str | None) -> bool:
    if wanted == "hardware":
        return not device.software
    if isinstance(wanted, str):
        names = device.name, without_kernel(device.name)
        return any(wanted.casefold() in name.casefold() for name in names)
    return wanted in (None, device)


def _explain_absence(backends: tuple[str, ...], wanted: Device | str | None) -> str:
    found = [adapter.device for backend in backends for adapter in _survey(backend).adapters]
    if not found:
        problems = "; ".join(f"{backend}: {_survey(backend).problem}" for backend in backends)
        return f"there is no usable device ({problems}). {install_advice()}"
    listing = "; ".join(f"{device.name} ({device.backend})" for device in found)
    if wanted == "hardware":
        return (
            f"there is no hardware GPU, only software: {listing}. "
            "Install the GPU's graphics driver and, in a container, pass the GPU through."
        )
    name = wanted.name if isinstance(wanted, Device) else wanted
    return f"no device matches {name!r}. The devices are: {listing}"


def _adapters(backend: str, software: bool) -> list[Adapter]:
    return [a for a in _survey(backend).adapters if a.device.software == software]


def _survey(backend: str) -> _Survey:
    if backend not in _surveys:
        _surveys[backend] = _search(backend)
    return _surveys[backend]


def _search(backend: str) -> _Survey:
    try:
        with driver_folder(backend).in_force():
            found: list[Adapter] = importlib.import_module(_MODULES[backend]).adapters()
    except (DeviceError, ImportError, OSError) as error:
        return _Survey(problem=str(error))
    return _Survey(_number_twins(found))


def _number_twins(adapters: list[Adapter]) -> tuple[Adapter, ...]:
    """Name a second identical GPU "... #2", so that it can be chosen."""
    seen: Counter[Device] = Counter()
    numbered = []
    for adapter in adapters:
        device = adapter.device
        seen[device] += 1
        if seen[device] > 1:
            device = replace(device, name=f"{device.name} #{seen[device]}")
        numbered.append(replace(adapter, device=device))
    return tuple(numbered)
