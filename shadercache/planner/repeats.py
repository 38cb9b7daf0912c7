"""Lowers a step only once for each layout of its operands, since networks repeat their layers.

A lowering depends on nothing but its attributes and those layouts. So a later step can take the
launches of an earlier one, with the storage exchanged for its own.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from shadercache.planner.steps import Step
from shadercache.planner.tape import Storage, Tape, TapedLaunch
from shadercache.planner.tensor import Tensor

_LONGEST_COMPARED = 64
"""A longer array on the host counts as equal only to itself."""


class _Precedent(NamedTuple):
    given: Sequence[Storage]
    launches: Sequence[TapedLaunch]
    results: Sequence[Any]


class Repeats:
    """For one plan. That keeps all operands alive, so no two of them have the same `id`."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._precedents: dict[Hashable, _Precedent] = {}

    def results(
        self,
        step: Step,
        operands: Sequence[Any],
        work_out: Callable[[Step, Sequence[Any]], Sequence[Any]],
    ) -> Sequence[Any]:
        """What `work_out` gives, and the launches that it writes, without a call if possible."""
        tape = self._tape
        key, given = self._key(step, operands)
        if precedent := self._precedents.get(key):
            return precedent.results if step.on_host else self._follow(precedent, given)
        first, marks = len(tape.launches), len(tape.faults) + len(tape.seeds)
        results = work_out(step, operands)
        # A fault names its node, and no two nodes may draw the same noise.
        if marks == len(tape.faults) + len(tape.seeds):
            self._precedents[key] = _Precedent(given, tape.launches[first:], results)
        return results

    def _key(self, step: Step, operands: Sequence[Any]) -> tuple[Hashable, list[Storage]]:
        """All that a lowering can see, and the storage that it is given."""
        key: list[Hashable] = [step.form]
        given: dict[Storage, int] = {}
        for x in operands:
            if type(x) is Tensor:
                # The lowering may come to use the same literal, which must then not be exchanged.
                fixed = x.storage in self._tape.literals
                which = x.storage if fixed else given.setdefault(x.storage, len(given))
                key.append((which, x.storage.nbytes, x.dtype, x.shape, x.strides, x.offset))
            elif x is None or x.size > _LONGEST_COMPARED:
                key.append(id(x))
            else:
                key.append((x.dtype, x.shape, x.tobytes()))
        return tuple(key), list(given)

    def _follow(self, precedent: _Precedent, given: Sequence[Storage]) -> list[Tensor | None]:
        tape = self._tape
        exchanged = dict(zip(precedent.given, given, strict=True))

        def exchange(storage: Storage) -> Storage:
            if storage not in exchanged:
                exchanged[storage] = (
                    storage if storage in tape.literals else Storage(storage.nbytes)
                )
            return exchanged[storage]

        for _, program, arrays, parameters, workgroups in precedent.launches:
            tape.append(program, tuple(map(exchange, arrays)), parameters, workgroups)
        return [
            y and Tensor(tape, exchange(y.storage), y.dtype, y.shape, y.strides, y.offset)
            for y in precedent.results
        ]
