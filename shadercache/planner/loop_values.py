"""The values of a graph with loops or sequences: a step may be computed again for each turn."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from shadercache.graph.loops import captured_by, loop_spans
from shadercache.graph.model import Array
from shadercache.graph.sequences import PASSING, SEQUENCE_OPERATORS
from shadercache.graph.views import is_unreached
from shadercache.planner.operators import OPERATORS
from shadercache.planner.repeats import layout_of
from shadercache.planner.steps import Step
from shadercache.planner.tensor import Tensor
from shadercache.planner.values import Values, held, operand_names

Value = Array | Tensor | tuple[Tensor, ...]
"""On the host, on the device, or a sequence."""

_MOST_PRECEDENTS = 4096
_ITEMS_PER_ELEMENT = 16
"""Copying so many items of a sequence takes as long as one element of the budget."""


class LoopValues(Values):
    """It serves one plan, and computes each step when it is told to."""

    @cached_property
    def sequences(self) -> dict[str, tuple[Tensor, ...]]:
        return {}

    @property
    def steps(self) -> Sequence[Step]:
        return self._steps

    def last_uses(self) -> dict[str, int]:
        """Return when each value is last read. What a body takes from outside lasts to its end."""
        readers = enumerate(operand_names(self._steps, self._outputs))
        last_use = {name: time for time, names in readers for name in names}
        nodes = [step.node for step in self._steps]
        for start, end in loop_spans(nodes):
            for name in captured_by(nodes, start, end):
                last_use[name] = max(last_use[name], end)
        return last_use

    def get(self, name: str, *, on_host: bool = False) -> Value:
        """Return a value, from the host only if it is wanted there and is there already."""
        if name in self.sequences:
            return self.sequences[name]
        return self.host[name][0] if on_host and name in self.host else self.tensor(name)

    def tensor(self, name: str) -> Tensor:
        if name in self.sequences:
            raise ValueError("it is given a sequence where it needs a tensor")
        return (self.tensors.get(name) or self._upload(name))[0]

    def put(self, name: str, value: Value) -> None:
        if isinstance(value, Tensor):
            self.tensors[name] = value, layout_of(value)
        elif isinstance(value, np.ndarray):
            self.host[name] = held(value)
        else:
            self.sequences[name] = value

    def on_device(self) -> Iterator[tuple[str, Iterable[Tensor]]]:
        yield from ((name, (x,)) for name, (x, _) in self.tensors.items())
        yield from self.sequences.items()

    def is_reached(self, step: Step) -> bool:
        return not is_unreached(step.node, self._unreached)

    def skip(self, times: range) -> None:
        """Treat steps as lying in a branch that is not taken."""
        self._set_unreached(name for time in times for name in self._steps[time].node.outputs)

    def forget(self, times: range) -> None:
        """Drop what steps gave, so that they get new storage when they are computed again."""
        precedents_hold = len(self._precedents) < _MOST_PRECEDENTS
        for time in times:
            self._own.pop(time, None)
            for name in self._steps[time].node.outputs:
                self._unreached.discard(name)
                self.tensors.pop(name, None)
                self.sequences.pop(name, None)
                # The key of a long array is its `id`, which another may get once it is dropped.
                if (x := self.host.pop(name, None)) and x[1] == id(x[0]):
                    precedents_hold = False
        if not precedents_hold:
            self._precedents.clear()
            self.tape.scalars.clear()

    def _compute_step(self, time: int, step: Step) -> None:
        node = step.node
        has_sequence = not self.sequences.keys().isdisjoint(node.inputs)
        if not (has_sequence or node.op in SEQUENCE_OPERATORS) or not self.is_reached(step):
            super()._compute_step(time, step)
            return
        self.tape.node = node
        operands: list[Any] = [
            None if not name or name in self._unreached else self.get(name, on_host=not on_device)
            for name, on_device in zip(node.inputs, step.on_device, strict=True)
        ]
        _check_sequences(node.op, operands)
        if node.op in ("SequenceErase", "SequenceInsert"):
            self.tape.budget.spend(len(operands[0]) // _ITEMS_PER_ELEMENT)
        result = OPERATORS[node.op].lower(*operands, **step.keywords)
        self.launches[time] = launches = self.tape.take_launches()
        self.tape.count_launches(len(launches))
        if result is None:
            self._set_unreached(node.outputs)
        else:
            self.put(node.outputs[0], result)


def _check_sequences(op: str, operands: list[Any]) -> None:
    found = [position for position, x in enumerate(operands) if isinstance(x, tuple)]
    makes_one = op in ("SequenceConstruct", "SequenceEmpty", "SplitToSequence")
    wanted = [0] if op in SEQUENCE_OPERATORS and not makes_one else []
    if found != wanted and op not in PASSING and op != "MappedItem":
        raise ValueError("it is given a sequence for a tensor, or a tensor for a sequence")
