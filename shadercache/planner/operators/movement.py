"""Operators that move or view elements without computing on them."""

from shadercache.graph.host import shape
from shadercache.graph.views import VIEWS, axis_in
from shadercache.planner.elements import ALL_TYPES, INT64
from shadercache.planner.launches.gather import take
from shadercache.planner.operators.registry import operator
from shadercache.planner.tensor import Tensor
from shadercache.programs.kernels.movement import GATHER

for _op, _view in VIEWS.items():
    operator(_op, types=ALL_TYPES)(_view)

operator("Shape", types=ALL_TYPES, results=lambda _: [INT64])(shape)


@operator("Concat", types=ALL_TYPES)
def concat(first: Tensor, *others: Tensor, axis: int) -> Tensor:
    parts, axis = (first, *others), axis_in(axis, first.ndim)
    if len({(x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in parts}) > 1:
        raise ValueError(f"the shapes {[x.shape for x in parts]} differ outside axis {axis}")
    joined = (*first.shape[:axis], sum(x.shape[axis] for x in parts), *first.shape[axis + 1 :])
    y = first.new(joined, max(parts, key=lambda x: x.size).memory_order())
    start = 0
    for x in parts:
        y.narrow(axis, start, start + x.shape[axis]).assign(x)
        start += x.shape[axis]
    return y


@operator("Gather", GATHER, types=ALL_TYPES, one_type=False)
def gather(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    if indices.dtype.kind != "i":
        raise ValueError(f"its indices are {indices.dtype}")
    return take(x, indices, axis_in(axis, x.ndim))
