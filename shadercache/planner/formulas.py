"""Finds the values that follow from shapes and constants alone, to look each up in one step.

Exporters spell out every size, so most steps of a transformer are such arithmetic, and it is the
same in each layer. Only the values that another kind of step reads need to be worked out.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from shadercache.graph.host import MEASURES
from shadercache.graph.model import Array
from shadercache.planner.steps import Step

Held = tuple[Array, Hashable]
"""An array on the host, and a key that only equal arrays share while both are alive."""

_DEEPEST = 32
_MOST_MEASURED = 8
# A branch decides what is reached. A range is long, so it is worth keeping while its ends stay.
_EXCLUDED = frozenset(("Merge", "Range", "Switch"))


class Formula(NamedTuple):
    step: Step
    operands: Sequence["Formula | Held | None"]
    """None of them, if the step measures a value that is no formula."""
    measured: tuple[str, ...]
    """The values whose shapes it depends on."""
    form: int
    """The same number for formulas that give the same result for the same shapes."""
    depth: int


def find_formulas(
    steps: Sequence[Step], constants: Mapping[str, Held], outputs: Iterable[str]
) -> dict[int, Formula | None]:
    """Return the formulas by the position of their step, and `None` for the parts of others."""
    known: dict[str, Formula | Held | None] = {"": None, **constants}
    forms: dict[Hashable, int] = {}
    found: dict[int, Formula] = {}
    wanted = set(outputs)
    for time, step in enumerate(steps):
        if step.on_host and (formula := _formula(step, known, forms)):
            known[step.node.outputs[0]] = found[time] = formula
        else:
            wanted.update(step.node.inputs)
    return {time: x if x.step.node.outputs[0] in wanted else None for time, x in found.items()}


def _formula(
    step: Step, known: Mapping[str, Formula | Held | None], forms: dict[Hashable, int]
) -> Formula | None:
    node = step.node
    if node.op in _EXCLUDED or len(node.outputs) != 1 or not node.outputs[0]:
        return None
    if node.op in MEASURES and node.inputs[0] not in known:
        return Formula(step, (), (node.inputs[0],), forms.setdefault(step.form, len(forms)), 0)
    operands, depth = [], 0
    positions: dict[str, int] = {}
    form: list[Hashable] = [step.form]
    for name in node.inputs:
        if name not in known:
            return None
        operands.append(x := known[name])
        if isinstance(x, Formula):
            form.append((x.form, *[positions.setdefault(n, len(positions)) for n in x.measured]))
            depth = max(depth, x.depth + 1)
        else:
            form.append(x and x[1])
    if depth > _DEEPEST or len(positions) > _MOST_MEASURED:
        return None
    number = forms.setdefault(tuple(form), len(forms))
    return Formula(step, operands, tuple(positions), number, depth)
