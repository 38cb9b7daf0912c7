"""Shares buffers between storages that are never alive together, and finds some for literals."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Sequence
from operator import attrgetter, itemgetter
from typing import NamedTuple

from shadercache.planner.tape import Place, Slot, Storage
from shadercache.uniforms.strides import round_up

_LEAST_ROOM = 4096
_MOST_DOUBLED = 4 * 2**20
_LARGEST_SLOT_CLASS = 20
_MOST_IDLE_SLOTS = 1024
_nbytes = attrgetter("nbytes")


def with_room(nbytes: int) -> int:
    """Round a growing buffer's size up, so that it is seldom replaced.

    A small one doubles, and a large one wastes at most a quarter.
    """
    power = max(1 << (nbytes - 1).bit_length(), _LEAST_ROOM)
    return power if power <= _MOST_DOUBLED else round_up(nbytes, power // 8)


class Sharing(NamedTuple):
    places: dict[Storage, Place]
    """Of the weights too."""
    tenants: list[list[Storage]]
    sizes: list[int]
    """Both by the number of the buffer."""

    def resized(self) -> list[int] | None:
        """Return the sizes that the storages need now, unless they should be shared afresh."""
        sizes = [max(map(_nbytes, storages)) for storages in self.tenants]
        grown = [(new, old) for new, old in zip(sizes, self.sizes, strict=True) if new > old]
        return sizes if all(new <= with_room(old) for new, old in grown) else None


def share_buffers(moments: Sequence[Sequence[Storage]], apart: Container[Storage]) -> Sharing:
    """From what is in use at each moment, give a place to each storage that is not kept `apart`.

    Buffers are numbered from the largest down, so that plans for other shapes suit the same set.
    """
    first_use = {x: time for time, used in reversed(list(enumerate(moments))) for x in used}
    last_use = {x: time for time, used in enumerate(moments) for x in used}
    # At any one moment, all that starts is given a buffer before all that ends gives one back.
    events = [(first_use[x], False, x) for x in last_use if x.weight is None and x not in apart]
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
    places: dict[Storage, Place] = {x: x.weight for x in last_use if x.weight is not None}
    tenants: list[list[Storage]] = [[] for _ in sizes]
    for storage, buffer in buffer_of.items():
        places[storage] = number = rank[buffer]
        tenants[number].append(storage)
    return Sharing(places, tenants, [sizes[buffer] for buffer in largest_first])


class LiteralSlots:
    """Gives each literal a buffer that nothing else writes, so that it is uploaded only once.

    A literal keeps its slot while it is in use. Then one of a similar size takes it over.
    """

    def __init__(self) -> None:
        self._slots: dict[Storage, Slot] = {}
        self._free: defaultdict[int, list[Slot]] = defaultdict(list)
        self._counts: Counter[int] = Counter()

    def assign(self, literals: Collection[Storage], *, keep_others: bool) -> dict[Storage, Slot]:
        slots = self._slots
        if not keep_others or len(slots) > len(literals) + _MOST_IDLE_SLOTS:
            for storage in [x for x in reversed(slots) if x not in literals]:
                slot = slots.pop(storage)
                self._free[slot.size_class].append(slot)
        return {x: slots.get(x) or slots.setdefault(x, self._take(x.nbytes)) for x in literals}

    def _take(self, nbytes: int) -> Slot:
        size_class = min((nbytes - 1).bit_length(), _LARGEST_SLOT_CLASS)
        if free := self._free[size_class]:
            return free.pop()
        self._counts[size_class] += 1
        return Slot(size_class, self._counts[size_class])
