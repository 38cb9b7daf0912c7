"""Gives the launches of a plan their buffers, in segments that each run without the host.

Most plans are one segment. Where a shape depends on data, a segment ends by reading that back.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, compress, count
from operator import attrgetter, is_not
from typing import NamedTuple

from shadercache.device import Launch, Shader
from shadercache.graph.model import Array, DType
from shadercache.planner.buffers import LiteralSlots, Sharing, share_buffers
from shadercache.planner.tape import RANDOM, Border, Place, Storage, Tape, TapedLaunch
from shadercache.planner.tensor import Tensor
from shadercache.programs import Program, shader_of
from shadercache.uniforms.strides import Shape, round_up

TURNS = "turns"
"""The name of one more result of a loop's body: how often it ran."""

_MOST_EARLIER_CUTS = 4
_arrays = attrgetter("arrays")


class Result(NamedTuple):
    place: Place
    dtype: DType
    shape: Shape


class Segment(NamedTuple):
    buffer_sizes: Mapping[Place, int]
    """The model's buffers that it fills, which may therefore be replaced by larger ones first."""
    inputs: Mapping[str, Place]
    """Here and in `results`, a `Border` stands for the buffer of the caller's own array."""
    literals: Mapping[Place, Array]
    seeds: tuple[Place, ...]
    """The buffers that want new random words each time."""
    launches: Sequence[Launch[Place]]
    results: Mapping[str, Result]
    is_last: bool
    fault_word: Place | None
    """The literal where a launch that has no right answer leaves its key in `faults`."""
    faults: Mapping[int, str]
    turns: int | None = None
    """For a loop's body: how often it runs, unless one of its results becomes false first."""


class _Cut(NamedTuple):
    taped: Sequence[TapedLaunch]
    ends: tuple[list[Storage], list[Storage], dict[Storage, Place]]
    """What is written first, what is read last, and what is bound to the caller's arrays."""
    sharing: Sharing
    launches: list[Launch[Place]]


