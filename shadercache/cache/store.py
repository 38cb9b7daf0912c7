"""The cache as typed entries."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from shadercache.cache.database import Database
from shadercache.cache.entries import (
    EntryT,
    FileEntry,
    Manifest,
    OpeningEntry,
    ProgramEntry,
    ProgramRef,
    SearchEntry,
    SourceEntry,
    Totals,
    decode,
    encode,
)
from shadercache.cache.prepared_files import PreparedFiles
from shadercache.errors import CacheError

_SEARCH = "search"
_TOTALS = "totals"


class Store:
    def __init__(self, folder: Path, *, optional: bool = False, writable: bool = True) -> None:
        """An `optional` store that fails gives one warning, and from then on acts as if empty.

        One that is not `writable` ignores what it is given.
        """
        self._database = Database(folder)
        self._prepared = PreparedFiles(folder)
        self._optional = optional
        self._readable = True
        self._writable = writable
        self._warned = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._database.close()

    def program(self, backend: str, program: ProgramRef) -> ProgramEntry | None:
        return self._get(ProgramEntry, _program_path(backend, program))

    def programs(self, name: str | None = None) -> list[ProgramEntry]:
        """Every sound program, or those of one name, on any device."""
        paths = self._paths("program/")
        return self._get_all(
            ProgramEntry, [p for p in paths if name in (None, p.split("/", 3)[-1])]
        )

    def has_programs(self, backend: str) -> bool:
        return bool(self._paths(f"program/{backend}/"))

    def is_damaged(self, backend: str, program: ProgramRef) -> bool:
        path = _program_path(backend, program)
        return path in self._paths(path) and self.program(backend, program) is None

    def put_program(self, entry: ProgramEntry) -> None:
        self._put(_program_path(entry.identity.backend, ProgramRef(entry.name, entry.key)), entry)

    def openings(self, backend: str) -> list[OpeningEntry]:
        return self._get_all(OpeningEntry, self._paths(f"opening/{backend}/"))

    def put_opening(self, entry: OpeningEntry) -> None:
        self._put(f"opening/{entry.identity.backend}/{entry.key}", entry)

    def manifests(self, digest: str | None = None) -> list[Manifest]:
        """Every sound manifest, or those of one model, on any device."""
        return self._get_all(Manifest, self._paths(f"model/{digest}/" if digest else "model/"))

    def put_manifest(self, manifest: Manifest) -> None:
        self._put(f"model/{manifest.digest}/{manifest.key}", manifest)

    def prepared(self, key: str) -> memoryview | None:
        if self._readable:
            with self._tolerance(vital=False):
                return self._prepared.get(key)
        return None

    def put_prepared(self, key: str, pieces: Iterable[memoryview]) -> None:
        """A disk with no room for weights may still have some for machine code."""
        if self._writable:
            with self._tolerance(vital=False):
                self._prepared.put(key, pieces)

    def source(self, size: int, digest: str) -> SourceEntry | None:
        return self._get(SourceEntry, f"source/{size}/{digest}")

    def has_source_of_size(self, size: int) -> bool:
        return bool(self._paths(f"source/{size}/"))

    def put_source(self, entry: SourceEntry) -> None:
        self._put(f"source/{entry.size}/{entry.digest}", entry)

    def file(self, key: str) -> FileEntry | None:
        return self._get(FileEntry, f"file/{key}")

    def put_file(self, entry: FileEntry) -> None:
        self._put(f"file/{entry.key}", entry)

    def search(self) -> SearchEntry | None:
        return self._get(SearchEntry, _SEARCH)

    def put_search(self, entry: SearchEntry) -> None:
        self._put(_SEARCH, entry)

    def totals(self) -> Totals:
        return self._get(Totals, _TOTALS) or Totals()

    def add_to_totals(self, more: Totals) -> None:
        if self._writable:
            with self._tolerance():
                self._database.update(
                    _TOTALS, lambda old: encode((decode(Totals, old) or Totals()) + more)
                )

    def _paths(self, prefix: str) -> list[str]:
        if self._readable:
            with self._tolerance():
                return self._database.keys(prefix)
        return []

    def _get(self, kind: type[EntryT], path: str) -> EntryT | None:
        if self._readable:
            with self._tolerance():
                return decode(kind, self._database.get(path))
        return None

    def _get_all(self, kind: type[EntryT], paths: list[str]) -> list[EntryT]:
        return [entry for path in paths if (entry := self._get(kind, path))]

    def _put(self, path: str, entry: EntryT) -> None:
        """An entry that is already there is not written again."""
        if self._writable:
            with self._tolerance():
                if self._database.get(path) != (encoded := encode(entry)):
                    self._database.put(path, encoded)

    @contextmanager
    def _tolerance(self, *, vital: bool = True) -> Iterator[None]:
        try:
            yield
        except CacheError as error:
            if not self._optional:
                raise
            if vital:
                self._readable = self._writable = False
            if not self._warned:
                self._warned = True
                lost = "a shader cache" if vital else "keeping the prepared model"
                warnings.warn(f"continuing without {lost}: {error}", RuntimeWarning, 1)


def _program_path(backend: str, program: ProgramRef) -> str:
    return f"program/{backend}/{program.key}/{program.name}"
