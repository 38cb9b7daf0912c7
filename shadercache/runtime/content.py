"""A model's identity, which is its content, found without parsing it where the cache can tell."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from shadercache.cache import Manifest, SourceEntry, Store
from shadercache.cache.file_digests import file_digest, note_digest, stamp_of

if TYPE_CHECKING:
    from shadercache.graph import Graph, ModelSource


@dataclass(frozen=True)
class Content:
    """`digest` covers external data too. There is a `graph` if the model had to be read."""

    name: str
    digest: str
    graph: Graph | None = None


def recognise(store: Store, model: ModelSource) -> Content | None:
    """Identify a model that this cache has seen before, under any name."""
    if isinstance(model, bytes | bytearray) and store.has_source_of_size(len(model)):
        return Content("<bytes>", hashlib.sha256(model).hexdigest())
    if isinstance(model, str | os.PathLike):
        path = Path(model)
        # Reading the model says what is wrong with it. The size spares a new one a second hash.
        with suppress(OSError):
            if path.is_file() and store.has_source_of_size(size := path.stat().st_size):
                main = file_digest(store, path)
                if source := store.source(size, main):
                    external = [file_digest(store, path.parent / name) for name in source.external]
                    return Content(path.name, _combined(main, external))
    return None


def manifests_of(store: Store, model: ModelSource) -> list[Manifest]:
    """Return the manifests that are likely a model's, on every device, without parsing it."""
    if content := recognise(store, model):
        return store.manifests(content.digest)
    # A bundle brings manifests for files that this cache has never read.
    if isinstance(model, bytes | bytearray):
        return store.manifests(hashlib.sha256(model).hexdigest())
    with suppress(OSError):
        if isinstance(model, str | os.PathLike) and (path := Path(model)).is_file():
            namesakes = (each for each in store.manifests() if each.name == path.name)
            return store.manifests(file_digest(store, path)) or list(namesakes)
    return []


def read_model(model: ModelSource) -> Graph:
    from shadercache import graph  # Recognising a model needs no NumPy.

    return graph.read_model(model)


def read(store: Store, model: ModelSource) -> Content:
    """Parse the model, and note what `recognise` needs to know it from now on."""
    if isinstance(model, str | os.PathLike):
        with suppress(OSError):
            if (path := Path(model)).is_file():
                return _read_file(store, path)
    graph = read_model(model)
    if isinstance(model, bytes | bytearray):
        store.put_source(SourceEntry(len(model), graph.digest, ()))
    return Content(graph.name, graph.digest, graph)


def _read_file(store: Store, path: Path) -> Content:
    """A file may be replaced at any moment, and its successor must not pass for this graph."""
    stamp = stamp_of(path)
    graph = read_model(path)
    digest = graph.digest
    if not graph.files:
        note_digest(store, path, stamp, digest)
        store.put_source(SourceEntry(stamp.size, digest, ()))
    else:
        main = file_digest(store, path)
        external = [file_digest(store, path.parent / name) for name in graph.files]
        # Only reading named the other files, so only reading again shows that they stood still.
        if read_model(path).digest == digest:
            store.put_source(SourceEntry(stamp.size, main, graph.files))
            digest = _combined(main, external)
    return Content(graph.name, digest, graph)


def _combined(main: str, external: Sequence[str]) -> str:
    return hashlib.sha256(" ".join([main, *external]).encode()).hexdigest() if external else main
