"""Choosing the entries that leave a cache, and merging in those that arrive."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from shadercache.cache.entries import Manifest, OpeningEntry, Parcel, ProgramEntry, ProgramRef
from shadercache.cache.shipping.parcels import name_of
from shadercache.cache.store import Store
from shadercache.device import Identity
from shadercache.errors import CacheError

_log = logging.getLogger("shadercache")


@dataclass(frozen=True)
class Wanted:
    """A model as someone named it. If that was a file, it has the `digest` of its content."""

    name: str
    digest: str | None = None

    def matches(self, manifest: Manifest) -> bool:
        return manifest.digest == self.digest if self.digest else manifest.name == self.name


def choose(manifests: Sequence[Manifest], wanted: Sequence[Wanted], where: str) -> list[Manifest]:
    for model in wanted:
        if not any(map(model.matches, manifests)):
            names = ", ".join(sorted({manifest.name for manifest in manifests})) or "no models"
            what = "the model in" if model.digest else "a model named"
            raise CacheError(f"{where} lacks {what} {model.name}; it holds {names}")
    return [manifest for manifest in manifests if any(m.matches(manifest) for m in wanted)]


def gather(store: Store, wanted: Sequence[Wanted]) -> list[Parcel]:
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
    openings = openings_of(store, {entry.identity for entry in programs})
    portable = [entry for entry in programs if _has_its_code(entry, openings)]
    if len(portable) < len(programs):
        _log.warning(
            "leaving out primed programs, whose machine code only the driver's own cache holds"
        )
    return sorted([*portable, *openings, *manifests], key=name_of)


def openings_of(store: Store, identities: set[Identity]) -> list[OpeningEntry]:
    backends = {identity.backend for identity in identities}
    return [e for backend in backends for e in store.openings(backend) if e.identity in identities]


def merge(store: Store, parcels: Sequence[Parcel]) -> list[Parcel]:
    """Store what is new to the cache, all of it or none, and return that."""
    news = news_among(parcels, partial(_held, store))
    store.put_all(news)
    return news


def news_among(parcels: Sequence[Parcel], held: Callable[[Parcel], Parcel | None]) -> list[Parcel]:
    """What to write to a destination, given what is `held` there in each parcel's place."""
    openings = [p for p in parcels if isinstance(p, OpeningEntry) and held(p) in (None, p)]
    usable = (p for p in parcels if not isinstance(p, ProgramEntry) or _has_its_code(p, openings))
    return [new for parcel in usable if (new := _news_in(parcel, held(parcel)))]


def _has_its_code(program: ProgramEntry, openings: list[OpeningEntry]) -> bool:
    """A primed program's is in its device's shared files, if at all. Alone, it is a false hit."""
    return not program.primed or any(o.identity == program.identity and o.files for o in openings)


def _news_in(parcel: Parcel, held: Parcel | None) -> Parcel | None:
    """What should replace `held`, if anything. Only a manifest grows, as `exec` records more."""
    if held is None:
        return parcel
    if isinstance(parcel, Manifest) and isinstance(held, Manifest):
        programs = tuple(dict.fromkeys(held.programs + parcel.programs))
        return replace(held, programs=programs) if programs != held.programs else None
    return None


def _held(store: Store, parcel: Parcel) -> Parcel | None:
    if isinstance(parcel, ProgramEntry):
        return store.program(parcel.identity.backend, ProgramRef(parcel.name, parcel.key))
    if isinstance(parcel, OpeningEntry):
        return next(iter(openings_of(store, {parcel.identity})), None)
    if isinstance(parcel, Manifest):
        return next((m for m in store.manifests(parcel.digest) if m.key == parcel.key), None)
    return store.source(parcel.size, parcel.digest)
