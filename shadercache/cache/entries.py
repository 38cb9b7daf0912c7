"""What the cache holds, and how each kind is written: JSON, with a format version."""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, TypeVar

from shadercache.device import Identity

FORMAT = 1


@dataclass(frozen=True)
class ProgramEntry:
    """A program's machine code, as the files that the driver wrote while compiling it.

    A `primed` entry has no files. It records that the driver's own cache was filled.
    """

    name: str
    key: str
    source: str
    identity: Identity
    compile_seconds: float
    primed: bool
    files: Mapping[str, bytes]


@dataclass(frozen=True)
class OpeningEntry:
    """What the driver compiles for itself when a device opens."""

    key: str
    identity: Identity
    files: Mapping[str, bytes]


class ProgramRef(NamedTuple):
    name: str
    key: str


@dataclass(frozen=True)
class Manifest:
    """The programs that one model needs on one device. `digest` is of the model's content.

    The model's prepared graph is a file with the same `key`.
    """

    name: str
    key: str
    digest: str
    identity: Identity
    programs: tuple[ProgramRef, ...]


@dataclass(frozen=True)
class SourceEntry:
    """A model file that has been read, by its content, and the external data that it names."""

    size: int
    digest: str
    external: tuple[str, ...]


@dataclass(frozen=True)
class FileEntry:
    """The digest that a file on this machine has for as long as it has this stamp."""

    key: str
    stamp: str
    digest: str


@dataclass(frozen=True)
class SearchEntry:
    """wgpu found no GPU on a machine whose drivers were set up like this."""

    setup: str


@dataclass(frozen=True)
class Totals:
    """Counted in programs, since the cache was last cleared."""

    hits: int = 0
    misses: int = 0
    compile_seconds: float = 0.0

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            self.hits + other.hits,
            self.misses + other.misses,
            self.compile_seconds + other.compile_seconds,
        )


EntryT = TypeVar(
    "EntryT", ProgramEntry, OpeningEntry, Manifest, SourceEntry, FileEntry, SearchEntry, Totals
)

_FIELD_READERS: dict[str, Callable[[Any], object]] = {
    "identity": lambda parts: Identity(**parts),
    "external": tuple,
    "files": lambda files: {name: b64decode(text) for name, text in files.items()},
    "programs": lambda pairs: tuple(ProgramRef(*pair) for pair in pairs),
}


def encode(entry: EntryT) -> bytes:
    fields = {"format": FORMAT, **asdict(entry)}
    return json.dumps(fields, default=lambda content: b64encode(content).decode()).encode()


def decode(kind: type[EntryT], encoded: bytes | None) -> EntryT | None:
    """An entry in another format is as good as absent."""
    if encoded is None:
        return None
    try:
        fields = json.loads(encoded)
        if fields.pop("format") != FORMAT:
            return None
        for name in fields.keys() & _FIELD_READERS:
            fields[name] = _FIELD_READERS[name](fields[name])
        return kind(**fields)
    except (AttributeError, KeyError, TypeError, ValueError):
        return None
