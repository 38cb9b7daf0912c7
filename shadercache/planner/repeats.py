"""What a lowering did, in a form that applies to any operands of the same layout.

A lowering depends on nothing but its attributes and those layouts. Networks repeat their layers,
so most steps can take the launches of an earlier one, with the storage exchanged for their own.
"""

from collections.abc import Hashable, Sequence
from itertools import chain

from shadercache.planner.tape import Storage, Tape, TapedLaunch
from shadercache.planner.tensor import Tensor

Known = tuple[Tensor, Hashable]
"""A tensor, and its `layout_of`."""


def layout_of(x: Tensor) -> Hashable:
    """Return all that a lowering can see of a tensor."""
    # The lowering may come to use the same literal, which must then not be exchanged.
    literal = None if x.storage.words is None else x.storage
    return literal, x.storage.nbytes, x.dtype, x.shape, x.strides, x.offset


class Template:
    """Launches and results whose storages are positions: those given, then literals, then new."""

    def __init__(
        self,
        given: Sequence[Storage],
        launches: Sequence[TapedLaunch],
        results: Sequence[Tensor | None],
    ) -> None:
        position = {storage: index for index, storage in enumerate(given)}
        # Results come first, so that they keep their storage when the steps towards them change.
        used = chain([y.storage for y in results if y], *[launch.arrays for launch in launches])
        others = [storage for storage in dict.fromkeys(used) if storage not in position]
        self._literals = [storage for storage in others if storage.words is not None]
        made = [storage for storage in others if storage.words is None]
        self._sizes = [storage.nbytes for storage in made]
        position.update({x: index for index, x in enumerate(self._literals + made, len(given))})
        self.launch_count = len(launches)
        self._launches = [(x, [position[storage] for storage in x.arrays]) for x in launches]
        self._results = [(y, position[y.storage], layout_of(y)) if y else None for y in results]

    def apply(
        self, tape: Tape, given: list[Storage], own: list[Storage]
    ) -> tuple[list[TapedLaunch], list[Known | None]]:
        """Return the launches and results for other operands.

        New tensors take the storages in `own`, which is extended if it has too few.
        """
        for index, nbytes in enumerate(self._sizes):
            if index < len(own):
                own[index].nbytes = nbytes
            else:
                own.append(Storage(nbytes))
        storage_at, node = (given + self._literals + own).__getitem__, tape.node
        launches = [
            TapedLaunch(node, program, tuple(map(storage_at, positions)), packed, groups, work)
            for (_, program, _, packed, groups, work), positions in self._launches
        ]
        results: list[Known | None] = []
        for result in self._results:
            if result is None:
                results.append(None)
            else:
                y, at, layout = result
                tensor = Tensor(tape, storage_at(at), y.dtype, y.shape, y.strides, y.offset)
                results.append((tensor, layout))
        return launches, results
