"""Checking, pruning and clearing a cache. Only what shadercache wrote is ever deleted."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from shadercache.cache.directory import StoreDirectory
from shadercache.cache.folder import DATABASE, PREPARED, CacheDir, locate, resolve_folder
from shadercache.cache.pruning import Policy, Pruned, prune_directory
from shadercache.errors import CacheError
from shadercache.system.scratch import sweep


@dataclass(frozen=True)
class Cleared:
    """The folder that `clear` emptied, and how much it held."""

    folder: Path
    size_bytes: int


@dataclass(frozen=True)
class Audit:
    """The result of `fsck`. `damaged` names entries and files, which are gone if `repaired`."""

    checked: int
    damaged: tuple[str, ...]
    repaired: bool


def clear(cache_dir: CacheDir = None) -> Cleared:
    folder = resolve_folder(cache_dir)
    with _changeable(folder) as directory:
        if directory.place.path.is_dir():
            directory.place.create()  # which empties a store that is not trusted
        size = _size(directory)
        directory.delete()
    sweep()
    return Cleared(folder, size)


def prune(cache_dir: CacheDir, policy: Policy, *, dry_run: bool = False) -> Pruned:
    with _changeable(resolve_folder(cache_dir), writable=not dry_run) as directory:
        if not dry_run:
            directory.drop_dead_locks()
            sweep()
        return prune_directory(directory, policy, dry_run=dry_run)


def fsck(cache_dir: CacheDir = None, *, repair: bool = False) -> Audit:
    folder = resolve_folder(cache_dir)
    location = locate(folder)
    checked, damaged = 0, []
    for place in location.others if location.diverted else (location.own, *location.others):
        with StoreDirectory(place, writable=False) as directory:
            verdicts = dict(_examine(directory))
        faults = [name for name, sound in verdicts.items() if not sound]
        checked += len(verdicts)
        damaged += faults
        if faults and repair:
            if place != location.own:
                raise _read_only(place.path)
            _repair(StoreDirectory(place, writable=True), faults)
    return Audit(checked, tuple(damaged), repair and bool(damaged))


def _examine(directory: StoreDirectory) -> Iterator[tuple[str, bool]]:
    """Yield each name and whether it is sound. One that is removed meanwhile is not damage."""
    database, prepared = directory.database, directory.prepared
    if not database.is_sound():
        yield DATABASE, False
    for key in database.keys():  # noqa: SIM118 - it is no mapping
        yield key, database.get(key) is not None or key not in database.keys(key)
    for name in prepared.rows():
        if not name.endswith(".partial"):
            sound = prepared.get(name) is not None or name not in prepared.rows()
            yield f"{PREPARED}/{name}", sound


def _repair(directory: StoreDirectory, faults: list[str]) -> None:
    with directory:
        directory.prepared.remove(name.removeprefix(f"{PREPARED}/") for name in faults)
        if DATABASE not in faults:
            directory.database.remove(faults)
            return
        salvage = directory.database.salvage()
        directory.database.delete()
        for key, value in salvage.items():  # One transaction would need twice the room.
            directory.database.put(key, value)


def _changeable(folder: Path, *, writable: bool = True) -> StoreDirectory:
    location = locate(folder)
    if location.diverted:
        raise _read_only(folder)
    return StoreDirectory(location.own, writable=writable)


def _size(directory: StoreDirectory) -> int:
    with StoreDirectory(directory.place, writable=False) as unchanged:
        return unchanged.size()


def _read_only(folder: Path) -> CacheError:
    return CacheError(
        f"cannot change {folder}: it is read-only, open to all, or belongs to another user"
    )
