"""Einstein summation, as a chain of matrix products."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from shadercache.planner.operators.matmul import matmul
from shadercache.planner.operators.reduction import over, without
from shadercache.planner.operators.registry import operator
from shadercache.planner.tensor import Tensor, broadcast_shapes
from shadercache.programs.kernels.reductions import REDUCE
from shadercache.programs.kernels.windows import MATRIX

Label = str | int
"""A letter, or for an axis that an ellipsis stands for, its place from the right."""


class _Term(NamedTuple):
    x: Tensor
    labels: list[Label]

    def grouped(self, *groups: Sequence[Label]) -> Tensor:
        """With one axis for each group of labels."""
        order = [self.labels.index(label) for group in groups for label in group]
        return self.x.transpose(order).reshape([math.prod(self.sizes(each)) for each in groups])

    def sizes(self, labels: Sequence[Label]) -> list[int]:
        return [self.x.shape[self.labels.index(label)] for label in labels]

    def summed_to(self, kept: Collection[Label]) -> "_Term":
        axes = [axis for axis, label in enumerate(self.labels) if label not in kept]
        labels = [label for label in self.labels if label in kept]
        return _Term(without(over("Sum", self.x, axes), axes), labels)


@operator("Einsum", [*MATRIX, *REDUCE])
def einsum(first: Tensor, *others: Tensor, equation: str) -> Tensor:
    operands = (first, *others)
    left, arrow, right = equation.replace(" ", "").partition("->")
    given = [_labels(part, x.ndim) for part, x in zip(left.split(","), operands, strict=True)]
    counts = Counter(label for labels in given for label in labels)
    hidden = sum(isinstance(label, int) for label in counts)
    if not arrow:
        right = "..." + "".join(sorted(x for x in counts if isinstance(x, str) and counts[x] == 1))
    wanted = _labels(right, len(right) + (hidden - 3 if "..." in right else 0))
    sizes: dict[Label, tuple[int, ...]] = {}
    for x, labels in zip(operands, given, strict=True):
        for label, extent in zip(labels, x.shape, strict=True):
            sizes[label] = broadcast_shapes(sizes.get(label, ()), (extent,))
    if len(set(wanted)) < len(wanted) or not counts.keys() >= set(wanted):
        raise ValueError(f"the result of {equation!r} repeats a label, or has an unknown one")

    result, *terms = (
        _diagonal(x.broadcast(tuple(sizes[label][0] for label in labels)), labels)
        for x, labels in zip(operands, given, strict=True)
    )
    for index, term in enumerate(terms, 1):
        later = {*wanted, *(label for each in terms[index:] for label in each.labels)}
        result = _contract(result, term, later)
    return result.summed_to(wanted).grouped(*([label] for label in wanted))


def _labels(part: str, rank: int) -> list[Label]:
    before, ellipsis, after = part.partition("...")
    hidden = rank - len(before + after)
    if not re.fullmatch("[a-zA-Z]*", before + after) or hidden < 0 or (hidden and not ellipsis):
        raise ValueError(f"{part!r} does not label {rank} axes")
    return [*before, *range(hidden, 0, -1), *after]


def _diagonal(x: Tensor, labels: list[Label]) -> _Term:
    """Axes that share a label become one, which steps along all of them."""
    strides: Counter[Label] = Counter()
    for label, stride in zip(labels, x.strides, strict=True):
        strides[label] += stride
    shape = tuple(x.shape[labels.index(label)] for label in strides)
    return _Term(x.view(shape, tuple(strides.values())), list(strides))


def _contract(a: _Term, b: _Term, later: set[Label]) -> _Term:
    a, b = a.summed_to({*later, *b.labels}), b.summed_to({*later, *a.labels})
    batch = [label for label in a.labels if label in b.labels and label in later]
    inner = [label for label in a.labels if label in b.labels and label not in later]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    y = matmul(a.grouped(batch, rows, inner), b.grouped(batch, inner, columns))
    return _Term(y.reshape(a.sizes(batch + rows) + b.sizes(columns)), batch + rows + columns)
