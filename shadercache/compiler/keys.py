"""Cache keys. Each is a hash of content, never a hint that someone has to keep true."""

import hashlib
import json
from dataclasses import astuple
from functools import cache
from pathlib import Path

from shadercache.device import Identity

_PACKAGE = Path(__file__).parent.parent
_DERIVING_PACKAGES = ("graph", "planner", "programs", "uniforms")


def device_key(identity: Identity) -> str:
    return _digest(*astuple(identity))


def program_key(source: str, identity: Identity) -> str:
    return _digest(source, device_key(identity))


def manifest_key(model_digest: str, identity: Identity) -> str:
    return _digest(model_digest, device_key(identity), _code_digest())


@cache
def _code_digest() -> str:
    """Of the code that decides which programs a model needs."""
    digest = hashlib.sha256()
    for package in _DERIVING_PACKAGES:
        for path in sorted((_PACKAGE / package).rglob("*")):
            if path.suffix in (".py", ".wgsl"):
                digest.update(path.read_bytes())
    return digest.hexdigest()


def _digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
