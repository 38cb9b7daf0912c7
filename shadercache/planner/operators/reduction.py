"""Reductions over whole axes."""

from functools import partial

from shadercache.graph.views import Numbers, axes_in
from shadercache.planner.launches.reduce import reduce
from shadercache.planner.operators.registry import operator
from shadercache.planner.tensor import Tensor
from shadercache.programs.kernels.reductions import REDUCE


def _reduce(
    op: str, x: Tensor, axes: Numbers = (), *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    reduced = axes_in(axes, x.ndim)
    if not reduced and noop_with_empty_axes:
        return x
    reduced = reduced or list(range(x.ndim))
    y = reduce(op, x, reduced)
    return (
        y if keepdims else y.reshape([n for axis, n in enumerate(y.shape) if axis not in reduced])
    )


def _pool_globally(op: str, x: Tensor) -> Tensor:
    return reduce(op, x, range(2, x.ndim))


for _op in ("Sum", "Mean", "Prod", "Max", "Min"):
    operator(f"Reduce{_op}", REDUCE)(partial(_reduce, _op))
operator("GlobalAveragePool", REDUCE)(partial(_pool_globally, "Mean"))
operator("GlobalMaxPool", REDUCE)(partial(_pool_globally, "Max"))
