"""Operators that find where the largest or smallest elements are. NaN counts as both."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from shadercache.graph.model import Array
from shadercache.graph.views import axis_in, flatten
from shadercache.planner.elements import INT64, NUMBERS
from shadercache.planner.launches.elementwise import apply, cast, where
from shadercache.planner.launches.indexed import take_along
from shadercache.planner.launches.sort import best_indices
from shadercache.planner.operators.reduction import over, reducing, without
from shadercache.planner.operators.registry import Use, always, operator
from shadercache.planner.tensor import Tensor, positions
from shadercache.programs import Program
from shadercache.programs.kernels.elementwise import CAST
from shadercache.programs.kernels.lines import MERGE, SCAN
from shadercache.programs.kernels.movement import GATHER


def _programs(use: Use) -> Iterator[Program]:
    yield from (*reducing("Same", "Where")(use), *SCAN)
    yield from CAST if use.node.op == "Hardmax" else ()


def _find(
    op: str, x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Tensor:
    axis = axis_in(axis, x.ndim)
    if not (extent := x.shape[axis]):
        raise ValueError(f"axis {axis} of the shape {x.shape} is empty")
    hits = apply("Same", x, over(op, x, [axis]))
    places = positions(x.tape, extent, trailing=x.ndim - 1 - axis)
    pick, miss = ("Max", -1) if select_last_index else ("Min", extent)
    y = over(pick, where(hits, places, miss), [axis])
    return y if keepdims else without(y, [axis])


for _op in ("Max", "Min"):
    operator(f"Arg{_op}", _programs, types=NUMBERS, results=always(INT64))(partial(_find, _op))


@operator("Hardmax", _programs)
def hardmax(x: Tensor, *, axis: int | None = None, opset: int) -> Tensor:
    if opset < 13:  # A row was everything from the axis on.
        return hardmax(flatten(x, axis=1 if axis is None else axis), opset=13).reshape(x.shape)
    axis = axis_in(-1 if axis is None else axis, x.ndim)
    places = positions(x.tape, x.shape[axis], trailing=x.ndim - 1 - axis)
    return cast(apply("Equal", _find("Max", x, axis=axis), places), x.dtype) if x.size else x


@operator("TopK", [*MERGE, *GATHER], types=NUMBERS, results=lambda use: [use.dtypes[0], INT64])
def top_k(
    x: Tensor, k: Array | int, *, axis: int = -1, largest: int = 1, sorted: int = 1
) -> list[Tensor]:
    axis, count = axis_in(axis, x.ndim), np.asarray(k).item()
    if not 0 <= count <= x.shape[axis]:
        raise ValueError(f"axis {axis} of the shape {x.shape} does not have {count} elements")
    indices = best_indices(x.move_axis(axis, -1), count, bool(largest)).move_axis(-1, axis)
    return [take_along(x, indices, axis), indices]
