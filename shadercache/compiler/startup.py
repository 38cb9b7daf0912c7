"""The files that a driver must find as it starts: choosing them, and storing them afterwards.

For Mesa they are what it compiles for itself. For a driver with shared files they hold every
program. Such sets cannot be merged, so a cache may have several, and a process extends one.
"""

import time
from collections.abc import Callable, Collection, Iterable, Sequence, Set
from dataclasses import replace
from functools import cache, partial
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

from shadercache.backends.driver_cache import (
    DriverFiles,
    DriverFolder,
    driver_folder,
    may_share_files,
)
from shadercache.backends.selection import open_backends
from shadercache.cache import Manifest, ProbeEntry, ProgramEntry, StartupEntry, Store
from shadercache.compiler.context import DeviceContext, DeviceInfo
from shadercache.compiler.keys import device_key, digest_of, maker_digest
from shadercache.compiler.scheduler import Scheduler
from shadercache.device import Identity

if TYPE_CHECKING:
    from shadercache.compiler.remote import RemoteSession

# Shared files keep every program that they ever held. Past this size, a new set is begun.
_LARGEST_SET_BYTES = 16 << 20


def choose(
    store: Store,
    backends: Sequence[str],
    manifests: Callable[[], Sequence[Manifest]],
    remote: "RemoteSession | None",
    *,
    here: bool,
) -> list[StartupEntry]:
    """Return the entries to offer: of those whose files clash, the one that best suits the model.

    `manifests` finds the model's, which takes time, so it is called only if there is a choice.
    """
    # Another release's manifest lists programs that this one may not use.
    current = cache(lambda: [each for each in manifests() if each.code == maker_digest()])

    def holds_model(entry: StartupEntry) -> bool:
        return any(all(ref.key in entry.programs for ref in each.programs) for each in current())

    stored = (entry for backend in backends for entry in store.startups(backend))
    entries = [e for e in stored if sum(map(len, e.files.values())) <= _LARGEST_SET_BYTES]
    # Once the device is open and tells its identity, it is too late to fetch them.
    if remote and may_share_files() and not any(map(holds_model, entries)):
        entries += remote.fetch_shared_files(backends)
    # Files that would be lost with this process are better written to the driver's own folder.
    for backend in set(backends) - open_backends() if here and may_share_files() else ():
        sets = [e for e in entries if e.programs and e.identity.backend == backend]
        if store.probe(_loss_key(backend)) and not any(map(holds_model, sets)):
            driver_folder(backend).keep_out_shared_files()
            entries = [entry for entry in entries if entry not in sets]
    if sum(bool(entry.programs) for entry in entries) > 1:
        # The newest that holds the model, or else the largest.
        entries.sort(
            key=lambda e: (inf if holds_model(e) else len(e.programs), e.key), reverse=True
        )
    chosen: list[StartupEntry] = []
    for entry in sorted(entries, key=lambda entry: not entry.programs):
        if not any(_clash(entry, other) for other in chosen):
            chosen.append(entry)
    return chosen


def is_stored(store: Store, info: DeviceInfo, offered: Sequence[StartupEntry]) -> bool:
    """Whether the store has what the driver compiles for itself. `offered` may be another's."""
    files = _without_foreign(info.startup_files, _own_entry(info.identity, offered), offered)
    stored = {name for entry in store.startups(info.device.backend) for name in entry.files}
    return stored.issuperset(files)


def store_after(store: Store, scheduler: Scheduler, built: Collection[ProgramEntry]) -> None:
    """Store what the device's next start should find, now that it has built these programs."""
    folder, context, offered = scheduler.folder, scheduler.context, scheduler.offered
    keys = context.keys if context else {program.key for program in built}
    entry = _entry_for(scheduler.info, folder, offered, keys)
    if entry and entry.programs:
        entry = _with_twins(store, entry, built)
    _store(store, entry)
    if context and may_share_files() and store.is_writable:
        folder.at_exit = partial(_store_late, store.location.own.path.parent, context, entry)


def _entry_for(
    info: DeviceInfo, folder: DriverFolder, offered: Sequence[StartupEntry], programs: Set[str]
) -> StartupEntry | None:
    identity, shared = info.identity, folder.shared_files(info.device)
    own = _own_entry(identity, offered)
    files = _without_foreign(shared or info.startup_files, own, offered)
    if not (files and shared):
        return StartupEntry(device_key(identity), identity, files) if files else None
    if own and files == own.files:
        return own
    held = {*programs, *(own.programs if own else ())} - {""}
    return _shared_set(identity, files, held) if held else None


def _own_entry(identity: Identity, offered: Iterable[StartupEntry]) -> StartupEntry | None:
    """An upgrade of the backend changes the identity, but not which files the driver reads."""
    kin = [entry for entry in offered if _is_same_driver(entry.identity, identity)]
    return max(kin, key=lambda entry: entry.identity == identity, default=None)


def _with_twins(store: Store, entry: StartupEntry, built: Iterable[ProgramEntry]) -> StartupEntry:
    """Add the programs that the files already held under an earlier identity's keys."""
    held = set(entry.programs)
    twins = [
        program
        for program in built
        if program.key not in held
        and any(x.key in held and x.source == program.source for x in store.programs(program.name))
    ]
    held |= {program.key for program in twins}
    return _shared_set(twins[0].identity, entry.files, held) if twins else entry


def _shared_set(identity: Identity, files: DriverFiles, programs: Set[str]) -> StartupEntry:
    """A later set has a greater key, so the newest can be found from a remote's listing."""
    held = tuple(sorted(programs))
    return StartupEntry(f"{time.time_ns():016x}{digest_of(*held)[:48]}", identity, files, held)


def _store_late(cache_folder: Path, context: DeviceContext, earlier: StartupEntry | None) -> None:
    """A driver may write its shared files only as its process ends, or even after this."""
    identity = context.info.identity
    entry = _entry_for(context.info, context.folder, context.offered, context.keys)
    has_grown = entry and not (earlier and earlier.files == entry.files)
    is_lost = any(build.primed and build.hit is False for build in context.built.values())
    is_lost &= not (earlier and context.keys - {""} <= set(earlier.programs))
    if (has_grown or is_lost) and cache_folder.is_dir():  # A temporary cache has gone by now.
        with Store(cache_folder, optional=True) as store:
            if has_grown:
                _store(store, entry)
            else:
                store.put_probe(_loss_key(identity.backend), ProbeEntry(identity))


def _loss_key(backend: str) -> str:
    """Name the note that a driver here has compiled without writing to the folder in time."""
    return digest_of("shared files lost", backend)


def _store(store: Store, entry: StartupEntry | None) -> None:
    """Store an entry, unless it is there under another key."""
    if entry and not any(
        replace(each, key=entry.key) == entry for each in store.startups(entry.identity.backend)
    ):
        store.put_startup(entry)


def _clash(one: StartupEntry, other: StartupEntry) -> bool:
    if one.identity.backend != other.identity.backend:
        return False
    return one.identity == other.identity or (
        bool(other.programs) and not one.files.keys().isdisjoint(other.files)
    )


def _is_same_driver(one: Identity, other: Identity) -> bool:
    return replace(one, backend_version=other.backend_version) == other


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
