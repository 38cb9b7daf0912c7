"""Cuts what a tape holds into segments, each of which is one submission to the device.

Most plans are one segment. Where a shape depends on data, a segment ends by reading that back.
"""

from collections.abc import Iterable, Mapping
from itertools import count
from typing import NamedTuple

from shadercache.device import Launch
from shadercache.graph.model import Array, DType
from shadercache.planner.buffers import share_buffers
from shadercache.planner.tape import Place, Storage, Tape
from shadercache.planner.tensor import Tensor
from shadercache.programs import shader_of
from shadercache.uniforms.strides import Shape


class Result(NamedTuple):
    place: Place
    dtype: DType
    shape: Shape


class Segment(NamedTuple):
    buffer_sizes: Mapping[Place, int]
    """The buffers that it overwrites, which may therefore be replaced by larger ones first."""
    inputs: Mapping[str, Place]
    literals: Mapping[Place, Array]
    seeds: tuple[Place, ...]
    """The buffers that want new random words each time."""
    launches: tuple[Launch[Place], ...]
    results: Mapping[str, Result]
    is_last: bool
    fault_word: Place | None
    """The buffer where a launch that has no right answer leaves its number in `faults`, from 1."""
    faults: tuple[str, ...]


class Cutter:
    def __init__(self, tape: Tape, inputs: Mapping[str, Storage]) -> None:
        self._tape, self._inputs = tape, inputs
        self._carried: dict[int, Storage] = {}

    def cut(self, results: Mapping[str, Tensor], alive: Iterable[Tensor] | None) -> Segment:
        """Take the tape's launches. `alive` is what later segments read, if there are any."""
        tape = self._tape
        launches, seeds = tape.end_segment()
        bound = {storage for launch in launches for storage in launch.arrays}
        read = [*(y.storage for y in results.values()), *bound & {tape.fault_word}]
        bound.update(read)
        # These are uploaded again for each segment that uses them.
        inputs = {name: storage for name, storage in self._inputs.items() if storage in bound}
        literals = {storage: array for storage, array in tape.literals.items() if storage in bound}
        written = [*inputs.values(), *literals, *seeds]
        sizes = self._carry([x.storage for x in alive or ()], made=bound.difference(written))
        places, shared = share_buffers([written, *[x.arrays for x in launches], read])
        place = places.__getitem__
        return Segment(
            buffer_sizes=sizes | dict(enumerate(shared)),
            inputs={name: place(storage) for name, storage in inputs.items()},
            literals={place(storage): array for storage, array in literals.items()},
            seeds=tuple(map(place, seeds)),
            launches=tuple(
                Launch(shader_of(program, tape.target), tuple(map(place, arrays)), packed, groups)
                for _, program, arrays, packed, groups in launches
            ),
            results={n: Result(place(y.storage), y.dtype, y.shape) for n, y in results.items()},
            is_last=alive is None,
            fault_word=places.get(tape.fault_word),
            faults=tuple(tape.faults),
        )

    def _carry(self, alive: list[Storage], made: set[Storage]) -> dict[Place, int]:
        """Give what must outlive this segment buffers of its own, which have negative numbers."""
        free = (number for number in count(-1, -1) if number not in self._carried)
        sizes: dict[Place, int] = {}
        for storage in alive:
            if storage.place is None and storage in made:
                storage.place = number = next(free)
                self._carried[number], sizes[number] = storage, storage.nbytes
        still = set(alive)
        self._carried = {number: x for number, x in self._carried.items() if x in still}
        return sizes
