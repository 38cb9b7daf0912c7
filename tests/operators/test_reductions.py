"""Reductions over whole axes."""

import pytest

from tests.operators.building import call
from tests.operators.comparing import assert_matches
from tests.operators.drawing import drawn

REDUCTIONS = ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd")


@pytest.mark.parametrize("opset", [11, 18])
@drawn
def test_a_reduction_takes_any_axes(backend, opset, draw):
    shape, name = draw.shape(1, 5), draw.choice(*REDUCTIONS)
    x = draw.tensor(shape, low=0.9, high=1.1) if name == "ReduceProd" else draw.tensor(shape)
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
