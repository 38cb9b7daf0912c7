"""Plans a graph that has loops or sequences.

A turn is planned as any steps are. If it leaves every shape as it was and the host had no part in
it, the next turn becomes a segment of its own, which updates the carried values in place and is
replayed for all the turns that are left. Other loops are unrolled, in segments of bounded length.
"""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence, Set
from itertools import chain
from typing import TypeVar

import numpy as np

from shadercache.graph.host import MALFORMED
from shadercache.graph.limits import MOST_TURNS, LimitError
from shadercache.graph.loops import FIRST_CARRIED
from shadercache.graph.model import Array
from shadercache.graph.views import axis_in
from shadercache.planner.carrying import (
    Loop,
    State,
    collect,
    copy_of,
    find_loops,
    most_slices,
    overwrite_all,
)
from shadercache.planner.elements import INT64
from shadercache.planner.launches.elementwise import add
from shadercache.planner.loop_values import LoopValues, Value
from shadercache.planner.segments import TURNS, Cutter, Segment
from shadercache.planner.tape import Border, TapedLaunch
from shadercache.planner.tensor import Tensor, empty, literal
from shadercache.planner.values import Values

T = TypeVar("T")
Planning = Generator[Segment, Mapping[str, Array] | None, T]

_CONDITION = "condition"
_LONGEST_SEGMENT = 2048
_WORTH_A_SEGMENT = 256
"""Fewer launches than these take less time than the host spends on one more segment."""
_FEWEST_REPLAYS = 16
_STEP_COST = 16
"""Planning a step costs so many elements of the budget, and keeping a tensor alive costs one."""


class _NeedsTheDevice(Exception):  # noqa: N818
    """A turn that is planned only for its shapes cannot go on."""


