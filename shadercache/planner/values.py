"""What is known of each value, and the launches of each step. It may outlast one plan.

A step is *stale* until it is computed, and again when one of its operands changes. So a plan for
a new shape redoes only the steps that the change reaches.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from shadercache.graph.element_types import widened
from shadercache.graph.host import MEASURES, cost, evaluate
from shadercache.graph.limits import HIGHEST_RANK
from shadercache.graph.model import Array, DType, TensorInfo
from shadercache.graph.views import is_unreached
from shadercache.planner.elements import FLOAT, HALF, computed_as
from shadercache.planner.formulas import Formula, Held
from shadercache.planner.operators import OPERATORS
from shadercache.planner.repeats import Known, Template, layout_of
from shadercache.planner.steps import Step
from shadercache.planner.tape import Border, Storage, Tape, TapedLaunch
from shadercache.planner.tensor import Tensor, empty, literal, unbroadcast
from shadercache.uniforms.strides import Shape

_HIGHEST_RANK = 2 * HIGHEST_RANK
"""Of a computed tensor, as in numpy. A chain of Gathers could otherwise keep doubling it."""
_LONGEST_COMPARED = 64
"""A longer array on the host counts as equal only to itself."""


def held(x: Array) -> Held:
    return x, id(x) if x.size > _LONGEST_COMPARED else (x.dtype, x.shape, x.strides, x.tobytes())


class Values:
    """A value may be on the host, on the device, on both, or in a branch that is not taken.

    A *time* is the position of a step. Laying out each output takes one more, after the last step.
    """

    def __init__(
        self,
        tape: Tape,
        steps: Sequence[Step],
        outputs: Sequence[TensorInfo],
        constants: Mapping[str, Held],
        weights: Mapping[str, tuple[DType, Shape]],
    ) -> None:
        self.tape, self._steps, self._outputs = tape, steps, outputs
        self.host = dict(constants)
        self.tensors: dict[str, Known] = {}
        for name, (dtype, shape) in weights.items():
            weight = empty(tape, dtype, shape)
            weight.storage.weight = name
            self.tensors[name] = weight, layout_of(weight)
        self.inputs: dict[str, Storage] = {}
        self.outputs: dict[str, Tensor] = {}
        times = len(steps) + len(outputs)
        self.launches: list[Sequence[TapedLaunch]] = [()] * times
        self.stale = bytearray([True]) * times
        self._own: dict[int, list[Storage]] = {}
        self._unreached: set[str] = set()
        self._precedents: dict[Hashable, Any] = {}
        self._is_first_plan = True
        self._formulas: Mapping[int, Formula | None] = {}

    def use_formulas(self, formulas: Mapping[int, Formula | None]) -> None:
        """From now on, the steps that are only parts of a formula are never stale."""
        self._formulas = formulas
        for time, formula in self._formulas.items():
            self.stale[time] = formula is not None

    def end_plan(self) -> None:
        """Forget the precedents, whose keys hold the `id` of arrays that the next plan may drop."""
        self._precedents.clear()
        self._is_first_plan = False

    def set_input(self, name: str, dtype: DType, shape: Shape, content: Array | None) -> None:
        """Give an input its shape, and its content if the host reads that."""
        tape, key = self.tape, (dtype, shape)
        tape.node = Border("input", name)
        if key not in self._precedents:
            x = empty(tape, computed_as(dtype), shape)
            self._precedents[key] = x, layout_of(x)
        x, layout = self._precedents[key]
        storage = self.inputs.get(name) or self.inputs.setdefault(name, Storage(0))
        storage.nbytes = x.storage.nbytes
        self._set_tensor(name, (Tensor(tape, storage, x.dtype, shape, x.strides), layout))
        if content is not None:  # It is copied, because the caller may change it later.
            self._set_array(name, held(widened(np.array(content))))

    def set_read_back(self, results: Mapping[str, Array]) -> None:
        self.host.update({name: held(x) for name, x in results.items()})

    def to_read_for(self, step: Step) -> dict[str, Tensor]:
        """What the step needs on the host, and only the device has."""
        if step.node.op in MEASURES or is_unreached(step.node, self._unreached):
            return {}
        return {
            name: self.tensors[name][0].dense()
            for name, on_device in zip(step.node.inputs, step.on_device, strict=True)
            if not on_device and name not in self.host and name in self.tensors
        }

    def compute(self, time: int) -> None:
        """Bring a stale step or output up to date."""
        self.tape.time = time
        if formula := self._formulas.get(time):
            self._compute_formula(formula)
        elif time < len(self._steps):
            self._compute_step(time, self._steps[time])
        else:
            self._compute_output(time, self._outputs[time - len(self._steps)])
        self.stale[time] = False

    def _compute_formula(self, formula: Formula) -> None:
        names = formula.step.node.outputs
        if self._unreached and not self._unreached.isdisjoint(formula.measured):
            self._set_unreached(names)
        else:
            self._set_result(names[0], self._value_of(formula))

    def _value_of(self, formula: Formula) -> Held:
        tensors, host, step = self.tensors, self.host, formula.step
        measured = [(tensors.get(name) or host[name])[0] for name in formula.measured]
        key = ("formula", formula.form, *[x.shape for x in measured])
        if key not in self._precedents:
            parts = [self._value_of(x) if isinstance(x, Formula) else x for x in formula.operands]
            self.tape.node = step.node
            operands = [x and x[0] for x in parts]
            self._precedents[key] = self._evaluate(step, operands or measured)[0]
        value: Held = self._precedents[key]
        return value

    def _compute_step(self, time: int, step: Step) -> None:
        node, host, tensors, unreached = step.node, self.host, self.tensors, self._unreached
        self.tape.node = node
        if unreached and is_unreached(node, unreached):
            self.launches[time] = ()
            self._set_unreached(node.outputs)
            return
        operands: list[Any] = []
        layouts: list[Hashable] = [step.form]
        given: list[Storage] = []
        x: Any
        for name, on_device in zip(node.inputs, step.on_device, strict=True):
            if not name or name in unreached:
                x = layout = None
            elif not on_device and name in host:
                x, layout = host[name]
            else:
                x, layout = tensors.get(name) or self._upload(name)
                given.append(x.storage)
            operands.append(x)
            layouts.append(layout)
        if len(given) > 1 and len(set(given)) < len(given):
            position = {storage: index for index, storage in enumerate(given)}
            layouts.append(tuple([position[storage] for storage in given]))
        precedent = self._precedents.get(key := tuple(layouts))

        if step.on_host:
            results = precedent or self._precedents.setdefault(key, self._evaluate(step, operands))
        else:
            results = self._apply(time, precedent or self._lower(step, operands, given, key), given)
        for name, result in zip(node.outputs, results, strict=False):
            if result is None:
                self._set_unreached([name])
            elif name and step.on_host:
                self._set_result(name, result)
            elif name:
                self._set_tensor(name, result)

    def _compute_output(self, time: int, output: TensorInfo) -> None:
        self.tape.node = Border("output", output.name)
        if output.name in self._unreached:
            raise ValueError("it comes from a branch that is not taken")
        x, layout = self.tensors.get(output.name) or self._upload(output.name)
        if (key := ("output", layout, output.dtype)) not in self._precedents:
            y = x.dense()
            y = y.typed(HALF) if (output.dtype, y.dtype) == (HALF, FLOAT) else y
            self._precedents[key] = Template([x.storage], self.tape.take_launches(), [y])
        ((self.outputs[output.name], _),) = self._apply(time, self._precedents[key], [x.storage])

    def _upload(self, name: str) -> Known:
        array, _ = self.host[name]
        self.tape.budget.spend(unbroadcast(array).size)
        x = literal(self.tape, array)
        known = self.tensors[name] = x, layout_of(x)
        return known

    def _evaluate(self, step: Step, operands: Sequence[Any]) -> list[Held | None]:
        self.tape.budget.spend(cost(step.node, operands))
        return [None if y is None else held(y) for y in evaluate(step.node, operands)]

    def _lower(
        self, step: Step, operands: Sequence[Any], given: list[Storage], key: Hashable
    ) -> Template:
        tape = self.tape
        if False in step.on_device:  # What the host holds may be a vast broadcast.
            tape.budget.spend(sum([x.size for x in operands if type(x) is np.ndarray]))
        tape.is_repeatable = True
        made = OPERATORS[step.node.op].lower(*operands, **step.keywords)
        results = made if isinstance(made, list) else [made]
        if results[0] and (rank := results[0].ndim) > _HIGHEST_RANK:
            raise ValueError(f"its result has {rank} axes, and the limit is {_HIGHEST_RANK}")
        template = Template(given, tape.take_launches(), results)
        if tape.is_repeatable:
            self._precedents[key] = template
        return template

    def _apply(self, time: int, template: Template, given: list[Storage]) -> list[Any]:
        if template.launch_count:
            self.tape.count_launches(template.launch_count)
        own = self._own.setdefault(time, [])
        self.launches[time], results = template.apply(self.tape, given, own)
        return results

    def _set_tensor(self, name: str, new: Known) -> None:
        old = self.tensors.get(name)
        if old is None or old[1] != new[1] or old[0].storage is not new[0].storage:
            self.tensors[name] = new
            self._changed(name)

    def _set_result(self, name: str, new: Held) -> None:
        if self._set_array(name, new):
            self.tensors.pop(name, None)  # the literal that showed its last value

    def _set_array(self, name: str, new: Held) -> bool:
        """Return whether that is a change."""
        old = self.host.get(name)
        if is_change := old is None or old[1] != new[1]:
            self.host[name] = new
            self._changed(name)
        return is_change

    def _set_unreached(self, names: Iterable[str]) -> None:
        for name in names:
            if name and name not in self._unreached:
                self.host.pop(name, None)
                self.tensors.pop(name, None)
                self._changed(name)
                self._unreached.add(name)

    def _changed(self, name: str) -> None:
        if not self._is_first_plan:
            self._unreached.discard(name)
            for time in self._readers.get(name, ()):
                self.stale[time] = True

    @cached_property
    def _readers(self) -> dict[str, list[int]]:
        readers: dict[str, list[int]] = {}
        for time, names in enumerate(operand_names(self._steps, self._outputs)):
            if time not in self._formulas:
                for name in names:
                    readers.setdefault(name, []).append(time)
        for time, formula in self._formulas.items():
            for name in formula.measured if formula else ():
                readers.setdefault(name, []).append(time)
        return readers


def operand_names(steps: Sequence[Step], outputs: Sequence[TensorInfo]) -> list[Sequence[str]]:
    """Return the values that are read at each time."""
    return [*[step.node.inputs for step in steps], *[[output.name] for output in outputs]]
