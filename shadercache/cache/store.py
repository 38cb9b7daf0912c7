"""The cache as typed entries."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from shadercache.cache.database import Database
from shadercache.cache.entries import (
    EntryT,
    Manifest,
    OpeningEntry,
    ProgramEntry,
    ProgramRef,
    Totals,
    decode,
    encode,
)
from shadercache.errors import CacheError

_TOTALS = "totals"


class Store:
    def __init__(self, folder: Path, *, optional: bool = False) -> None:
        """An `optional` store that fails gives one warning, and from then on acts as if empty."""
        self._database = Database(folder)
        self._optional = optional
        self._abandoned = False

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

    def manifests(self) -> list[Manifest]:
        return self._get_all(Manifest, self._paths("model/"))

    def put_manifest(self, manifest: Manifest) -> None:
        self._put(f"model/{manifest.key}", manifest)

    def totals(self) -> Totals:
        return self._get(Totals, _TOTALS) or Totals()

    def add_to_totals(self, more: Totals) -> None:
        if not self._abandoned:
            with self._tolerance():
                self._database.update(
                    _TOTALS, lambda old: encode((decode(Totals, old) or Totals()) + more)
                )

    def _paths(self, prefix: str) -> list[str]:
        if not self._abandoned:
            with self._tolerance():
                return self._database.keys(prefix)
        return []

    def _get(self, kind: type[EntryT], path: str) -> EntryT | None:
        if not self._abandoned:
            with self._tolerance():
                return decode(kind, self._database.get(path))
        return None

    def _get_all(self, kind: type[EntryT], paths: list[str]) -> list[EntryT]:
        return [entry for path in paths if (entry := self._get(kind, path))]

    def _put(self, path: str, entry: EntryT) -> None:
        """An entry that is already there is not written again."""
        if not self._abandoned:
            with self._tolerance():
                if self._database.get(path) != (encoded := encode(entry)):
                    self._database.put(path, encoded)

    @contextmanager
    def _tolerance(self) -> Iterator[None]:
        try:
            yield
        except CacheError as error:
            if not self._optional:
                raise
            self._abandoned = True
            warnings.warn(f"continuing without a shader cache: {error}", RuntimeWarning, 1)


def _program_path(backend: str, program: ProgramRef) -> str:
    return f"program/{backend}/{program.key}/{program.name}"
