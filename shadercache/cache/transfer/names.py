"""The names under which entries travel, and the checks on one that has arrived."""

import hashlib
import json
import math
import re
from collections.abc import Iterable
from dataclasses import astuple
from typing import Any, get_args

from shadercache.cache.entries import (
    Manifest,
    ManifestKind,
    PortableEntry,
    ProgramEntry,
    ProgramRef,
    SourceEntry,
    StartupEntry,
    decode,
)
from shadercache.cache.transfer.signatures import RefusedError
from shadercache.device import Identity

LARGEST_ENTRY = 32 << 20

_DEVICE, _DIGEST = "[0-9a-f]{16}", "[0-9a-f]{64}"
_NAMES: dict[type[PortableEntry], re.Pattern[str]] = {
    ProgramEntry: re.compile(f"{_DEVICE}/programs/{_DIGEST}-[0-9a-f]{{8}}"),
    StartupEntry: re.compile(f"{_DEVICE}/opening(-{_DIGEST})?"),
    Manifest: re.compile(f"{_DEVICE}/models/{_DIGEST}"),
    SourceEntry: re.compile(f"sources/{_DIGEST}"),
}
_WORD = re.compile(r"[\w-]{1,100}", re.ASCII)


def device_folder(identity: Identity) -> str:
    return _hash(json.dumps(astuple(identity)))[:16]


def program_name(identity: Identity, program: ProgramRef) -> str:
    return f"{device_folder(identity)}/programs/{program.key}-{_hash(program.name)[:8]}"


def manifest_name(identity: Identity, key: str) -> str:
    return f"{device_folder(identity)}/models/{key}"


def name_of(entry: PortableEntry) -> str:
    match entry:
        case ProgramEntry():
            return program_name(entry.identity, ProgramRef(entry.name, entry.key))
        case StartupEntry():
            version = f"-{entry.key}" if entry.programs else ""
            return f"{device_folder(entry.identity)}/opening{version}"
        case Manifest():
            return manifest_name(entry.identity, entry.key)
        case SourceEntry():
            return f"sources/{entry.digest}"


def kind_of(name: str) -> type[PortableEntry] | None:
    return next((kind for kind, pattern in _NAMES.items() if pattern.fullmatch(name)), None)


def unpack(name: str, content: bytes) -> PortableEntry:
    """Its fields become paths and database keys, so none is taken on trust."""
    kind: Any = kind_of(name)
    try:
        entry: PortableEntry | None = decode(kind, content) if kind else None
    except RecursionError:
        entry = None
    if entry is None:
        raise RefusedError("is damaged, or in a format that this version of shadercache lacks")
    if not _is_well_formed(entry) or name_of(entry) != name:
        raise RefusedError("is not the entry that its name says, or names a path outside the cache")
    return entry


def _is_well_formed(entry: PortableEntry) -> bool:
    if isinstance(entry, SourceEntry):
        return type(entry.size) is int and _are_words(entry.digest) and not entry.external
    identity: object = entry.identity
    if not (isinstance(identity, Identity) and _are_text(astuple(identity))):
        return False
    if not _are_words(identity.backend, entry.key):
        return False
    if isinstance(entry, Manifest):
        return (
            isinstance(entry.name, str)
            and entry.kind in get_args(ManifestKind)
            and _are_words(entry.digest)
            and _are_text([entry.code])
            and all(isinstance(ref, ProgramRef) for ref in entry.programs)
            and all(_are_text([name]) and _are_words(key) for name, key in entry.programs)
        )
    if not all(map(_stays_inside, entry.files)):
        return False
    if isinstance(entry, StartupEntry):
        return _are_words(*entry.programs)
    return (
        _are_text([entry.name])
        and isinstance(entry.source, str)
        and isinstance(entry.primed, bool)
        and isinstance(entry.compile_seconds, float)
        and 0 <= entry.compile_seconds < math.inf
    )


def _are_text(values: Iterable[object]) -> bool:
    return all(isinstance(value, str) and value.isprintable() for value in values)


def _are_words(*values: object) -> bool:
    return all(isinstance(value, str) and _WORD.fullmatch(value) for value in values)


def _stays_inside(path: str) -> bool:
    return all(re.fullmatch(r"[\w.-]+", part) and part.strip(".") for part in path.split("/"))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
