"""From a cache to a bundle, and from a bundle into a cache."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from shadercache.cache.entries import Manifest, PortableEntry, encode
from shadercache.cache.store import Store
from shadercache.cache.transfer import bundle_format
from shadercache.cache.transfer.names import name_of, unpack
from shadercache.cache.transfer.report import Shipment, describe
from shadercache.cache.transfer.selection import Wanted, gather, merge
from shadercache.cache.transfer.signatures import RefusedError, Signer
from shadercache.errors import CacheError
from shadercache.system.replacing import replacing


def export_bundle(
    store: Store, path: Path, wanted: Sequence[Wanted], signer: Signer, *, weights: bool
) -> Shipment:
    """An existing file is replaced only once the new one is complete."""
    entries = gather(store, wanted)
    manifests = [entry for entry in entries if weights and isinstance(entry, Manifest)]
    prepared = {m: content for m in manifests if (content := store.prepared(m.key))}
    digests = {manifest.digest for manifest in prepared}
    entries += [s for s in store.sources() if s.digest in digests and not s.external]
    members: dict[str, bytes | memoryview] = {name_of(p): encode(p) for p in entries}
    members |= {_weights_name(manifest): content for manifest, content in prepared.items()}
    try:
        # `export a.onnx b.onnx`, with the bundle forgotten, must not destroy a model.
        if path.is_dir() or (path.is_file() and not bundle_format.is_replaceable(path)):
            raise CacheError(f"{path} exists and is not a bundle; name the bundle to write first")
        with replacing(path) as file:
            bundle_format.write(file, members, signer)
    except RefusedError as error:
        raise CacheError(f"{path} {error}; export fewer models") from error
    except OSError as error:
        raise CacheError(f"cannot write {path}: {error.strerror}") from error
    return describe(str(path), entries, entries, signer, weights=len(prepared))


def import_bundle(store: Store, path: Path, signer: Signer) -> Shipment:
    """Nothing is stored until all has been checked, and a failure then undoes the rest."""
    if path.exists() and not path.is_file():
        raise CacheError(f"{path} is not a file; give a bundle that `shadercache export` wrote")
    try:
        with bundle_format.reading(path, signer) as bundle, ExitStack() as undoing:
            entries = [unpack(name, b"".join(bundle.pieces(name))) for name in bundle.entries]
            for name, key in _checked_weights(bundle, entries).items():
                if store.prepared(key) is None:
                    store.put_prepared(key, bundle.pieces(name))
                    undoing.callback(store.remove_prepared, key)
            news = merge(store, entries)
            undoing.pop_all()
    except RefusedError as error:
        raise CacheError(f"{path} {error}; nothing was imported") from error
    except OSError as error:
        raise CacheError(f"cannot read {path}: {error.strerror}") from error
    return describe(str(path), entries, news, signer, weights=len(bundle.weights))


def _checked_weights(bundle: bundle_format.Reader, entries: list[PortableEntry]) -> dict[str, str]:
    """The key of each member that holds weights."""
    keys = {_weights_name(p): p.key for p in entries if isinstance(p, Manifest)}
    for name in bundle.weights:
        if name not in keys or not sum(map(len, bundle.pieces(name))):
            raise RefusedError(f"is damaged: {name} is empty, or belongs to none of its models")
    return {name: keys[name] for name in bundle.weights}


def _weights_name(manifest: Manifest) -> str:
    return f"weights/{manifest.key}"
