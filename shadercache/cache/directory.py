"""One store's folder, taken as a whole."""

from contextlib import suppress
from typing import Self

from shadercache.cache.database import Database
from shadercache.cache.entries import Manifest, ProgramRef
from shadercache.cache.folder import PREPARED, StorePath
from shadercache.cache.prepared_files import PreparedFiles
from shadercache.system.locks import Lock


class StoreDirectory:
    def __init__(self, place: StorePath, *, writable: bool) -> None:
        self.place = place
        self.database = Database(place, writable=writable)
        self.prepared = PreparedFiles(place)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.database.close()

    def size(self) -> int:
        return self.database.size() + sum(row.size for row in self.prepared.rows().values())

    def delete(self) -> None:
        """Remove our own files, and each folder that this leaves empty."""
        self.prepared.remove(self.prepared.rows())
        self.database.delete()
        self.drop_dead_locks()
        for folder in (self.place.path / PREPARED, self.place.path):
            with suppress(OSError):
                folder.rmdir()

    def claim(self, key: str) -> Lock:
        return Lock(self.place.path / f"{key}.lock")

    def drop_dead_locks(self) -> None:
        for path in self.place.path.glob(f"{'[0-9a-f]' * 64}.lock"):
            with suppress(OSError), Lock(path) as lock:
                lock.acquire()


def program_path(backend: str, program: ProgramRef) -> str:
    return f"program/{backend}/{program.key}/{program.name}"


def manifest_path(manifest: Manifest) -> str:
    return f"model/{manifest.digest}/{manifest.key}"
