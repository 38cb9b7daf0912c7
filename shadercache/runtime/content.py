"""A model's identity, which is its content, found without parsing it where the cache can tell."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from shadercache.cache import SourceEntry, Store
from shadercache.cache.file_digests import file_digest, note_digest, stamp_of
from shadercache.graph import Graph, ModelSource, read_model


@dataclass(frozen=True)
class Content:
    """`digest` covers external data too. There is a `graph` if the model had to be read."""

    name: str
    digest: str
    graph: Graph | None = None


def recognise(store: Store, model: ModelSource) -> Content | None:
    """A model that this cache has seen before, under any name."""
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
