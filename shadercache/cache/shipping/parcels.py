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
    OpeningEntry,
    Parcel,
    ProgramEntry,
    ProgramRef,
    SourceEntry,
    decode,
)
from shadercache.cache.shipping.seals import RefusedError
from shadercache.device import Identity

LARGEST_PARCEL = 32 << 20

_DEVICE, _DIGEST = "[0-9a-f]{16}", "[0-9a-f]{64}"
_NAMES: dict[type[Parcel], re.Pattern[str]] = {
    ProgramEntry: re.compile(f"{_DEVICE}/programs/{_DIGEST}-[0-9a-f]{{8}}"),
    OpeningEntry: re.compile(f"{_DEVICE}/opening"),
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


def name_of(parcel: Parcel) -> str:
    match parcel:
        case ProgramEntry():
            return program_name(parcel.identity, ProgramRef(parcel.name, parcel.key))
        case OpeningEntry():
            return f"{device_folder(parcel.identity)}/opening"
        case Manifest():
            return manifest_name(parcel.identity, parcel.key)
        case SourceEntry():
            return f"sources/{parcel.digest}"


def kind_of(name: str) -> type[Parcel] | None:
    return next((kind for kind, pattern in _NAMES.items() if pattern.fullmatch(name)), None)


def unpack(name: str, content: bytes) -> Parcel:
    """Its fields become paths and database keys, so none is taken on trust."""
    kind: Any = kind_of(name)
    try:
        parcel: Parcel | None = decode(kind, content) if kind else None
    except RecursionError:
        parcel = None
    if parcel is None:
        raise RefusedError("is damaged, or in a format that this version of shadercache lacks")
    if not _is_well_formed(parcel) or name_of(parcel) != name:
        raise RefusedError("is not the entry that its name says, or names a path outside the cache")
    return parcel


def _is_well_formed(parcel: Parcel) -> bool:
    if isinstance(parcel, SourceEntry):
        return type(parcel.size) is int and _are_words(parcel.digest) and not parcel.external
    identity: object = parcel.identity
    if not (isinstance(identity, Identity) and _are_text(astuple(identity))):
        return False
    if not _are_words(identity.backend, parcel.key):
        return False
    if isinstance(parcel, Manifest):
        return (
            isinstance(parcel.name, str)
            and parcel.kind in get_args(ManifestKind)
            and _are_words(parcel.digest)
            and _are_text([parcel.code])
            and all(_are_text([name]) and _are_words(key) for name, key in parcel.programs)
        )
    if not all(map(_stays_inside, parcel.files)):
        return False
    return isinstance(parcel, OpeningEntry) or (
        _are_text([parcel.name])
        and isinstance(parcel.source, str)
        and isinstance(parcel.primed, bool)
        and isinstance(parcel.compile_seconds, float)
        and 0 <= parcel.compile_seconds < math.inf
    )


def _are_text(values: Iterable[object]) -> bool:
    return all(isinstance(value, str) and value.isprintable() for value in values)


def _are_words(*values: object) -> bool:
    return all(isinstance(value, str) and _WORD.fullmatch(value) for value in values)


def _stays_inside(path: str) -> bool:
    return all(re.fullmatch(r"[\w.-]+", part) and part.strip(".") for part in path.split("/"))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
