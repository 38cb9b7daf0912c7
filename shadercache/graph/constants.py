"""A graph's constants, in which equal arrays go by one name and so are stored once."""

import hashlib
from collections.abc import Hashable

import numpy as np

from shadercache.graph.model import Array

_SAMPLES = 64


class ConstantPool:
    def __init__(self) -> None:
        self._by_sample: dict[Hashable, tuple[str, Array]] = {}
        self._by_digest: dict[Hashable, str] = {}
        self._digests: dict[int, tuple[Array, bytes]] = {}

    def intern(self, name: str, value: Array) -> str:
        """Return the name of the first constant with these bits, which may be `name` itself.

        A few samples tell nearly all weights apart, so few are read in full.
        """
        small = value.size <= _SAMPLES
        sample = value if small else value.flat[:: value.size // _SAMPLES]
        key = (value.dtype, value.shape, sample.tobytes())
        first_name, first = self._by_sample.setdefault(key, (name, value))
        if small or first is value:
            return first_name
        self._by_digest.setdefault((key, self._digest(first)), first_name)
        return self._by_digest.setdefault((key, self._digest(value)), name)

    def _digest(self, value: Array) -> bytes:
        if id(value) not in self._digests:  # Keeping the array keeps its `id` from being reused.
            digest = hashlib.sha256(np.ascontiguousarray(value).data).digest()
            self._digests[id(value)] = value, digest
        return self._digests[id(value)][1]
