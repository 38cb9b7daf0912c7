"""What is known of each value while one plan is being made."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from shadercache.graph.host import MEASURES, cost, evaluate
from shadercache.graph.limits import HIGHEST_RANK
from shadercache.graph.model import Array
from shadercache.graph.views import is_unreached
from shadercache.planner.operators import OPERATORS
from shadercache.planner.repeats import Repeats
from shadercache.planner.steps import Step
from shadercache.planner.tape import Tape
from shadercache.planner.tensor import Tensor, literal, unbroadcast

_HIGHEST_RANK = 2 * HIGHEST_RANK
"""Of a computed tensor, as in numpy. A chain of Gathers could otherwise keep doubling it."""


class Values:
    """A value may be on the host, on the device, on both, or in a branch that is not taken."""

    def __init__(
        self, tape: Tape, constants: Mapping[str, Array], weights: Mapping[str, Tensor]
    ) -> None:
        self.tape = tape
        self.host = dict(constants)
        self.tensors = {
            name: Tensor(tape, weight.storage, weight.dtype, weight.shape, weight.strides)
            for name, weight in weights.items()
        }
        self._unreached: set[str] = set()
        self._repeats = Repeats(tape)

    def tensor(self, name: str) -> Tensor:
        if name not in self.tensors:
            self.tape.budget.spend(unbroadcast(self.host[name]).size)
            self.tensors[name] = literal(self.tape, self.host[name])
        return self.tensors[name]

    def to_read_for(self, step: Step) -> dict[str, Tensor]:
        """What the step needs on the host, and only the device has."""
        if step.node.op in MEASURES or is_unreached(step.node, self._unreached):
            return {}
        return {
            name: self.tensors[name].dense()
            for name, on_device in zip(step.node.inputs, step.on_device, strict=True)
            if not on_device and name not in self.host and name in self.tensors
        }

    def compute(self, step: Step) -> None:
        node, host, unreached = step.node, self.host, self._unreached
        if unreached and is_unreached(node, unreached):
            unreached.update(filter(None, node.outputs))
            return
        operands = [
            None if not name or name in unreached
            else host[name] if not on_device and name in host
            else self.tensor(name)
            for name, on_device in zip(node.inputs, step.on_device, strict=True)
        ]  # fmt: skip
        work_out, known = (self._evaluate, host) if step.on_host else (self._lower, self.tensors)
        results = self._repeats.results(step, operands, work_out)
        for name, result in zip(node.outputs, results, strict=False):
            if result is None:
                unreached.add(name)
            elif name:
                known[name] = result

    def _evaluate(self, step: Step, operands: Sequence[Any]) -> Sequence[Any]:
        self.tape.budget.spend(cost(step.node, operands))
        return evaluate(step.node, operands)

    def _lower(self, step: Step, operands: Sequence[Any]) -> Sequence[Any]:
        if False in step.on_device:  # What the host holds may be a vast broadcast.
            self.tape.budget.spend(sum([x.size for x in operands if type(x) is np.ndarray]))
        made = OPERATORS[step.node.op].lower(*operands, **step.keywords)
        results = made if isinstance(made, list) else [made]
        if results[0] and (rank := results[0].ndim) > _HIGHEST_RANK:
            raise ValueError(f"its result has {rank} axes, and the limit is {_HIGHEST_RANK}")
        return results