class Cutter:
    """Follows one `Values`. Launches that it has seen before keep their buffers if they can."""

    def __init__(self, tape: Tape, inputs: Mapping[str, Storage]) -> None:
        self._tape, self._inputs = tape, inputs
        self._carried: dict[Storage, int] = {}
        self._slots = LiteralSlots()
        self._shaders: dict[Program, Shader] = {}
        self._earlier: dict[int, _Cut] = {}
        """Whole plans, by their number of launches. Sizes often move among a few such forms."""
        self._is_continuing = False

    def cut(
        self,
        taped: Sequence[TapedLaunch],
        results: Mapping[str, Tensor],
        alive: Iterable[Tensor] | None,
        borders: Iterable[Border],
    ) -> Segment:
        """Return the segment that runs `taped`.

        Args:
            alive: What later segments read, if there are any.
            borders: The inputs and outputs that are in buffers of the caller's.
        """
        tape, is_whole = self._tape, alive is None and not self._is_continuing
        self._is_continuing = alive is not None
        read = [y.storage for y in results.values()]
        used = dict.fromkeys(chain(*map(_arrays, taped), read))
        inputs = {n: x for n, x in self._inputs.items() if x in used and x not in self._carried}
        literals = {storage: storage.words for storage in used if storage.words is not None}
        slots = self._slots.assign(literals, keep_others=not is_whole)
        bound = self._bind(borders, inputs, results if alive is None else {})
        sizes: dict[Place, int] = {slots[storage]: storage.nbytes for storage in literals}
        fixed: dict[Storage, Place] = {**slots, **bound, **self._carried}
        if alive is not None:
            made = used.keys() - fixed.keys()
            for storage, number in self._carry([x.storage for x in alive], made).items():
                fixed[storage], sizes[number] = number, storage.nbytes

        ends = (list(inputs.values()), read, bound)
        earlier = self._earlier.pop(len(taped), None) if is_whole else None
        cut, shared = self._revise(earlier, taped, ends, fixed) or self._share(taped, ends, fixed)
        if is_whole:
            self._earlier[len(taped)] = cut
            if len(self._earlier) > _MOST_EARLIER_CUTS:
                del self._earlier[next(iter(self._earlier))]
        places = cut.sharing.places | fixed
        return Segment(
            buffer_sizes=sizes | dict(enumerate(shared)),
            inputs={name: places[storage] for name, storage in inputs.items()},
            literals={slots[x]: words for x, words in literals.items() if words is not RANDOM},
            seeds=tuple([slots[x] for x, words in literals.items() if words is RANDOM]),
            launches=cut.launches,
            results={n: Result(places[y.storage], y.dtype, y.shape) for n, y in results.items()},
            is_last=alive is None,
            fault_word=slots.get(tape.fault_word),
            faults=dict(tape.faults),
        )

    def _bind(
        self,
        borders: Iterable[Border],
        inputs: Mapping[str, Storage],
        outputs: Mapping[str, Tensor],
    ) -> dict[Storage, Place]:
        """An output is bound only if it is all of a new tensor. Any other must be a copy."""
        bound: dict[Storage, Place] = {}
        taken = {*inputs.values(), *self._carried}
        for border in borders:
            side, name = border
            if side == "input":
                if name in inputs:
                    bound[inputs[name]] = border
            elif y := outputs.get(name):
                x = y.storage
                is_new = x.words is None and x.weight is None and x not in taken
                if is_new and x.nbytes == round_up(4 * y.size, 16):
                    bound.setdefault(x, border)
        return bound

    def _carry(self, alive: list[Storage], made: set[Storage]) -> dict[Storage, int]:
        """Give what must outlive this segment buffers of its own, which have negative numbers."""
        taken = set(self._carried.values())
        free = (number for number in count(-1, -1) if number not in taken)
        new = {x: next(free) for x in dict.fromkeys(alive) if x in made and x.weight is None}
        self._carried = {x: self._carried[x] for x in alive if x in self._carried} | new
        return new

    def _share(
        self,
        taped: Sequence[TapedLaunch],
        ends: tuple[list[Storage], list[Storage], dict[Storage, Place]],
        fixed: dict[Storage, Place],
    ) -> tuple[_Cut, list[int]]:
        written, read, _ = ends
        sharing = share_buffers([written, *map(_arrays, taped), read], fixed)
        launches = self._placed(taped, sharing.places | fixed)
        return _Cut(taped, ends, sharing, launches), sharing.sizes

    def _revise(
        self,
        earlier: _Cut | None,
        taped: Sequence[TapedLaunch],
        ends: tuple[list[Storage], list[Storage], dict[Storage, Place]],
        fixed: dict[Storage, Place],
    ) -> tuple[_Cut, list[int]] | None:
        """Share buffers as `earlier` did, if every tensor lives just as long and nearly fits."""
        if earlier is None or earlier.ends != ends:
            return None
        changed = list(compress(count(), map(is_not, taped, earlier.taped)))
        for index in changed:
            new, old = taped[index].arrays, earlier.taped[index].arrays
            if new != old and _without_literals(new) != _without_literals(old):
                return None
        if (sizes := earlier.sharing.resized()) is None:
            return None
        launches = earlier.launches.copy()
        placed = self._placed([taped[index] for index in changed], earlier.sharing.places | fixed)
        for index, launch in zip(changed, placed, strict=True):
            launches[index] = launch
        return _Cut(taped, ends, earlier.sharing, launches), sizes

    def _placed(
        self, taped: Sequence[TapedLaunch], places: Mapping[Storage, Place]
    ) -> list[Launch[Place]]:
        shaders, place = self._shaders, places.__getitem__
        for program in {launch.program for launch in taped}.difference(shaders):
            shaders[program] = shader_of(program, self._tape.target)
        return [
            Launch(shaders[program], tuple(map(place, arrays)), packed, groups, work)
            for _, program, arrays, packed, groups, work in taped
        ]


def _without_literals(arrays: Sequence[Storage]) -> list[Storage]:
    return [storage for storage in arrays if storage.words is None]
