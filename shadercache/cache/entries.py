"""What the cache holds, and how each kind is written: JSON, with a format version.

Readers pass over fields that they do not know, so a new field with a default keeps the format.
"""

import json
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from shadercache.device import Identity

FORMAT = 1

ManifestKind = Literal["model", "catalogue", "kernel", "exec"]


@dataclass(frozen=True)
class ProgramEntry:
    """A program's machine code, as the files that the driver wrote while compiling it.

    It has none if the code is in its device's shared files. A `primed` entry records that the
    driver's own cache was filled, and holds at most a program binary.
    """

    name: str
    key: str
    source: str
    identity: Identity
    compile_seconds: float
    primed: bool
    files: Mapping[str, bytes]


@dataclass(frozen=True)
class StartupEntry:
    """Files that a driver must find as it starts.

    They are what it compiles for itself, or shared files that hold these `programs`, by key.
    """

    key: str
    identity: Identity
    files: Mapping[str, bytes]
    programs: tuple[str, ...] = ()

    def supersedes(self, other: "StartupEntry") -> bool:
        """Whether these shared files hold all that the other's do, and more or later."""
        mine, others = set(self.programs), set(other.programs)
        is_later = bool(mine) and self.key > other.key
        return self.identity == other.identity and (mine > others or (mine == others and is_later))


class ProgramRef(NamedTuple):
    name: str
    key: str


@dataclass(frozen=True)
class Manifest:
    """The programs that one model needs on one device. `digest` is of the model's content.

    The model's prepared graph is a file with the same `key`. `code` is a digest of the
    shadercache that chose the programs, if another release might choose others.
    """

    name: str
    key: str
    digest: str
    identity: Identity
    programs: tuple[ProgramRef, ...]
    kind: ManifestKind = "model"
    code: str = ""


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
class RoundTripEntry:
    """Whether a driver keeps machine code from one process to the next, on this machine.

    A process compiled the `program` with a `nonce` in it, and left `files`, which may be a binary.
    Until another process has built it again, `keeps_code` is None.
    """

    identity: Identity
    program: str
    nonce: int
    compile_seconds: float
    files: Mapping[str, bytes]
    has_binary: bool = False
    restore_seconds: float = 0.0
    keeps_code: bool | None = None
    captured: bool = False
    """Whether the driver's files showed a hit."""
    in_workers: bool = False

    @property
    def is_pending(self) -> bool:
        return self.keeps_code is None

    @property
    def is_settled(self) -> bool:
        """Between two loads, the first process may not have ended, and so not have written."""
        return bool(self.keeps_code) or self.in_workers

    @property
    def binaries_help(self) -> bool:
        return self.has_binary and not self.is_pending


@dataclass(frozen=True)
class ProbeEntry:
    """What a machine answered when asked for a device: its identity, if it had one."""

    identity: Identity | None


@dataclass(frozen=True)
class Totals:
    """Counted in programs, since they were last set to zero. `reasons` divides the misses."""

    hits: int = 0
    misses: int = 0
    compile_seconds: float = 0.0
    saved_seconds: float = 0.0
    reasons: Mapping[str, int] = field(default_factory=dict)

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            self.hits + other.hits,
            self.misses + other.misses,
            self.compile_seconds + other.compile_seconds,
            self.saved_seconds + other.saved_seconds,
            dict((Counter(self.reasons) + Counter(other.reasons)).most_common()),
        )


# The entries that are of use on another machine.
PortableEntry = ProgramEntry | StartupEntry | Manifest | SourceEntry

EntryT = TypeVar(
    "EntryT",
    ProgramEntry,
    StartupEntry,
    Manifest,
    SourceEntry,
    FileEntry,
    RoundTripEntry,
    ProbeEntry,
    Totals,
)

_FIELD_READERS: dict[str, Callable[[Any], object]] = {
    "identity": lambda parts: parts and Identity(**parts),
    "external": tuple,
    "files": lambda files: {name: b64decode(text) for name, text in files.items()},
    "programs": lambda refs: tuple(x if isinstance(x, str) else ProgramRef(*x) for x in refs),
}


def encode(entry: EntryT | PortableEntry) -> bytes:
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
        return kind(**{name: fields[name] for name in fields.keys() & kind.__dataclass_fields__})
    except (AttributeError, KeyError, TypeError, ValueError):
        return None
