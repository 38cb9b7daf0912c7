"""Making room. A model goes whole, and leaves behind the programs that another still needs."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from shadercache.cache.database import Row
from shadercache.cache.directory import StoreDirectory, program_path
from shadercache.cache.entries import Manifest, ProgramEntry, StartupEntry, decode
from shadercache.cache.folder import PREPARED
from shadercache.device import Identity

_FILE = f"{PREPARED}/"
# These only spare a little time, and describe files and machines that may be long gone.
_NOTES = ("file/", "presence/", "round-trip/")
_LONGEST_WRITE_SECONDS = 3600


@dataclass(frozen=True)
class Policy:
    """What to prune. Times are Unix times, and nothing used from `spare_since` on is removed."""

    max_bytes: float = math.inf
    unused_since: float = -math.inf
    is_foreign: Callable[[Identity], bool] = lambda identity: False
    spare_since: float = math.inf


@dataclass(frozen=True)
class Pruned:
    """What was removed or, in a dry run, what would be. `size_bytes` is what is left."""

    models: tuple[str, ...]
    programs: int
    freed_bytes: int
    size_bytes: int


@dataclass(frozen=True)
class _Unit:
    """Entries that are of use only together."""

    paths: frozenset[str]
    used: float
    identity: Identity | None = None
    name: str | None = None
    pinned: bool = False
    """Only its device's absence removes it."""
    abandoned: bool = False
    """What a killed writer left, which always goes."""


def prune_directory(directory: StoreDirectory, policy: Policy, *, dry_run: bool = False) -> Pruned:
    before = size = directory.size()
    models: list[str] = []
    programs = 0
    while True:
        units, freed = _choose(directory, policy, size)
        models += [unit.name for unit in units if unit.name is not None]
        programs += sum(path.startswith("program/") for path in freed)
        if dry_run or not freed:
            size -= sum(freed.values())
            return Pruned(tuple(models), programs, max(0, before - size), size)
        # Files go first: on a full disk, even deleting from the database takes room.
        directory.prepared.remove(p.removeprefix(_FILE) for p in freed if p.startswith(_FILE))
        directory.database.remove(path for path in freed if not path.startswith(_FILE))
        # A database shrinks by whole pages, so it may have given back less than was reckoned.
        size, earlier = directory.size(), size
        if size <= policy.max_bytes or size >= earlier:
            return Pruned(tuple(models), programs, max(0, before - size), size)


def _choose(
    directory: StoreDirectory, policy: Policy, size: int
) -> tuple[list[_Unit], dict[str, int]]:
    """Return the units to remove, and the size of each entry that no other unit has."""
    rows = directory.database.rows()
    rows |= {_FILE + name: row for name, row in directory.prepared.rows().items()}
    units = sorted(_units(directory, rows), key=lambda unit: unit.used)
    users = Counter(path for unit in units for path in unit.paths)

    def is_unwanted(unit: _Unit) -> bool:
        if unit.abandoned or (unit.identity and policy.is_foreign(unit.identity)):
            return True
        return not unit.pinned and unit.used < policy.unused_since

    chosen = []
    freed: dict[str, int] = {}
    for unit in sorted(units, key=is_unwanted, reverse=True):
        too_large = size > policy.max_bytes and not unit.pinned
        if (is_unwanted(unit) or too_large) and unit.used < policy.spare_since:
            chosen.append(unit)
            users.subtract(unit.paths)
            last = {path: rows[path].size for path in unit.paths if not users[path]}
            freed |= last
            size -= sum(last.values())
    return chosen, freed


def _units(directory: StoreDirectory, rows: dict[str, Row]) -> Iterator[_Unit]:
    get = directory.database.get
    by_age = sorted(rows, key=lambda path: rows[path].written)
    manifests = {p: m for p in by_age if p.startswith("model/") and (m := decode(Manifest, get(p)))}
    # An older release's catalogue is of no more use than its models are.
    catalogues = {(m.digest, m.identity): p for p, m in manifests.items() if m.kind == "catalogue"}
    identities = {
        path: startup.identity
        for path in rows
        if path.startswith("opening/") and (startup := decode(StartupEntry, get(path)))
    }
    sources = {path.rpartition("/")[2]: path for path in rows if path.startswith("source/")}
    loose = set(rows)
    for path, manifest in manifests.items():
        startups = (p for p, identity in identities.items() if identity == manifest.identity)
        extras = (*startups, sources.get(manifest.digest, ""))
        programs = (program_path(manifest.identity.backend, ref) for ref in manifest.programs)
        paths = frozenset(rows.keys() & {path, _FILE + manifest.key, *programs, *extras})
        loose -= paths
        pinned = path in catalogues.values()
        yield _Unit(paths, rows[path].written, manifest.identity, manifest.name, pinned)

    for path in loose:
        if path.startswith("program/"):
            if program := decode(ProgramEntry, get(path)):
                identities[path] = program.identity
        elif not path.startswith(("opening/", "model/", _FILE, *_NOTES)):
            continue  # The statistics, or a kind of entry from a later release.
        written = rows[path].written
        abandoned = path.endswith(".partial") and written < time.time() - _LONGEST_WRITE_SECONDS
        yield _Unit(frozenset({path}), written, identities.get(path), abandoned=abandoned)
