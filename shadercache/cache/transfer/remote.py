"""A remote cache. Each entry is an object: its signature, a line ending and its content."""

import os
from collections.abc import Iterable, Sequence

from shadercache.cache.entries import Manifest, PortableEntry, encode
from shadercache.cache.transfer.bucket import Bucket
from shadercache.cache.transfer.names import LARGEST_ENTRY, kind_of, name_of, unpack
from shadercache.cache.transfer.selection import news_among
from shadercache.cache.transfer.signatures import RefusedError, Signer
from shadercache.errors import CacheError

_FOLDER = "v1"
_SIGNATURE_BYTES = 256


class Remote:
    """`refused` says what was wrong with each object that was taken as absent."""

    def __init__(self, url: str | None, signer: Signer, *, writing: bool) -> None:
        if not (url := url or os.environ.get("SHADERCACHE_REMOTE", "").strip()):
            raise CacheError("there is no remote; set SHADERCACHE_REMOTE, or give its URL")
        self.bucket = Bucket(url, _FOLDER, create=writing)
        self.signer = signer
        self.refused: list[str] = []

    def names(self) -> list[str]:
        return [name for name in self.bucket.names() if kind_of(name)]

    def fetch(self, names: Iterable[str]) -> dict[str, PortableEntry]:
        entries = {}
        for name, signed in self.bucket.get(names, LARGEST_ENTRY + _SIGNATURE_BYTES).items():
            signature, _, content = signed.partition(b"\n")
            try:
                self.signer.verify(f"{_FOLDER}/{name}", content, signature)
                entries[name] = unpack(name, content)
            except RefusedError as error:
                self.refused.append(f"{name} {error}")
        return entries

    def merge(self, entries: Sequence[PortableEntry]) -> list[PortableEntry]:
        """Upload what the remote lacks, or has in a form that is refused, and return that."""
        held = self.fetch(map(name_of, entries))
        news = news_among(entries, lambda entry: held.get(name_of(entry)))
        # Manifests go last, so that an interrupted upload lists no program that is not there.
        self.put(new for new in news if not isinstance(new, Manifest))
        self.put(new for new in news if isinstance(new, Manifest))
        return news

    def put(self, entries: Iterable[PortableEntry]) -> None:
        objects = {}
        for entry in entries:
            name, content = name_of(entry), encode(entry)
            if len(content) > LARGEST_ENTRY:
                raise CacheError(f"{name} passes the limit of {LARGEST_ENTRY >> 20} MiB an entry")
            objects[name] = self.signer.sign(f"{_FOLDER}/{name}", content) + b"\n" + content
        self.bucket.put(objects)
