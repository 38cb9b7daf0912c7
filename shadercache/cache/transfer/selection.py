"""Choosing the entries that leave a cache, and merging in those that arrive."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from shadercache.cache.entries import (
    Manifest,
    PortableEntry,
    ProgramEntry,
    ProgramRef,
    StartupEntry,
)
from shadercache.cache.store import Store
from shadercache.cache.transfer.names import name_of
from shadercache.device import Identity
from shadercache.errors import CacheError

_SHORTEST_PREFIX = 8

_log = logging.getLogger("shadercache")


@dataclass(frozen=True)
class Wanted:
    """A model by its name or the start of its digest. A file has the `digest` of its content."""

    name: str
    digest: str | None = None

    def matches(self, manifest: Manifest) -> bool:
        if self.digest:
            return manifest.digest == self.digest
        is_prefix = len(self.name) >= _SHORTEST_PREFIX and manifest.digest.startswith(self.name)
        return is_prefix or manifest.name == self.name


def choose(manifests: Sequence[Manifest], wanted: Sequence[Wanted], where: str) -> list[Manifest]:
    for model in wanted:
        if not any(map(model.matches, manifests)):
            names = ", ".join(sorted({manifest.name for manifest in manifests})) or "no models"
            what = "the model in" if model.digest else "a model named"
            raise CacheError(f"{where} lacks {what} {model.name}; it holds {names}")
    return [manifest for manifest in manifests if any(m.matches(manifest) for m in wanted)]


def gather(store: Store, wanted: Sequence[Wanted]) -> list[PortableEntry]:
    """What the `wanted` models need on every device. With none, what the whole cache holds."""
    if wanted:
        manifests = choose(store.manifests(), wanted, "the cache")
        needs = {(m.identity.backend, ref) for m in manifests for ref in m.programs}
        programs = [entry for need in needs if (entry := store.program(*need))]
    else:
        manifests, programs = store.manifests(), store.programs()
    if not (programs or manifests):
        raise CacheError("the cache is empty; run `shadercache precompile` first")
    held = {entry.key for entry in programs}
    if names := sorted({m.name for m in manifests if any(r.key not in held for r in m.programs)}):
        _log.warning(
            "some programs of %s are missing or damaged; precompile again", ", ".join(names)
        )
    startups = startups_of(store, {entry.identity for entry in programs})
    portable = [entry for entry in programs if _has_its_code(entry, startups)]
    if len(portable) < len(programs):
        _log.warning(
            "leaving out primed programs, whose machine code only the driver's own cache holds"
        )
    return sorted([*portable, *startups, *manifests], key=name_of)


def startups_of(store: Store, identities: set[Identity]) -> list[StartupEntry]:
    backends = {identity.backend for identity in identities}
    return [e for backend in backends for e in store.startups(backend) if e.identity in identities]


def merge(store: Store, entries: Sequence[PortableEntry]) -> list[PortableEntry]:
    """Store what is new to the cache, all of it or none, and return that."""
    news = news_among(entries, partial(_held, store))
    store.put_all(news)
    return news


def news_among(
    entries: Sequence[PortableEntry], held: Callable[[PortableEntry], PortableEntry | None]
) -> list[PortableEntry]:
    """What to write to a destination, given what is `held` there in each entry's place."""
    startups = [p for p in entries if isinstance(p, StartupEntry) and held(p) in (None, p)]
    usable = (p for p in entries if not isinstance(p, ProgramEntry) or _has_its_code(p, startups))
    news = [new for entry in usable if (new := _news_in(entry, held(entry)))]
    outdated = [old for old in startups if any(each.supersedes(old) for each in startups)]
    return [entry for entry in news if entry not in outdated]


def _has_its_code(program: ProgramEntry, startups: list[StartupEntry]) -> bool:
    """Whether it holds machine code, or shared files beside it do. If not, it is a false hit."""
    if program.files and not program.primed:
        return True
    own = [entry for entry in startups if entry.identity == program.identity]
    # Release 0.1.0 did not list the programs in NVIDIA's files.
    return any(program.key in e.programs or (program.primed and not e.programs) for e in own)


def _news_in(entry: PortableEntry, held: PortableEntry | None) -> PortableEntry | None:
    """What should replace `held`, if anything. Only a manifest grows, as `exec` records more."""
    if held is None:
        return entry
    if isinstance(entry, Manifest) and isinstance(held, Manifest):
        programs = tuple(dict.fromkeys(held.programs + entry.programs))
        return replace(held, programs=programs) if programs != held.programs else None
    return None


def _held(store: Store, entry: PortableEntry) -> PortableEntry | None:
    if isinstance(entry, ProgramEntry):
        return store.program(entry.identity.backend, ProgramRef(entry.name, entry.key))
    if isinstance(entry, StartupEntry):
        return next((e for e in startups_of(store, {entry.identity}) if e.key == entry.key), None)
    if isinstance(entry, Manifest):
        return next((m for m in store.manifests(entry.digest) if m.key == entry.key), None)
    return store.source(entry.size, entry.digest)
