"""The devices that this process has open, and the programs that it has built on them.

Their entries stay in memory, so that a model with another cache folder can fill that too.
"""

import threading
from concurrent.futures import Future
from dataclasses import dataclass, field

from shadercache.backends import Backend, backends_for, driver_folder, open_backend
from shadercache.backends.selection import import_likeliest
from shadercache.cache import ProgramEntry, StartupEntry, Store
from shadercache.compiler.keys import device_key
from shadercache.compiler.records import Request
from shadercache.device import Shader
from shadercache.system.forking import claim_drivers
from shadercache.system.threads import in_background

# Held while a driver's folder is in use, since its files are credited to whoever is building.
folder_lock = threading.Lock()


@dataclass(frozen=True)
class Resident:
    """A program has no entry if its machine code could not be observed."""

    backend: Backend
    opening: StartupEntry
    programs: dict[Shader, ProgramEntry | None] = field(default_factory=dict)


_residents: dict[Backend, Resident] = {}


def open_resident(store: Store, request: Request) -> Future[Resident]:
    """Start to open a device, first restoring what its driver would compile for itself."""
    claim_drivers()
    # Only an open device tells its identity, so each candidate is offered. Mesa's file names
    # are hashes that cover the driver's build, so it never picks up the wrong ones.
    backends = backends_for(request.backend, request.device)
    candidates = [entry for name in backends for entry in store.startups(name)]
    # Only the driver's own start runs without the GIL. All before it is done on this thread,
    # because each system call of another would wait for the caller's imports to yield.
    with folder_lock:
        for entry in candidates:
            driver_folder(entry.identity.backend).put(entry.files)
            driver_folder(entry.identity.backend).put_shared(entry.files)
    import_likeliest(request.backend, request.device, opengl_first=request.opengl_first)
    return in_background(_open, request, candidates)


def _open(request: Request, candidates: list[StartupEntry]) -> Resident:
    with folder_lock:
        backend = open_backend(request.backend, request.device, opengl_first=request.opengl_first)
        if backend not in _residents:
            _residents[backend] = Resident(backend, _opening_entry(backend, candidates))
        return _residents[backend]


def has_resident_programs() -> bool:
    """It takes no lock, since a forked child may have inherited that held."""
    return any(resident.programs for resident in list(_residents.values()))


def _opening_entry(backend: Backend, candidates: list[StartupEntry]) -> StartupEntry:
    identity = backend.identity
    own = {name for entry in candidates if entry.identity == identity for name in entry.files}
    foreign = {name for entry in candidates for name in entry.files} - own
    files = {
        name: content for name, content in backend.opening_files.items() if name not in foreign
    }
    return StartupEntry(device_key(identity), identity, files)
