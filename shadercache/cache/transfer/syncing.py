"""`push` and `pull`. Neither deletes anything, and neither moves weights."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby

from shadercache.cache.entries import Manifest, SourceEntry, StartupEntry
from shadercache.cache.store import Store
from shadercache.cache.transfer.names import device_folder, kind_of, program_name
from shadercache.cache.transfer.remote import Remote
from shadercache.cache.transfer.report import Shipment, describe
from shadercache.cache.transfer.selection import Wanted, choose, gather, merge
from shadercache.device import Identity
from shadercache.errors import CacheError

Presence = Callable[[set[Identity]], Mapping[Identity, bool | None]]

_FIRST_ANSWER_SECONDS = 5.0

_log = logging.getLogger("shadercache")


def push(store: Store, remote: Remote, wanted: Sequence[Wanted]) -> Shipment:
    entries = gather(store, wanted)
    _require_an_answer(remote)
    return describe(remote.bucket.url, entries, remote.merge(entries), remote.signer)


def pull(
    store: Store, remote: Remote, wanted: Sequence[Wanted], presence: Presence | None
) -> Shipment:
    """With `presence`, only for the devices that it finds."""
    _require_an_answer(remote)
    names = remote.names()
    if not (names or wanted):
        _log.warning("%s lists no entries; if it should, check its endpoint", remote.bucket.url)
    if presence:
        names = _for_devices_here(remote, names, presence)
    entries = list(remote.fetch(n for n in names if not wanted or kind_of(n) is Manifest).values())
    if wanted:
        listed = [entry for entry in entries if isinstance(entry, Manifest)]
        where = remote.bucket.url + (f", where {remote.refused[0]}," if remote.refused else "")
        manifests = choose(listed, wanted, where)
        folders = tuple(device_folder(manifest.identity) for manifest in manifests)
        needs = {program_name(m.identity, ref) for m in manifests for ref in m.programs}
        needs |= {n for n in names if kind_of(n) is StartupEntry and n.startswith(folders)}
        entries = [*manifests, *remote.fetch(sorted(needs)).values()]
    news = merge(store, entries)
    return describe(
        remote.bucket.url, entries, news, remote.signer, refused=sorted(set(remote.refused))
    )


def _for_devices_here(remote: Remote, names: list[str], presence: Presence) -> list[str]:
    """A folder's name is a hash, so one sound entry is read from each to learn its device."""
    identities = set()
    for _, neighbours in groupby(names, lambda name: name.partition("/")[0]):
        sample = next((p for name in neighbours for p in remote.fetch([name]).values()), None)
        if sample and not isinstance(sample, SourceEntry):
            identities.add(sample.identity)
    folders = tuple(device_folder(each) for each, here in presence(identities).items() if here)
    return [name for name in names if name.startswith(folders)]


def _require_an_answer(remote: Remote) -> None:
    """A transfer may rightly take long, but a remote that is silent should fail at once."""
    remote.bucket.allowance = _FIRST_ANSWER_SECONDS
    # A web page would otherwise pass for the listing of an empty bucket.
    if remote.bucket.get([f"absent-{os.urandom(8).hex()}"], largest=0):
        raise CacheError(
            f"cannot use the remote {remote.bucket.url}: it answers even for an object that does "
            "not exist, as a web site or a proxy's sign-in page does; check its endpoint"
        )
    remote.bucket.allowance = None
