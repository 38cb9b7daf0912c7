"""Listing and measuring a cache. None of it needs a driver, or creates or changes a cache."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Literal

from shadercache.cache.directory import manifest_path
from shadercache.cache.entries import Manifest, ManifestKind, ProgramEntry, ProgramRef
from shadercache.cache.folder import CacheDir, resolve_folder
from shadercache.cache.limits import size_limit
from shadercache.cache.store import Store
from shadercache.device import Identity

ModelStatus = Literal["warm", "primed", "incomplete", "other device", "other version", "unknown"]


@dataclass(frozen=True)
class ProgramListing:
    """A cached program. `compile_seconds` is `None` if `exec` recorded it, untimed."""

    name: str
    key: str
    identity: Identity
    size_bytes: int
    compile_seconds: float | None
    primed: bool
    models: tuple[str, ...]
    source: str = field(repr=False)


@dataclass(frozen=True)
class ModelListing:
    """A model on one device. `status` says whether it would start warm here, or why not.

    `cached` of its `programs` are present, and the size is theirs plus its prepared graph's.
    """

    name: str
    kind: ManifestKind
    digest: str
    identity: Identity
    programs: int
    cached: int
    size_bytes: int
    compile_seconds: float | None
    last_used: datetime
    status: ModelStatus
    program_keys: tuple[str, ...] = field(repr=False)


@dataclass(frozen=True)
class CacheStats:
    """A cache's size and use. Hits and misses count programs."""

    folder: Path
    size_bytes: int
    max_size_bytes: int
    models: int
    programs: int
    hits: int
    misses: int
    misses_by_reason: Mapping[str, int]
    compile_seconds: float
    saved_seconds: float


def list_programs(cache_dir: CacheDir = None) -> list[ProgramListing]:
    with Store(resolve_folder(cache_dir), writable=False) as store:
        entries, manifests = store.programs(), store.manifests()
    users = defaultdict(set)
    for manifest in manifests:
        for ref in manifest.programs:
            users[ref].add(manifest.name)
    listings = (_list_program(e, users[ProgramRef(e.name, e.key)]) for e in entries)
    return sorted(listings, key=lambda listing: listing.name)


def list_models(cache_dir: CacheDir = None, code: str | None = None) -> list[ModelListing]:
    """List the models as if each device were here. `code` is this release's digest."""
    with Store(resolve_folder(cache_dir), writable=False) as store:
        directories = store.directories[::-1]
        rows = {
            path: row
            for directory in directories
            for path, row in directory.database.rows().items()
        }
        files = {
            name: row
            for directory in directories
            for name, row in directory.prepared.rows().items()
        }
        program = cache(store.program)

        def used(manifest: Manifest) -> float:
            return row.written if (row := rows.get(manifest_path(manifest))) else 0

        listings = []
        for versions in _versions(store.manifests()):
            manifest = max(versions, key=lambda each: (each.code == code, used(each)))
            found = (program(manifest.identity.backend, ref) for ref in manifest.programs)
            prepared_bytes = sum(files[each.key].size for each in versions if each.key in files)
            entries = _with_code(store, manifest.identity, list(filter(None, found)))
            listings.append(_list_model(manifest, entries, prepared_bytes, used(manifest), code))
    return sorted(listings, key=lambda listing: listing.name)


def stats(cache_dir: CacheDir = None) -> CacheStats:
    folder = resolve_folder(cache_dir)
    with Store(folder, writable=False) as store:
        totals = store.totals()
        return CacheStats(
            folder=folder,
            size_bytes=sum(directory.size() for directory in store.directories),
            max_size_bytes=size_limit(),
            models=len(_versions(store.manifests())),
            programs=len(
                {p for directory in store.directories for p in directory.database.keys("program/")}
            ),
            hits=totals.hits,
            misses=totals.misses,
            misses_by_reason=totals.reasons,
            compile_seconds=totals.compile_seconds,
            saved_seconds=totals.saved_seconds,
        )


def _with_code(store: Store, identity: Identity, entries: list[ProgramEntry]) -> list[ProgramEntry]:
    """Leave out the programs whose machine code is neither in the cache nor the driver's own."""
    if all(entry.files and not entry.primed for entry in entries):
        return entries
    shared = {key for startup in store.startups(identity.backend) for key in startup.programs}
    trip = store.round_trip(identity)
    keeps_nothing = trip is not None and trip.keeps_code is False
    entries = [replace(e, primed=False) if e.key in shared else e for e in entries]
    return [e for e in entries if e.key in shared or (not keeps_nothing if e.primed else e.files)]


def _versions(manifests: list[Manifest]) -> list[list[Manifest]]:
    """Group the manifests that differ only in the code that derived them."""
    groups = defaultdict(list)
    for manifest in manifests:
        groups[manifest.digest, manifest.identity].append(manifest)
    return list(groups.values())


def _list_program(entry: ProgramEntry, users: set[str]) -> ProgramListing:
    return ProgramListing(
        name=entry.name,
        key=entry.key,
        identity=entry.identity,
        size_bytes=_size(entry),
        compile_seconds=entry.compile_seconds or None,
        primed=entry.primed,
        models=tuple(sorted(users)),
        source=entry.source,
    )


def _list_model(
    manifest: Manifest,
    entries: list[ProgramEntry],
    prepared_bytes: int,
    used: float,
    code: str | None,
) -> ModelListing:
    status: ModelStatus = "primed" if any(entry.primed for entry in entries) else "warm"
    if len(entries) < len(manifest.programs):
        status = "incomplete"
    if code and manifest.code not in ("", code):
        status = "other version"
    return ModelListing(
        name=manifest.name,
        kind=manifest.kind,
        digest=manifest.digest,
        identity=manifest.identity,
        programs=len(manifest.programs),
        cached=len(entries),
        size_bytes=prepared_bytes + sum(map(_size, entries)),
        compile_seconds=sum(entry.compile_seconds for entry in entries) or None,
        last_used=datetime.fromtimestamp(used, UTC),
        status=status,
        program_keys=tuple(ref.key for ref in manifest.programs),
    )


def _size(entry: ProgramEntry) -> int:
    return sum(map(len, entry.files.values()))
