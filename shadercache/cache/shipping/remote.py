"""A remote cache: each entry is an object, which is its seal, a line ending and its content."""

import os
from collections.abc import Iterable, Sequence

from shadercache.cache.entries import Manifest, Parcel, encode
from shadercache.cache.shipping.bucket import Bucket
from shadercache.cache.shipping.cargo import news_among
from shadercache.cache.shipping.parcels import LARGEST_PARCEL, kind_of, name_of, unpack
from shadercache.cache.shipping.seals import RefusedError, Sealer
from shadercache.errors import CacheError

_FOLDER = "v1"
_SEAL_BYTES = 256


class Remote:
    """`refused` says what was wrong with each object that was taken as absent."""

    def __init__(self, url: str | None, sealer: Sealer, *, writing: bool) -> None:
        if not (url := url or os.environ.get("SHADERCACHE_REMOTE")):
            raise CacheError("there is no remote; set SHADERCACHE_REMOTE, or give its URL")
        self.bucket = Bucket(url, _FOLDER, create=writing)
        self.sealer = sealer
        self.refused: list[str] = []

    def names(self) -> list[str]:
        return [name for name in self.bucket.names() if kind_of(name)]

    def fetch(self, names: Iterable[str]) -> dict[str, Parcel]:
        parcels = {}
        for name, sealed in self.bucket.get(names, LARGEST_PARCEL + _SEAL_BYTES).items():
            seal, _, content = sealed.partition(b"\n")
            try:
                self.sealer.verify(f"{_FOLDER}/{name}", content, seal)
                parcels[name] = unpack(name, content)
            except RefusedError as error:
                self.refused.append(f"{name} {error}")
        return parcels

    def merge(self, parcels: Sequence[Parcel]) -> list[Parcel]:
        """Upload what the remote lacks, or has in a form that is refused, and return that."""
        held = self.fetch(map(name_of, parcels))
        news = news_among(parcels, lambda parcel: held.get(name_of(parcel)))
        # Manifests go last, so that an interrupted upload lists no program that is not there.
        self.put(new for new in news if not isinstance(new, Manifest))
        self.put(new for new in news if isinstance(new, Manifest))
        return news

    def put(self, parcels: Iterable[Parcel]) -> None:
        objects = {}
        for parcel in parcels:
            name, content = name_of(parcel), encode(parcel)
            if len(content) > LARGEST_PARCEL:
                raise CacheError(f"{name} passes the limit of {LARGEST_PARCEL >> 20} MiB an entry")
            objects[name] = self.sealer.seal(f"{_FOLDER}/{name}", content) + b"\n" + content
        self.bucket.put(objects)
