"""Shares buffers between storages that are never alive together."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Sequence

from shadercache.device import Launch
from shadercache.planner.tape import Storage


def share_buffers(
    launches: Sequence[Launch[Storage]], written: Iterable[Storage], read: Iterable[Storage]
) -> tuple[dict[Storage, int], tuple[int, ...]]:
    """The buffer of each storage that has no place yet, and the size of each buffer.

    `written` are filled before the first launch, and `read` are read after the last. Buffers are
    numbered from the largest down, so that plans for different shapes suit the same set.
    """
    moments = [tuple(written), *(launch.buffers for launch in launches), tuple(read)]
    last_use = {storage: time for time, used in enumerate(moments) for storage in used}
    buffer_of: dict[Storage, int] = {}
    sizes: list[int] = []
    free: list[tuple[int, int]] = []
    for time, used in enumerate(moments):
        for storage in used:
            if storage.place is not None or storage in buffer_of:
                continue
            if free:  # The smallest that fits, or else the largest, which then grows.
                _, buffer = free.pop(min(bisect_left(free, (storage.nbytes, 0)), len(free) - 1))
                sizes[buffer] = max(sizes[buffer], storage.nbytes)
            else:
                buffer = len(sizes)
                sizes.append(storage.nbytes)
            buffer_of[storage] = buffer
        for storage in dict.fromkeys(used):
            if last_use[storage] == time and storage.place is None:
                insort(free, (sizes[buffer_of[storage]], buffer_of[storage]))

    largest_first = sorted(range(len(sizes)), key=lambda buffer: -sizes[buffer])
    rank = {buffer: place for place, buffer in enumerate(largest_first)}
    numbered = {storage: rank[buffer] for storage, buffer in buffer_of.items()}
    return numbered, tuple(sizes[buffer] for buffer in largest_first)
