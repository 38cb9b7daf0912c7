"""Reductions over whole axes, running sums and rankings."""

import numpy as np
import pytest

from tests.operators.building import call, op
from tests.operators.comparing import assert_matches, onnx_reference
from tests.operators.drawing import drawn

POSITIVE = ("ReduceProd", "ReduceLogSum")
WHOLE = ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL1", "ReduceSumSquare")
REDUCTIONS = (*WHOLE, *POSITIVE, "ReduceL2", "ReduceLogSumExp")


@pytest.mark.parametrize("opset", [11, 18])
@drawn
def test_a_reduction_takes_any_axes(backend, opset, draw):
    shape, name = draw.shape(1, 5), draw.choice(*REDUCTIONS)
    x = draw.tensor(shape, low=0.9, high=1.1) if name in POSITIVE else draw.tensor(shape)
    axes = draw.choice(draw.axes(len(shape)), None)
    if opset < 18:
        y = call(name, x, axes=axes, keepdims=draw.flag())
    else:
        y = call(name, x, axes or [], keepdims=draw.flag(), noop_with_empty_axes=draw.flag())
    assert_matches(backend, y, opset=opset)


@drawn
def test_global_pooling_matches_onnx_runtime(backend, draw):
    shape = [draw.integer(1, 3), draw.size(), *draw.shape(1, 3)]
    y = call(draw.choice("GlobalAveragePool", "GlobalMaxPool"), draw.tensor(shape, high=0))
    assert_matches(backend, y)


def draw_line(draw):
    """A shape, and an axis of it that may be too long for one thread."""
    shape = list(draw.shape(1, 3))
    axis = draw.axis(len(shape))
    shape[axis] = draw.choice(shape[axis], 257, 1500)
    return shape, axis


@drawn
def test_integers_reduce_exactly(backend, draw):
    (shape, _), name = draw_line(draw), draw.choice(*WHOLE)
    x = draw.tensor(shape, draw.choice("int64", "int32"), -40, 30)
    assert_matches(backend, call(name, x, draw.axes(len(shape)), keepdims=draw.flag()))


@drawn
def test_nan_and_infinity_reach_the_result_of_a_reduction(backend, draw):
    shape, axis = draw_line(draw)
    x = draw.array(shape)
    x.flat[draw.integers(3, 0, x.size - 1)] = np.nan, np.inf, -np.inf
    y = call(draw.choice(*WHOLE), draw.computed(x), [axis])
    assert_matches(backend, y, reference=onnx_reference)


@drawn
def test_cumsum_runs_either_way_along_any_axis(backend, draw):
    shape, axis = draw_line(draw)
    x = draw.tensor(shape, draw.choice("float32", "int64", "int32"), -9, 9)
    y = op.CumSum(x, np.int64(axis), exclusive=draw.flag(), reverse=draw.flag())
    assert_matches(backend, y)


def draw_ties(draw, shape):
    dtype, spread = draw.choice("float32", "int32"), draw.choice(2, 1000)
    values = [*range(-spread, spread), *[np.inf, -np.inf, -0.0] * (dtype == "float32")]
    return draw.computed(draw.among(values, shape, dtype))


@drawn
def test_argmax_and_argmin_take_the_first_or_last_of_equals(backend, draw):
    shape, axis = draw_line(draw)
    options = {"axis": axis, "keepdims": draw.flag(), "select_last_index": draw.flag()}
    x = draw_ties(draw, shape)
    assert_matches(backend, op.ArgMax(x, **options), op.ArgMin(x, **options))


@drawn
def test_top_k_keeps_equal_elements_in_order(backend, draw):
    shape, axis = draw_line(draw)
    count = [draw.choice(draw.integer(0, shape[axis]), 1, shape[axis])]
    best = op.TopK(draw_ties(draw, shape), count, axis=axis, largest=draw.flag(), outputs=2)
    assert_matches(backend, *best)
