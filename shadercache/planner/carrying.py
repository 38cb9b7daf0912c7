"""What a loop keeps from turn to turn: its carried values, and the results that it collects."""

from collections import Counter
from collections.abc import Iterator, Sequence, Set
from itertools import chain
from typing import NamedTuple

from shadercache.graph.loops import FIRST_CARRIED, loop_spans
from shadercache.graph.model import Node
from shadercache.planner.launches.indexed import overwrite_along
from shadercache.planner.loop_values import Value
from shadercache.planner.operators.sequences import concat_runs, unstacked
from shadercache.planner.tensor import Tensor

_LEAST_ROOM = 16


class Loop(NamedTuple):
    """What is known of a loop before any plan."""

    times: range
    """Of its start and its body. Its end comes next."""
    start: Node
    end: Node
    on_host: Set[str]
    """The carried values that the host needs, so that each turn has launches of its own."""
    appended: Set[int]
    """The positions of the carried sequences that its turns only add to."""

    @property
    def condition(self) -> str:
        return self.end.inputs[1]

    @property
    def carried_on(self) -> Sequence[str]:
        return self.end.inputs[FIRST_CARRIED:][: len(self.start.outputs)]

    @property
    def scanned(self) -> Sequence[str]:
        return self.end.inputs[FIRST_CARRIED + len(self.start.outputs) :]


def find_loops(nodes: Sequence[Node], on_host: Set[str]) -> dict[int, Loop]:
    """Return the loops by the time of their start."""
    reads = Counter(name for node in nodes for name in node.inputs)
    extended = {
        node.inputs[0]: node.outputs[0]
        for node in nodes
        if node.op == "SequenceInsert" and len(node.inputs) == 2 and reads[node.inputs[0]] == 1
    }

    def is_appended(name: str, last: str) -> bool:
        while name in extended:
            if (name := extended[name]) == last:
                return reads[name] == 1
        return False

    loops = {}
    for first, last in loop_spans(nodes):
        start, end = nodes[first], nodes[last]
        pairs = enumerate(zip(start.outputs, end.inputs[FIRST_CARRIED:], strict=False))
        appended = {position for position, names in pairs if is_appended(*names)}
        loops[first] = Loop(range(first, last), start, end, on_host & {*start.outputs}, appended)
    return loops


class Stack:
    """The slices of one stacked result, in a few tensors of growing size."""

    def __init__(self) -> None:
        self.parts: list[Tensor] = []
        """Views of what is filled."""
        self._room: Tensor | None = None
        """What is left of the last part's storage."""

    def append(self, x: Tensor, most_to_come: int) -> None:
        self._check(x.shape)
        if self._room is None or not self._room.shape[0]:
            count = max(sum(part.shape[0] for part in self.parts), _LEAST_ROOM)
            self._room = x.new((min(count, most_to_come, most_slices(x)), *x.shape))
            self.parts.append(self._room.narrow(0, 0, 0))
        self._room.narrow(0, 0, 1).assign(x)
        last = self.parts[-1]
        self.parts[-1] = last.view((last.shape[0] + 1, *x.shape), last.strides)
        self._room = self._room.narrow(0, 1, self._room.shape[0])

    def extend(self, slices: Tensor) -> None:
        self._check(slices.shape[1:])
        self.parts.append(slices)
        self._room = None

    def stacked(self) -> Tensor:
        return concat_runs(self.parts, axis=0)

    def _check(self, shape: tuple[int, ...]) -> None:
        if self.parts and (first := self.parts[0].shape[1:]) != shape:
            raise ValueError(f"a result that it stacks changes its shape from {first} to {shape}")


class State:
    """One execution of a loop, between two turns."""

    def __init__(self, loop: Loop, initial: Sequence[Value], turns_left: int) -> None:
        self.carried, self.turns_left, self.turns_done = list(initial), turns_left, 0
        self.stacks = [Stack() for _ in loop.scanned]
        self.appended: dict[int, list[Tensor]] = {}
        """The sequences that only grow. A turn is given an empty one, and so depends on none."""
        for position in loop.appended:
            if isinstance(sequence := initial[position], tuple):
                self.appended[position], self.carried[position] = list(sequence), ()

    def advance(self, carried: Sequence[Value], scanned: Sequence[Tensor]) -> None:
        """Take what one turn gave."""
        for position, (old, new) in enumerate(zip(self.carried, carried, strict=True)):
            if isinstance(old, tuple) != isinstance(new, tuple):
                raise ValueError("a value that it carries changes between tensor and sequence")
            if isinstance(new, tuple) and position in self.appended:
                self.appended[position] += new
            else:
                self.carried[position] = new
        for stack, x in zip(self.stacks, scanned, strict=True):
            stack.append(x, self.turns_left)
        self._count(1)

    def appended_by(self, carried: Sequence[Value]) -> list[Tensor]:
        """Return what a turn that gave these adds to the growing sequences."""
        return [x for position in self.appended for x in _tensors_in(carried[position])]

    def advance_by(self, turns: int, carried: Sequence[Value], stacked: Sequence[Tensor]) -> None:
        """Take what replayed turns stacked: their scanned results, then what they appended."""
        parts = iter(stacked)
        for stack in self.stacks:
            stack.extend(next(parts))
        for position, sequence in self.appended.items():
            added = [unstacked(next(parts)) for _ in _tensors_in(carried[position])]
            sequence.extend(chain(*zip(*added, strict=True)))
        self._count(turns)

    def _count(self, turns: int) -> None:
        self.turns_left -= turns
        self.turns_done += turns

    def is_steady(self, carried: Sequence[Value]) -> bool:
        """Whether a turn that gave these would be followed by one with the same launches."""
        return all(
            position in self.appended
            or (isinstance(old, Tensor) and isinstance(new, Tensor) and old.shape == new.shape)
            for position, (old, new) in enumerate(zip(self.carried, carried, strict=True))
        )

    def final(self) -> list[Value]:
        return [
            tuple(self.appended[position]) if position in self.appended else x
            for position, x in enumerate(self.carried)
        ]

    def tensors(self) -> Iterator[Tensor]:
        for x in self.final():
            yield from _tensors_in(x)
        for stack in self.stacks:
            yield from stack.parts


def _tensors_in(x: Value) -> tuple[Tensor, ...]:
    if isinstance(x, Tensor):
        return (x,)
    return x if isinstance(x, tuple) else ()


def copy_of(x: Tensor) -> Tensor:
    return x.new(x.shape, x.memory_order()).assign(x)


def overwrite_all(targets: Sequence[Value], sources: Sequence[Value]) -> None:
    """Assign tensors as if all at once: a source may be a view of any target."""
    pairs = [
        (target, source)
        for target, source in zip(targets, sources, strict=True)
        if isinstance(target, Tensor) and isinstance(source, Tensor)
        if source.storage is not target.storage or not source.is_laid_out_like(target)
    ]
    written = {target.storage for target, _ in pairs}
    safe = [copy_of(source) if source.storage in written else source for _, source in pairs]
    for (target, _), source in zip(pairs, safe, strict=True):
        target.assign(source)


def collect(x: Tensor, index: Tensor, count: int) -> Tensor:
    """Return room for `count` tensors like `x`, with `x` put at the `index` that the device has."""
    room, shape = x.new((count, *x.shape)), (1, *x.shape)
    if x.size:
        overwrite_along(room, index.broadcast(shape), x.reshape(shape), axis=0)
    return room


def most_slices(x: Tensor) -> int:
    """Return how many tensors like this one a binding holds."""
    return max((x.tape.target.limits.binding_bytes // 16 * 4) // max(x.size, 1), 1)
