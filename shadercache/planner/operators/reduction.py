"""Reductions over whole axes, and running results along one."""

import math
from collections.abc import Callable, Collection, Iterable
from functools import partial

from shadercache.graph.model import Array, DType
from shadercache.graph.views import Numbers, axis_in, reduced_axes
from shadercache.planner.elements import ALL_TYPES, FLOAT, FLOATS, INT64, NUMBERS
from shadercache.planner.launches.elementwise import add, apply, cast, div, mul, programs_for, sub
from shadercache.planner.launches.reduce import reduce
from shadercache.planner.launches.scan import fold, scan
from shadercache.planner.operators.registry import Use, operator
from shadercache.planner.tensor import Tensor
from shadercache.programs import Program
from shadercache.programs.kernels.elementwise import CAST
from shadercache.programs.kernels.lines import SCAN
from shadercache.programs.kernels.reductions import REDUCE

Axes = Collection[int]
Reduction = Callable[[Tensor, Axes], Tensor]

_LARGEST = 3.4028234e38


def reducing(*ops: str) -> Callable[[Use], Iterable[Program]]:
    """The programs of `over`, and of elementwise `ops` on the same type."""

    def programs(use: Use) -> Iterable[Program]:
        dtype = use.dtypes[0]
        yield from REDUCE if dtype in FLOATS else SCAN
        yield from programs_for(dtype, *ops)
        if use.node.op == "ReduceMean" and dtype not in FLOATS:
            yield from (*CAST, *programs_for(INT64, "Div"))

    return programs


def over(op: str, x: Tensor, axes: Axes) -> Tensor:
    """Sum, Mean, Prod, Max or Min, of any type. The reduced axes stay, with size 1."""
    if not axes:
        return x
    if x.dtype in FLOATS:
        return reduce(op, x, axes)
    if op == "Mean":  # As int64, a sum that is too large is a fault instead of wrapping.
        total = fold("Sum", cast(x, INT64), axes)
        return cast(div(total, math.prod(x.shape[axis] for axis in axes)), x.dtype)
    return fold(op, x, axes)


def without(y: Tensor, axes: Axes) -> Tensor:
    return y.reshape([extent for axis, extent in enumerate(y.shape) if axis not in axes])


def norm(x: Tensor, axes: Axes, p: float) -> Tensor:
    if p == 1:
        return over("Sum", apply("Abs", x), axes)
    if p == 2:
        return apply("Sqrt", _sum_of_squares(x, axes))
    return apply("Pow", over("Sum", apply("Pow", apply("Abs", x), p), axes), 1 / p)


def _sum_of_squares(x: Tensor, axes: Axes) -> Tensor:
    return over("Sum", mul(x, x), axes)


def _log_sum(x: Tensor, axes: Axes) -> Tensor:
    return apply("Log", over("Sum", x, axes))


def _log_sum_exp(x: Tensor, axes: Axes) -> Tensor:
    """An infinite peak is clamped, so that subtracting it makes no NaN."""
    peak = apply("Min", apply("Max", over("Max", x, axes), -_LARGEST), _LARGEST)
    return add(_log_sum(apply("Exp", sub(x, peak)), axes), peak)


def _reduce(
    reduction: Reduction,
    x: Tensor,
    axes: Numbers = (),
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    reduced = reduced_axes(axes, x.ndim, noop_with_empty_axes)
    y = reduction(x, reduced)
    return y if keepdims else without(y, reduced)


def _register(name: str, reduction: Reduction, types: frozenset[DType], *ops: str) -> None:
    operator(f"Reduce{name}", reducing(*ops), types=types)(partial(_reduce, reduction))


for _op in ("Sum", "Mean", "Prod", "Max", "Min"):
    _register(_op, partial(over, _op), ALL_TYPES if _op in ("Max", "Min") else NUMBERS)
_register("L1", partial(norm, p=1), NUMBERS, "Abs")
_register("L2", partial(norm, p=2), FLOATS, "Mul", "Sqrt")
_register("SumSquare", _sum_of_squares, NUMBERS, "Mul")
_register("LogSum", _log_sum, FLOATS, "Log")
_register("LogSumExp", _log_sum_exp, FLOATS, "Add", "Log")


def _pool_globally(op: str, x: Tensor) -> Tensor:
    return over(op, x, range(2, x.ndim))


operator("GlobalAveragePool", REDUCE)(partial(_pool_globally, "Mean"))
operator("GlobalMaxPool", REDUCE)(partial(_pool_globally, "Max"))


@operator("GlobalLpPool", [*REDUCE, *programs_for(FLOAT, "Mul", "Abs", "Pow")])
def global_lp_pool(x: Tensor, *, p: float = 2) -> Tensor:
    return norm(x, range(2, x.ndim), p)


def _accumulate(op: str, x: Tensor, axis: Array, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
    return scan(op, x, axis_in(axis.item(), x.ndim), bool(exclusive), bool(reverse))


operator("CumSum", SCAN, types=NUMBERS)(partial(_accumulate, "Sum"))
operator("CumProd", SCAN, types=NUMBERS)(partial(_accumulate, "Prod"))
