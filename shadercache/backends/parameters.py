"""Where the parameters of launches lie on the device, and whether they are there already."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from shadercache.device import Launch

# Both APIs cap the alignment of a binding's offset at this, so it suits every device.
SLOT_BYTES = 256


def pack(launches: Iterable[Launch[Any]]) -> list[bytes]:
    """Each launch's parameters, padded to whole slots."""
    return [
        launch.parameters.ljust(-(-launch.shader.parameter_bytes // SLOT_BYTES) * SLOT_BYTES, b"\0")
        for launch in launches
    ]


class ParameterRing:
    """Shares one buffer among all recordings, so that they can share bind groups too.

    Places are handed out in a circle and never given back. So two recordings may come to overlap,
    and then each uploads its parameters again after the other has run.
    """

    def __init__(self, nbytes: int) -> None:
        self._owners: list[object] = [None] * (nbytes // SLOT_BYTES)
        self._next = 0

    def place(self, packed: Sequence[bytes]) -> "Parameters":
        """Choose a place for what `pack` gave, which must fit the buffer."""
        content = b"".join(packed)
        if self._next + len(content) > SLOT_BYTES * len(self._owners):
            self._next = 0
        offsets = list(accumulate(map(len, packed), initial=self._next))
        self._next = offsets[-1]
        return Parameters(content, offsets, self._owners, object())


@dataclass(frozen=True, eq=False, slots=True)
class Parameters:
    """One recording's parameters. `offsets` has where each launch's begin, and then their end."""

    content: bytes | bytearray
    offsets: list[int]
    _owners: list[object]
    _mark: object

    def revised(self, changes: Mapping[int, Launch[Any]]) -> "Parameters | None":
        """Return these in the same place, with some launches' replaced, unless one does not fit."""
        content, offsets, base = bytearray(self.content), self.offsets, self.offsets[0]
        for index, packed in zip(changes, pack(changes.values()), strict=True):
            start, stop = offsets[index] - base, offsets[index + 1] - base
            if len(packed) != stop - start:
                return None
            content[start:stop] = packed
        if content == self.content:
            return self
        return Parameters(content, offsets, self._owners, object())

    def load(self, start: int, stop: int, upload: Callable[[int, memoryview], None]) -> None:
        """Call `upload` with an offset and data, unless these launches' parameters are in place."""
        base, low, high = self.offsets[0], self.offsets[start], self.offsets[stop]
        slots, count = slice(low // SLOT_BYTES, high // SLOT_BYTES), (high - low) // SLOT_BYTES
        if self._owners[slots].count(self._mark) < count:
            self._owners[slots] = [None] * count  # in case the upload is interrupted
            upload(low, memoryview(self.content)[low - base : high - base])
            self._owners[slots] = [self._mark] * count
