"""Cache keys. Each is a hash of content, never a hint that someone has to keep true."""

import hashlib
import json
import os
import sys
from collections.abc import Iterator
from dataclasses import astuple
from functools import cache
from pathlib import Path

from shadercache.device import Identity, Target, forced_kernel_class

_PACKAGE = Path(__file__).parent.parent
_DERIVING_CODE = ("graph", "planner", "programs", "uniforms")


def device_key(identity: Identity) -> str:
    return digest_of(*astuple(identity))


def program_key(source: str, identity: Identity) -> str:
    return digest_of(source, device_key(identity))


def model_key(model_digest: str, identity: Identity, target: Target) -> str:
    """Return the key of what is derived from a model: its manifest and its prepared graph."""
    return digest_of(model_digest, device_key(identity), repr(target), code_digest())


def probe_key(setup: list[str], identity: Identity) -> str:
    """Return the key under which a machine with this `setup` remembers probing for a device."""
    return digest_of(*setup, identity.backend, identity.device)


def maker_digest() -> str:
    """Hash all that chooses a model's programs on a given device, for a listing to compare."""
    return digest_of(code_digest(), forced_kernel_class())


@cache
def code_digest() -> str:
    """Hash the code that prepares a model and decides which programs it needs."""
    if not Path(__file__).is_file():
        # The code is packed in an archive or in a frozen application's executable.
        status = Path(getattr(__spec__.loader, "archive", sys.executable)).stat()
        return digest_of(str(status.st_size), str(status.st_mtime_ns))
    digest = hashlib.sha256()
    for part in _DERIVING_CODE:
        for content in _contents(f"{_PACKAGE}/{part}"):
            digest.update(len(content).to_bytes(8) + content)
    return digest.hexdigest()


def _contents(folder: str) -> Iterator[bytes]:
    """Yield each file's content. Every start does this, and pathlib takes several times as long."""
    for entry in sorted(os.scandir(folder), key=lambda each: each.name):
        if entry.name.startswith((".", "__pycache__")):
            continue
        if entry.is_dir():
            yield from _contents(entry.path)
        else:
            with open(entry.path, "rb", buffering=0) as file:  # noqa: PTH123
                yield file.read()


def digest_of(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
