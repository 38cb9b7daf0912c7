"""Listing, measuring and clearing a cache. None of it needs a driver, or creates a cache."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from shadercache.cache.database import Database
from shadercache.cache.entries import Manifest, ProgramEntry, ProgramRef
from shadercache.cache.folder import CacheDir, resolve_folder
from shadercache.cache.prepared_files import PreparedFiles
from shadercache.cache.store import Store
from shadercache.device import Identity


@dataclass(frozen=True)
class ProgramListing:
    name: str
    key: str
    identity: Identity
    size_bytes: int
    compile_seconds: float
    primed: bool
    models: tuple[str, ...]


@dataclass(frozen=True)
class ModelListing:
    """`cached` of the model's `programs` are present. The size adds its prepared graph to them."""

    name: str
    digest: str
    identity: Identity
    programs: int
    cached: int
    size_bytes: int
    compile_seconds: float


@dataclass(frozen=True)
class CacheStats:
    folder: Path
    size_bytes: int
    models: int
    programs: int
    hits: int
    misses: int
    compile_seconds: float


@dataclass(frozen=True)
class Cleared:
    folder: Path
    size_bytes: int


def list_programs(cache_dir: CacheDir = None) -> list[ProgramListing]:
    with Store(resolve_folder(cache_dir)) as store:
        entries, manifests = store.programs(), store.manifests()
    listings = (_list_program(entry, manifests) for entry in entries)
    return sorted(listings, key=lambda listing: listing.name)


def list_models(cache_dir: CacheDir = None) -> list[ModelListing]:
    folder = resolve_folder(cache_dir)
    sizes = PreparedFiles(folder).sizes()
    with Store(folder) as store:
        # Manifests that differ only in the code that derived them would read as repeats.
        prepared_bytes: Counter[Manifest] = Counter()
        for manifest in store.manifests():
            prepared_bytes[replace(manifest, key="")] += sizes.get(manifest.key, 0)
        find = cache(store.program)  # Models share most of their programs.
        listings = [_list_model(manifest, size, find) for manifest, size in prepared_bytes.items()]
    return sorted(listings, key=lambda listing: listing.name)


def stats(cache_dir: CacheDir = None) -> CacheStats:
    folder = resolve_folder(cache_dir)
    with Store(folder) as store:
        programs, totals = len(store.programs()), store.totals()
    models, size = len(list_models(folder)), _size_on_disk(folder)
    return CacheStats(
        folder, size, models, programs, totals.hits, totals.misses, totals.compile_seconds
    )


def clear(cache_dir: CacheDir = None) -> Cleared:
    """Delete what shadercache wrote, and nothing else in the folder."""
    folder = resolve_folder(cache_dir)
    size = _size_on_disk(folder)
    PreparedFiles(folder).delete()
    Database(folder).delete()
    return Cleared(folder, size)


def _size_on_disk(folder: Path) -> int:
    return Database(folder).size() + sum(PreparedFiles(folder).sizes().values())


def _list_program(entry: ProgramEntry, manifests: list[Manifest]) -> ProgramListing:
    users = {m.name for m in manifests if (entry.name, entry.key) in m.programs}
    return ProgramListing(
        name=entry.name,
        key=entry.key,
        identity=entry.identity,
        size_bytes=_size(entry),
        compile_seconds=entry.compile_seconds,
        primed=entry.primed,
        models=tuple(sorted(users)),
    )


def _list_model(
    manifest: Manifest, prepared_bytes: int, find: Callable[[str, ProgramRef], ProgramEntry | None]
) -> ModelListing:
    backend = manifest.identity.backend
    entries = [entry for ref in manifest.programs if (entry := find(backend, ref))]
    return ModelListing(
        name=manifest.name,
        digest=manifest.digest,
        identity=manifest.identity,
        programs=len(manifest.programs),
        cached=len(entries),
        size_bytes=prepared_bytes + sum(map(_size, entries)),
        compile_seconds=sum(entry.compile_seconds for entry in entries),
    )


def _size(entry: ProgramEntry) -> int:
    return sum(map(len, entry.files.values()))
