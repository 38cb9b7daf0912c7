"""The cache as typed entries."""

import hashlib
import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from shadercache.cache.database import Database
from shadercache.cache.directory import StoreDirectory, manifest_path, program_path
from shadercache.cache.entries import (
    EntryT,
    FileEntry,
    Manifest,
    PortableEntry,
    ProbeEntry,
    ProgramEntry,
    ProgramRef,
    RoundTripEntry,
    SourceEntry,
    StartupEntry,
    Totals,
    decode,
    encode,
)
from shadercache.cache.folder import Location, locate, users_store
from shadercache.cache.limits import size_limit
from shadercache.device import Identity
from shadercache.errors import CacheError
from shadercache.system.locks import Lock

_TOTALS = "totals"


class Store:
    """What cannot be read is absent. Closing one that has grown applies the size limit."""

    def __init__(self, folder: Path, *, optional: bool = False, writable: bool = True) -> None:
        """An `optional` store that cannot be written to gives one warning, and goes on reading.

        If it cannot even be made, the user's own is used, since the driver's cache is set aside.
        One that is not `writable` ignores what it is given.
        """
        self.folder = folder
        self.location = locate(folder)
        self._grown = self._warned = False
        if optional and not self.location.own.can_be_made():
            home = users_store()
            if home.can_be_made():
                self.location = Location(home)
                self._warn(f"nothing can be stored in {folder}, so {home.path} is used")
        self._own = StoreDirectory(self.location.own, writable=writable)
        self.directories = [
            self._own,
            *(StoreDirectory(p, writable=False) for p in self.location.others),
        ]
        self._limit = size_limit() if writable else 0
        self._opened = time.time()
        self._optional = optional
        self.is_writable = writable

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            if self._grown:
                self._mention_detour()
                self._keep_to_limit()
        finally:
            for directory in self.directories:
                directory.database.close()

    def read_problem(self) -> str | None:
        """Why entries that the folder holds cannot be read, if any cannot."""
        if any(directory.database.is_broken() for directory in self.directories):
            return "the database is damaged: run `shadercache fsck --repair`"
        return self.location.distrust

    def claim(self, key: str) -> Lock | None:
        """The sole right to make an entry, or None while another process has it.

        Where locking cannot work, everyone has the right.
        """
        lock = self._own.claim(key)
        if self.is_writable:
            with suppress(OSError, CacheError):
                self._own.place.create()
                return lock if lock.acquire() else None
        return lock

    def program(self, backend: str, program: ProgramRef) -> ProgramEntry | None:
        return self._get(ProgramEntry, program_path(backend, program))

    def programs(self, name: str | None = None) -> list[ProgramEntry]:
        """Every sound program, or those of one name, on any device."""
        paths = self._paths("program/")
        return self._get_all(
            ProgramEntry, [p for p in paths if name in (None, p.split("/", 3)[-1])]
        )

    def has_program(self, backend: str, program: ProgramRef) -> bool:
        """Sound or not."""
        path = program_path(backend, program)
        return path in self._paths(path)

    def is_damaged(self, backend: str, program: ProgramRef) -> bool:
        return self.has_program(backend, program) and self.program(backend, program) is None

    def put_program(self, entry: ProgramEntry) -> None:
        self._put(_path_of(entry), entry)

    def startups(self, backend: str) -> list[StartupEntry]:
        return self._get_all(StartupEntry, self._paths(f"opening/{backend}/"))

    def put_startup(self, entry: StartupEntry) -> None:
        """Store the entry, and remove those that it supersedes."""
        older = [_path_of(e) for e in self.startups(entry.identity.backend) if entry.supersedes(e)]
        if self._put(_path_of(entry), entry) and older:
            self._note(lambda database: database.remove(older))

    def manifests(self, digest: str | None = None) -> list[Manifest]:
        """Every sound manifest, or those of one model, on any device."""
        return self._get_all(Manifest, self._paths(f"model/{digest}/" if digest else "model/"))

    def put_manifest(self, manifest: Manifest) -> None:
        """This also counts as a use of the model."""
        if not self._put(path := manifest_path(manifest), manifest):
            self._note(lambda database: database.touch(path))

    def prepared(self, key: str) -> memoryview | None:
        return next(
            filter(None, (directory.prepared.get(key) for directory in self.directories)), None
        )

    def put_prepared(self, key: str, pieces: Iterable[memoryview]) -> None:
        """A disk with no room for weights may still have some for machine code."""
        if self.is_writable:
            with self._growing("the prepared model", vital=False):
                self._own.prepared.put(key, pieces)

    def remove_prepared(self, key: str) -> None:
        self._own.prepared.remove([key])

    def sources(self) -> list[SourceEntry]:
        return self._get_all(SourceEntry, self._paths("source/"))

    def source(self, size: int, digest: str) -> SourceEntry | None:
        return self._get(SourceEntry, f"source/{size}/{digest}")

    def has_source_of_size(self, size: int) -> bool:
        return bool(self._paths(f"source/{size}/"))

    def put_source(self, entry: SourceEntry) -> None:
        self._put(_path_of(entry), entry)

    def put_all(self, entries: Iterable[PortableEntry]) -> None:
        """All of them or none."""
        if self.is_writable and (values := {_path_of(entry): encode(entry) for entry in entries}):
            with self._growing("new programs"):
                self._own.database.put_all(values)

    def file(self, key: str) -> FileEntry | None:
        return self._get(FileEntry, f"file/{key}")

    def put_file(self, entry: FileEntry) -> None:
        self._put_note(f"file/{entry.key}", entry)

    def round_trip(self, identity: Identity) -> RoundTripEntry | None:
        return self._get(RoundTripEntry, _round_trip_path(identity))

    def put_round_trip(self, entry: RoundTripEntry) -> None:
        """If the driver keeps nothing, its primed programs are removed."""
        self._put_note(_round_trip_path(entry.identity), entry)
        if entry.keeps_code is False and not entry.binaries_help:
            void = [e for e in self.programs() if e.primed and e.identity == entry.identity]
            self._note(lambda database: database.remove(map(_path_of, void)))

    def probe(self, key: str) -> ProbeEntry | None:
        return self._get(ProbeEntry, f"presence/{key}")

    def put_probe(self, key: str, entry: ProbeEntry) -> None:
        self._put_note(f"presence/{key}", entry)

    def totals(self) -> Totals:
        return decode(Totals, self._own.database.get(_TOTALS)) or Totals()

    def add_to_totals(self, more: Totals) -> None:
        def add(old: bytes | None) -> bytes:
            return encode((decode(Totals, old) or Totals()) + more)

        self._note(lambda database: database.update(_TOTALS, add))

    def zero_totals(self) -> None:
        if self._own.database.keys(_TOTALS):
            self._own.database.remove([_TOTALS])

    def _paths(self, prefix: str) -> list[str]:
        return sorted(
            {path for directory in self.directories for path in directory.database.keys(prefix)}
        )

    def _get(self, kind: type[EntryT], path: str) -> EntryT | None:
        for directory in self.directories:
            if entry := decode(kind, directory.database.get(path)):
                return entry
        return None

    def _get_all(self, kind: type[EntryT], paths: list[str]) -> list[EntryT]:
        return [entry for path in paths if (entry := self._get(kind, path))]

    def _put(self, path: str, entry: EntryT) -> bool:
        """Returns False, and writes nothing, if the entry is there already."""
        if not self.is_writable or self._get(type(entry), path) == entry:
            return False
        with self._growing("what was compiled"):
            self._own.database.put(path, encode(entry))
        return True

    def _put_note(self, path: str, entry: EntryT) -> None:
        if self._get(type(entry), path) != entry:
            self._note(lambda database: database.put(path, encode(entry)))

    def _note(self, write: Callable[[Database], None]) -> None:
        """Bookkeeping, whose loss costs no compile and so deserves no warning."""
        if self.is_writable:
            with suppress(CacheError):
                write(self._own.database)

    @contextmanager
    def _growing(self, what: str, *, vital: bool = True) -> Iterator[None]:
        try:
            yield
            self._grown = True
        except CacheError as error:
            if not self._optional:
                raise
            if vital:
                self.is_writable = False
            self._warn(f"continuing without storing {what}: {error}")

    def _mention_detour(self) -> None:
        location, own = self.location, self.location.own.path
        if location.refused:
            self._warn(f"{location.distrust}; new entries went to {own}")
        elif location.diverted:
            self._warn(f"{self.folder} is read-only; new entries went to {own}")

    def _keep_to_limit(self) -> None:
        if self._own.size() > self._limit:
            from shadercache.cache.pruning import Policy, prune_directory

            with suppress(CacheError):
                prune_directory(self._own, Policy(max_bytes=self._limit, spare_since=self._opened))

    def _warn(self, message: str) -> None:
        if not self._warned:
            self._warned = True
            logging.getLogger("shadercache").warning(message)


def _round_trip_path(identity: Identity) -> str:
    return f"round-trip/{hashlib.sha256(repr(identity).encode()).hexdigest()}"


def _path_of(entry: PortableEntry) -> str:
    match entry:
        case ProgramEntry():
            return program_path(entry.identity.backend, ProgramRef(entry.name, entry.key))
        case StartupEntry():
            return f"opening/{entry.identity.backend}/{entry.key}"
        case Manifest():
            return manifest_path(entry)
        case SourceEntry():
            return f"source/{entry.size}/{entry.digest}"
