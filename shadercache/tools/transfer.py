"""`export`, `import`, `push` and `pull`, as the commands and `Cache` offer them."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from shadercache.cache import Store
from shadercache.cache.transfer import bundle, syncing
from shadercache.cache.transfer.remote import Remote
from shadercache.cache.transfer.report import Shipment
from shadercache.cache.transfer.selection import Wanted
from shadercache.cache.transfer.signatures import signer_for
from shadercache.tools.device_probe import probe_devices
from shadercache.tools.exec_cache import recording_digest

FilePath = str | os.PathLike[str]
Models = FilePath | Iterable[FilePath]
Key = str | bytes | None


def export_bundle(
    folder: Path, path: FilePath, models: Models, *, weights: bool, key: Key
) -> Shipment:
    with Store(folder, writable=False) as store:
        wanted = _wanted(store, models)
        return bundle.export_bundle(store, Path(path), wanted, signer_for(key), weights=weights)


def import_bundle(folder: Path, path: FilePath, *, key: Key) -> Shipment:
    with Store(folder) as store:
        shipment = bundle.import_bundle(store, Path(path), signer_for(key))
    return _with_matches(folder, shipment)


def push(folder: Path, models: Models, *, remote: str | None, key: Key) -> Shipment:
    target = Remote(remote, signer_for(key), writing=True)
    with Store(folder, writable=False) as store:
        return syncing.push(store, target, _wanted(store, models))


def pull(folder: Path, models: Models, *, remote: str | None, matching: bool, key: Key) -> Shipment:
    source = Remote(remote, signer_for(key), writing=False)
    here = partial(probe_devices, folder) if matching else None
    with Store(folder) as store:
        shipment = syncing.pull(store, source, _wanted(store, models), here)
    return _with_matches(folder, shipment)


def _wanted(store: Store, models: Models) -> list[Wanted]:
    names = [models] if isinstance(models, str | os.PathLike) else models
    return [_identify(store, os.fspath(name)) for name in names]


def _identify(store: Store, name: str) -> Wanted:
    """Resolve a name or a file. A file means its content, and not an older model of its name."""
    if store.manifests(recording_digest(name)) or not os.path.isfile(name):  # noqa: PTH113
        return Wanted(name)
    from shadercache.runtime.content import read, recognise

    return Wanted(name, (recognise(store, name) or read(store, name)).digest)


def _with_matches(folder: Path, shipment: Shipment) -> Shipment:
    """Add to a report whether each of its devices is on this machine."""
    here = probe_devices(folder, (each.identity for each in shipment.devices))
    devices = tuple(replace(each, matches=here[each.identity]) for each in shipment.devices)
    return replace(shipment, devices=devices)
