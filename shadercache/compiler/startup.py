"""The files that a driver must find as it starts: choosing them, and storing them afterwards.

For Mesa they are what it compiles for itself. For a driver with shared files they hold every
program. Such sets cannot be merged, so a cache may have several, and a process extends one.
"""

import time
from collections.abc import Callable, Iterable, Sequence, Set
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from shadercache.backends.driver_cache import DriverFiles, DriverFolder, may_share_files
from shadercache.cache import Manifest, StartupEntry, Store
from shadercache.compiler.context import DeviceContext, DeviceInfo
from shadercache.compiler.keys import device_key, digest_of
from shadercache.compiler.scheduler import Scheduler

if TYPE_CHECKING:
    from shadercache.compiler.remote import RemoteSession

# Shared files keep every program that they ever held. Past this size, a new set is begun.
_LARGEST_SET_BYTES = 16 << 20


def stored(store: Store, backends: Sequence[str]) -> list[StartupEntry]:
    entries = (entry for backend in backends for entry in store.startups(backend))
    return [e for e in entries if sum(map(len, e.files.values())) <= _LARGEST_SET_BYTES]


def choose(
    candidates: Sequence[StartupEntry],
    backends: Sequence[str],
    manifests: Callable[[], Sequence[Manifest]],
    remote: "RemoteSession | None",
) -> list[StartupEntry]:
    """Return the entries to offer: of those whose files clash, the one that best suits the model.

    `manifests` finds the model's, which takes time, so it is called only if there is a choice.
    """
    needs = cache(lambda: [{ref.key for ref in manifest.programs} for manifest in manifests()])

    def holds_model(entry: StartupEntry) -> bool:
        return any(keys.issubset(entry.programs) for keys in needs())

    entries = list(candidates)
    # Once the device is open and tells its identity, it is too late to fetch them.
    if remote and may_share_files() and not any(map(holds_model, entries)):
        entries += remote.fetch_shared_files(backends)
    if sum(bool(entry.programs) for entry in entries) > 1:
        entries.sort(key=lambda entry: (holds_model(entry), entry.key), reverse=True)
    chosen: list[StartupEntry] = []
    for entry in sorted(entries, key=lambda entry: not entry.programs):
        if not any(_clash(entry, other) for other in chosen):
            chosen.append(entry)
    return chosen


def store_after(store: Store, scheduler: Scheduler, programs: Set[str]) -> None:
    """Store what the device's next start should find, now that it has built these programs."""
    folder = scheduler.folder
    if context := scheduler.context:
        programs = context.keys
        if may_share_files() and store.is_writable:
            folder.at_exit = partial(_store_late, store.folder, context)
    _store(store, _entry_for(scheduler.info, folder, scheduler.offered, programs))


def _entry_for(
    info: DeviceInfo, folder: DriverFolder, offered: Sequence[StartupEntry], programs: Set[str]
) -> StartupEntry | None:
    identity, shared = info.identity, folder.shared_files(info.device)
    own = next((entry for entry in offered if entry.identity == identity), None)
    files = _without_foreign(shared or info.startup_files, own, offered)
    if own and files == own.files:
        return own
    if not (files and shared):
        return StartupEntry(device_key(identity), identity, files) if files else None
    held = tuple(sorted(filter(None, {*programs, *(own.programs if own else ())})))
    # A later set has a greater key, so the newest can be found from a remote's listing.
    key = f"{time.time_ns():016x}{digest_of(*held)[:48]}"
    return StartupEntry(key, identity, files, held) if held else None


def _store_late(cache_folder: Path, context: DeviceContext) -> None:
    """A driver may write its shared files only as its process ends."""
    entry = _entry_for(context.info, context.folder, context.offered, context.keys)
    with Store(cache_folder, optional=True) as store:
        _store(store, entry)


def _store(store: Store, entry: StartupEntry | None) -> None:
    """Store an entry, unless the same files are there under another key."""
    if entry and not any(
        (each.identity, each.files) == (entry.identity, entry.files)
        for each in store.startups(entry.identity.backend)
    ):
        store.put_startup(entry)


def _clash(one: StartupEntry, other: StartupEntry) -> bool:
    if one.identity.backend != other.identity.backend:
        return False
    return one.identity == other.identity or (
        bool(other.programs) and not one.files.keys().isdisjoint(other.files)
    )


def _without_foreign(
    files: DriverFiles, own: StartupEntry | None, offered: Iterable[StartupEntry]
) -> DriverFiles:
    """Leave out what was offered for other devices, and has not changed."""
    foreign = {item for entry in offered if entry is not own for item in entry.files.items()}
    return {
        name: content
        for name, content in files.items()
        if (name, content) not in foreign or (own and name in own.files)
    }
