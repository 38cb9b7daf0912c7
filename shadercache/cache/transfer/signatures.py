"""A signature covers some bytes under one name: a checksum and, given a key, an HMAC."""

import hashlib
import hmac
import os
import re
from dataclasses import dataclass, field

from shadercache.errors import CacheError

_SIGNATURE = re.compile(rb"shadercache-1 ([0-9a-f]{64}) ([0-9a-f]{64}|unsigned)")
_UNSIGNED = b"unsigned"


class RefusedError(CacheError):
    """Its message continues a sentence about what was refused: "is not signed"."""


@dataclass(frozen=True)
class Signer:
    key: bytes | None = field(repr=False)

    def sign(self, name: str, content: bytes) -> bytes:
        """One line of ASCII, without its end."""
        message = _message(name, content)
        checksum = hashlib.sha256(message).hexdigest().encode()
        return b" ".join([b"shadercache-1", checksum, self._signature(message)])

    def verify(self, name: str, content: bytes, signature: bytes) -> None:
        """With no key, a signature can be neither checked nor demanded."""
        message, parts = _message(name, content), _SIGNATURE.fullmatch(signature)
        if not parts or parts[1].decode() != hashlib.sha256(message).hexdigest():
            raise RefusedError("is damaged")
        if self.key and parts[2] == _UNSIGNED:
            raise RefusedError("is not signed, and SHADERCACHE_KEY is set")
        if self.key and not hmac.compare_digest(parts[2], self._signature(message)):
            raise RefusedError("was altered, or signed with another key than SHADERCACHE_KEY")

    def _signature(self, message: bytes) -> bytes:
        return hmac.digest(self.key, message, "sha256").hex().encode() if self.key else _UNSIGNED


def signer_for(key: str | bytes | None = None) -> Signer:
    """The argument, else `SHADERCACHE_KEY`."""
    if key is None:
        key = os.environ.get("SHADERCACHE_KEY")
    if key is None:
        return Signer(None)
    # A secret that was saved to a file often gains a line ending.
    if secret := os.fsencode(key.strip()) if isinstance(key, str) else key:
        return Signer(secret)
    # A CI job that is denied a secret gets it as empty, and must not go on unsigned.
    raise CacheError("SHADERCACHE_KEY is empty; give it a value, or unset it to do without signing")


def _message(name: str, content: bytes) -> bytes:
    """It covers the name, so that one genuine entry cannot be passed off as another."""
    return b"shadercache-1\0" + name.encode() + b"\0" + content
