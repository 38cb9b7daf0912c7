"""The remote as a start uses it. Whatever goes wrong costs a few seconds and one warning."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from shadercache.cache import Manifest, ProgramEntry, ProgramRef, StartupEntry, Store
from shadercache.cache.entries import PortableEntry
from shadercache.cache.transfer.names import manifest_name, program_name
from shadercache.cache.transfer.remote import Remote
from shadercache.cache.transfer.selection import startups_of
from shadercache.cache.transfer.signatures import signer_for
from shadercache.device import Identity
from shadercache.errors import CacheError, ShaderCacheError

_ALLOWED_SECONDS = 3.0
# After a failure the remote is left alone, so that a process with ten models waits only once.
_RESPITE_SECONDS = 300.0
_SWITCH = {"1": True, "true": True, "yes": True, "on": True}
_SWITCH |= {"": False, "0": False, "false": False, "no": False, "off": False}

_warned_of: set[str] = set()
_failed_at: dict[str, float] = {}


class RemoteSession:
    """One start's dealings with the remote at `url`. No method raises for the remote's sake."""

    def __init__(self, store: Store, url: str) -> None:
        self._store, self._url = store, url

    def fetch_programs(
        self, identity: Identity, programs: Sequence[ProgramRef]
    ) -> dict[ProgramRef, ProgramEntry]:
        """What is found is also stored. A primed program is of no use to a driver that is open."""
        found = self._fetch([program_name(identity, program) for program in programs])
        entries = [e for e in found if isinstance(e, ProgramEntry) and not e.primed]
        self._store.put_all(entries)
        return {ProgramRef(entry.name, entry.key): entry for entry in entries}

    def fetch_shared_files(self, backends: Sequence[str]) -> list[StartupEntry]:
        """Return the newest shared files of every device, since ours is not yet known."""
        newest = {}
        if not self._is_resting():
            with self._tolerance():
                names = sorted(name for name in self._remote.names() if "/opening-" in name)
                newest = {name.partition("/")[0]: name for name in names}
        found = self._fetch(list(newest.values()))
        return [e for e in found if isinstance(e, StartupEntry) and e.identity.backend in backends]

    def fetch_manifest(self, identity: Identity, key: str) -> Manifest | None:
        found = self._fetch([manifest_name(identity, key)])
        return next((parcel for parcel in found if isinstance(parcel, Manifest)), None)

    def upload(self, entries: Sequence[ProgramEntry]) -> None:
        """If writing is on, share programs that were just compiled, and the models that use them.

        They replace what is there, which the driver may have turned down.
        """
        openings = startups_of(self._store, {entry.identity for entry in entries})
        shared = {key for opening in openings for key in opening.programs}
        entries = [replace(e, primed=False) for e in entries if e.key in shared or not e.primed]
        if not entries or self._is_resting():
            return
        refs = {ProgramRef(entry.name, entry.key) for entry in entries}
        users = [m for m in self._store.manifests() if refs.intersection(m.programs)]
        with self._tolerance():
            if _may_write():
                self._remote.bucket.allowance = _ALLOWED_SECONDS
                self._remote.put(entries)
                self._remote.merge([*openings, *users])

    @cached_property
    def _remote(self) -> Remote:
        remote = Remote(self._url, signer_for(), writing=_may_write())
        remote.bucket.allowance = _ALLOWED_SECONDS
        return remote

    def _fetch(self, names: list[str]) -> list[PortableEntry]:
        if names and not self._is_resting():
            with self._tolerance():
                found = self._remote.fetch(names)
                if refused := self._remote.refused:
                    self._warn(f"ignoring part of {self._remote.bucket.url}: {refused[0]}")
                return list(found.values())
        return []

    def _is_resting(self) -> bool:
        failed = _failed_at.get(self._url)
        return failed is not None and time.monotonic() - failed < _RESPITE_SECONDS

    @contextmanager
    def _tolerance(self) -> Iterator[None]:
        try:
            yield
        except ShaderCacheError as error:
            _failed_at[self._url] = time.monotonic()
            self._warn(f"continuing without the remote: {error}")

    def _warn(self, message: str) -> None:
        if self._url not in _warned_of:
            _warned_of.add(self._url)
            logging.getLogger("shadercache").warning(message)


def _may_write() -> bool:
    setting = os.environ.get("SHADERCACHE_REMOTE_WRITE", "").strip().lower()
    if setting not in _SWITCH:
        raise CacheError("SHADERCACHE_REMOTE_WRITE must be 1 or 0")
    return _SWITCH[setting]