class LoopPlanner:
    """Makes one plan."""

    def __init__(
        self,
        values: LoopValues,
        on_host: Set[str],
        borders: Sequence[Border],
        observer: Callable[[Segment, Sequence[TapedLaunch], Values], None] | None,
    ) -> None:
        self._values, self._tape = values, values.tape
        self._loops = find_loops([step.node for step in values.steps], on_host)
        self._last_use = values.last_uses()
        self._borders, self._observer = borders, observer
        self._cutter = Cutter(values.tape, values.inputs)
        self._launches: list[TapedLaunch] = []
        """Those of the segment that is being made."""
        self._states: list[State] = []
        """Of the loops that have started and not ended."""
        self._turns = self._segments = 0
        self._is_dry_run = False

    def plan(self) -> Planning[None]:
        yield from self._steps(range(len(self._values.launches)))
        yield from self._end_segment(self._values.outputs, is_last=True)

    def _steps(self, times: range) -> Planning[None]:
        values, time = self._values, times.start
        self._tape.budget.spend(_STEP_COST * len(times))
        while time < times.stop:
            if time < len(values.steps):
                self._enter(time)
                if unknown := values.to_read_for(values.steps[time]):
                    values.set_read_back((yield from self._end_segment(unknown)))
            if loop := self._loops.get(time):
                yield from self._loop(loop)
                time = loop.times.stop
            else:
                self._take_launches()
                values.compute(time)
                self._launches += values.launches[time]
            time += 1

    def _loop(self, loop: Loop) -> Planning[None]:
        values, start, end = self._values, loop.times.start, loop.times.stop
        if not values.is_reached(values.steps[start]):
            values.skip(range(start, end + 1))
            return
        counts, condition = (values.host[name][0] for name in loop.start.inputs[:FIRST_CARRIED])
        if counts.min() != counts.max():
            raise ValueError(f"it scans tensors of the lengths {counts.tolist()}")
        initial = self._carried(loop, loop.start.inputs[FIRST_CARRIED:])
        state = State(loop, initial, int(counts.flat[0]))
        self._states.append(state)
        again, replay = bool(condition.item()), False
        while again and state.turns_left > 0:
            if replay:
                again, replay = yield from self._replayed_turns(loop, state)
            else:
                again, replay = yield from self._unrolled_turn(loop, state)
        stacked = [x.stacked() for x in state.stacks] if state.turns_done else self._no_turns(loop)
        self._states.pop()
        self._enter(end)
        axes = loop.end.attributes.get("axes", [0] * len(stacked))
        moved = [x.move_axis(0, axis_in(n, x.ndim)) for x, n in zip(stacked, axes, strict=True)]
        for name, value in zip(loop.end.outputs, (*state.final(), *moved), strict=True):
            values.put(name, value)

    def _unrolled_turn(self, loop: Loop, state: State) -> Planning[tuple[bool, bool]]:
        """Plan one turn. Return whether the condition holds, and whether to replay what is left."""
        segments, launches = self._segments, len(self._launches)
        carried, scanned = yield from self._body(loop, state)
        steady = segments == self._segments and not loop.on_host and state.is_steady(carried)
        to_come = (len(self._launches) - launches + 1) * (state.turns_left - 1)
        if self._is_counted(loop) and to_come < _WORTH_A_SEGMENT:
            steady = False
        state.advance(carried, scanned)
        return (yield from self._condition(loop, state)), steady

    def _replayed_turns(self, loop: Loop, state: State) -> Planning[tuple[bool, bool]]:
        """Plan one turn that the device takes many times. Return as `_unrolled_turn` does."""
        state.carried = [copy_of(x) if isinstance(x, Tensor) else x for x in state.carried]
        index = copy_of(literal(self._tape, np.array(0, INT64)))
        yield from self._end_segment({}, [index])
        segments, turns = self._segments, self._turns
        carried, scanned = yield from self._body(loop, state)
        if segments != self._segments or not state.is_steady(carried) or self._is_last(loop):
            state.advance(carried, scanned)
            return (yield from self._condition(loop, state)), False

        collected = [*scanned, *state.appended_by(carried)]
        nested_turns = self._turns - turns
        self._turns = turns
        count = self._replay_count(loop, state, collected, nested_turns)
        stacks = [collect(x, index, count) for x in collected]
        if collected:
            index.assign(add(index, 1))
        # The condition may be a view of a carried value, so it is copied before they change.
        results = {} if self._is_counted(loop) else {_CONDITION: copy_of(self._flag(loop))}
        overwrite_all(state.carried, carried)
        done, again = yield from self._replay(count, results, [index, *stacks])
        self._turns += nested_turns * done
        self._tape.budget.spend(_STEP_COST * done * (len(collected) - len(scanned)))
        state.advance_by(done, carried, [x.narrow(0, 0, done) for x in stacks])
        return again, True

    def _replay_count(
        self, loop: Loop, state: State, collected: Sequence[Tensor], nested_turns: int
    ) -> int:
        """Return how many turns to replay at most. Each counts as `nested_turns` to the limit."""
        limits = [state.turns_left, (MOST_TURNS - self._turns) // nested_turns]
        if self._is_counted(loop):
            self._check_turns(nested_turns * state.turns_left)
        elif collected:  # The loop may end at any turn, so its stacks only double.
            limits.append(max(state.turns_done, _FEWEST_REPLAYS))
        return min(*limits, *map(most_slices, collected))

    def _body(self, loop: Loop, state: State) -> Planning[tuple[list[Value], list[Tensor]]]:
        """Plan a turn's steps. Return what it carries on, and what it adds to the stacks."""
        values = self._values
        self._check_turns(1)
        self._turns += 1
        self._tape.budget.allow_for_turn(len(loop.times))
        values.forget(loop.times)
        for name, value in zip(loop.start.outputs, state.carried, strict=True):
            values.put(name, value)
        yield from self._steps(loop.times[1:])
        self._enter(loop.times.stop)
        return self._carried(loop, loop.carried_on), list(map(values.tensor, loop.scanned))

    def _carried(self, loop: Loop, names: Iterable[str]) -> list[Value]:
        pairs = zip(names, loop.start.outputs, strict=True)
        return [self._values.get(name, on_host=inner in loop.on_host) for name, inner in pairs]

    def _condition(self, loop: Loop, state: State) -> Planning[bool]:
        """Return whether another turn follows the one that has just been planned."""
        if state.turns_left <= 0:
            return False
        if not self._is_counted(loop):
            results = yield from self._end_segment({_CONDITION: self._flag(loop).dense()})
            return bool(results[_CONDITION])
        if len(self._launches) > _LONGEST_SEGMENT:
            yield from self._end_segment({})
        return not self._is_last(loop)

    def _is_counted(self, loop: Loop) -> bool:
        """Whether the host knows the condition, so that nothing is read back for it."""
        return loop.condition in self._values.host

    def _is_last(self, loop: Loop) -> bool:
        """Whether the host knows that the condition has failed."""
        return self._is_counted(loop) and not self._values.host[loop.condition][0].item()

    def _flag(self, loop: Loop) -> Tensor:
        return self._values.tensor(loop.condition).reshape(())

    def _no_turns(self, loop: Loop) -> list[Tensor]:
        """Return empty stacks. Where the model leaves their shapes open, a turn shows them."""
        shapes = list(loop.end.attributes.get("shapes", [None] * len(loop.scanned)))
        if None in shapes:
            found = [x.shape for x in self._dry_run(loop)] or [()] * len(shapes)
            shapes = [x if x is not None else y for x, y in zip(shapes, found, strict=True)]
        dtypes = self._values.steps[loop.times.stop].result_types[len(loop.start.outputs) :]
        return [empty(self._tape, dtype, (0, *x)) for dtype, x in zip(dtypes, shapes, strict=True)]

    def _dry_run(self, loop: Loop) -> list[Tensor]:
        """Plan a turn that never runs. Return its slices, or none if it cannot be planned."""
        self._take_launches()
        before = self._launches, self._states, self._turns, self._is_dry_run
        self._launches, self._states, self._is_dry_run = [], self._states.copy(), True
        try:
            next(self._body(loop, self._states[-1]))
        except StopIteration as end:
            return list(end.value[1])
        except (_NeedsTheDevice, *MALFORMED):
            pass
        finally:
            self._tape.take_launches()
            self._launches, self._states, self._turns, self._is_dry_run = before
        return []

    def _check_turns(self, to_come: int) -> None:
        if self._turns + to_come > MOST_TURNS:
            raise LimitError(
                f"it has not ended within {MOST_TURNS:,} turns, "
                "which is the limit for all the loops of one run"
            )

    def _enter(self, time: int) -> None:
        """Put the next launches and errors down to this step."""
        self._take_launches()
        self._tape.time, self._tape.node = time, self._values.steps[time].node

    def _take_launches(self) -> None:
        if launches := self._tape.take_launches():
            self._tape.count_launches(len(launches))
            self._launches += launches

    def _end_segment(
        self, results: Mapping[str, Tensor], kept: Iterable[Tensor] = (), *, is_last: bool = False
    ) -> Planning[Mapping[str, Array]]:
        segment, launches = self._cut(results, None if is_last else kept)
        return (yield from self._run(segment, launches))

    def _replay(
        self, count: int, results: Mapping[str, Tensor], kept: Iterable[Tensor]
    ) -> Planning[tuple[int, bool]]:
        """Run the launches up to `count` times. Return how often, and if the condition holds."""
        segment, launches = self._cut(results, kept)
        if results:
            read = yield from self._run(segment._replace(turns=count), launches)
            return int(read[TURNS]), bool(read[_CONDITION])
        # With nothing to read or draw in between, several turns go to the device together.
        together = 1 if segment.seeds else min(_WORTH_A_SEGMENT // (len(launches) + 1) + 1, count)
        for copies, turns in ((together, count // together), (count % together, 1)):
            if copies and launches:
                longer = segment._replace(launches=[*segment.launches] * copies, turns=turns)
                yield from self._run(longer, launches * copies)
        return count, True

    def _cut(
        self, results: Mapping[str, Tensor], kept: Iterable[Tensor] | None
    ) -> tuple[Segment, list[TapedLaunch]]:
        if self._is_dry_run:
            raise _NeedsTheDevice
        self._take_launches()
        launches, self._launches = self._launches, []
        self._segments += 1
        self._tape.end_segment(len(launches))
        alive = None if kept is None else [*kept, *self._alive()]
        self._tape.budget.spend(len(alive or ()) + len(self._values.tensors))
        return self._cutter.cut(launches, results, alive, self._borders), launches

    def _run(self, segment: Segment, launches: list[TapedLaunch]) -> Planning[Mapping[str, Array]]:
        if self._observer and segment.turns is None:
            self._observer(segment, launches, self._values)
        results = (yield segment) or {}
        if self._observer and segment.turns is not None:
            self._observer(segment, launches * int(results[TURNS]), self._values)
        return results

    def _alive(self) -> Iterable[Tensor]:
        last_use, now = self._last_use, self._tape.time
        named = (x for name, x in self._values.on_device() if last_use.get(name, -1) >= now)
        return chain(*named, *(state.tensors() for state in self._states))
