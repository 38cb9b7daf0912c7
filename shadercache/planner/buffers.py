"""Shares buffers between storages that are never alive together."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from operator import itemgetter

from shadercache.planner.tape import Place, Storage


def share_buffers(moments: Sequence[Sequence[Storage]]) -> tuple[dict[Storage, Place], list[int]]:
    """From what is in use at each moment, the place of each storage and the size of each buffer.

    Buffers are numbered from the largest down, so that plans for other shapes suit the same set.
    """
    first_use = {x: time for time, used in reversed(list(enumerate(moments))) for x in used}
    last_use = {x: time for time, used in enumerate(moments) for x in used}
    # At any one moment, all that starts is given a buffer before all that ends gives one back.
    events = [(first_use[x], False, x) for x in last_use if x.place is None]
    events += [(last_use[x], True, x) for _, _, x in events]
    events.sort(key=itemgetter(0))

    buffer_of: dict[Storage, int] = {}
    sizes: list[int] = []
    free: list[tuple[int, int]] = []
    for _, ends, storage in events:
        if ends:
            insort(free, (sizes[buffer_of[storage]], buffer_of[storage]))
        elif free:  # The smallest that fits, or else the largest, which then grows.
            size, buffer = free.pop(min(bisect_left(free, (storage.nbytes, 0)), len(free) - 1))
            buffer_of[storage], sizes[buffer] = buffer, max(size, storage.nbytes)
        else:
            buffer_of[storage] = len(sizes)
            sizes.append(storage.nbytes)

    largest_first = sorted(range(len(sizes)), key=lambda buffer: -sizes[buffer])
    rank = {buffer: number for number, buffer in enumerate(largest_first)}
    places = {x: rank[buffer_of[x]] if x.place is None else x.place for x in last_use}
    return places, [sizes[buffer] for buffer in largest_first]
