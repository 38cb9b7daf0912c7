"""What is known of each value while one plan is being made."""

from collections.abc import Mapping, Sequence
from typing import Any

from shadercache.graph.host import MEASURES, cost, evaluate
from shadercache.graph.model import Array
from shadercache.graph.views import is_unreached
from shadercache.planner.operators import OPERATORS
from shadercache.planner.repeats import Repeats
from shadercache.planner.steps import Step
from shadercache.planner.tape import Tape
from shadercache.planner.tensor import Tensor, literal

_MOST_HOST_ELEMENTS = 2**26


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
        self._host_elements = 0

    def tensor(self, name: str) -> Tensor:
        if name not in self.tensors:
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
        work_out, known = (self._evaluate, host) if step.on_host else (_lower, self.tensors)
        results = self._repeats.results(step, operands, work_out)
        for name, result in zip(node.outputs, results, strict=False):
            if result is None:
                unreached.add(name)
            elif name:
                known[name] = result

    def _evaluate(self, step: Step, operands: Sequence[Any]) -> Sequence[Any]:
        # A constant of any shape takes the memory of one element.
        if step.node.op != "ConstantOfShape":
            self._host_elements += cost(step.node, operands)
        if self._host_elements > _MOST_HOST_ELEMENTS:
            raise ValueError(f"shapes and ranges may have {_MOST_HOST_ELEMENTS:,} elements in all")
        return evaluate(step.node, operands)


def _lower(step: Step, operands: Sequence[Any]) -> Sequence[Any]:
    results = OPERATORS[step.node.op].lower(*operands, **step.keywords)
    return results if isinstance(results, list) else [results]
