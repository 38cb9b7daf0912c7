"""Nodes that look alike share the work of planning, and must still each give their own answer."""

import numpy as np
import pytest
from onnx import numpy_helper

import shadercache as sc
from tests.operators.building import Input, op, typed_model
from tests.operators.comparing import assert_matches

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def test_repeated_blocks_each_use_their_own_weights(backend):
    x = Input(floats(1, 5, 6, 7))
    for _ in range(4):
        y = op.Relu(op.Conv(x, floats(5, 5, 3, 3) / 5, floats(5), pads=[1] * 4))
        x = op.Add(op.AveragePool(y, kernel_shape=[3, 3], pads=[1] * 4), x)
    assert_matches(backend, x)


def test_two_operands_are_told_from_one_that_is_given_twice(backend):
    a, b = Input(floats(3, 4)), Input(floats(3, 4))
    assert_matches(backend, op.Sub(a, a), op.Sub(a, b), op.Sub(b, b), op.Sub(b, a))


def test_views_of_one_shape_are_told_apart_by_strides_and_offset(backend):
    x = Input(floats(8, 4))
    top, bottom = op.Split(x, outputs=2, num_outputs=2)
    assert_matches(backend, op.Neg(top), op.Neg(bottom), op.Neg(op.Transpose(top)))


def test_a_number_from_the_host_is_not_confused_with_an_operators_own(backend):
    """`Not` compares with a zero, and that same zero is the first node's operand."""
    x = Input(floats(3))
    fills = (numpy_helper.from_array(np.array([flag])) for flag in (False, True))
    flags = (op.ConstantOfShape(op.Shape(x), value=fill) for fill in fills)
    assert_matches(backend, *map(op.Not, flags))


@pytest.mark.parametrize("length", [2, 100])
def test_shape_arithmetic_is_told_apart_by_its_values(backend, length):
    x = Input(floats(length + 1))
    ends = (op.Size(x), op.Add(op.Size(x), 1))
    ranges = [op.Range(op.Sub(end, length), end, 1) for end in ends]
    assert_matches(backend, *(op.Tile([1.0], op.ReduceMax(each)) for each in ranges))


def test_the_same_arithmetic_is_told_apart_by_the_tensors_that_it_measures(backend):
    a, b = Input(floats(2, 3)), Input(floats(5, 7))
    sizes = [
        op.Sub(op.Gather(op.Shape(x), [axis]), op.Gather(op.Shape(y), [1]))
        for x, y in ((a, a), (a, b), (b, a), (b, b))
        for axis in (0, 1)
    ]
    assert_matches(backend, *sizes)


def test_shape_arithmetic_may_be_deep_and_measure_many_tensors(backend):
    total = op.Size(Input(floats(1)))
    for x in [Input(floats(length)) for length in range(12)]:
        total = op.Add(total, op.Size(x))
    for _ in range(100):
        total = op.Sub(op.Add(total, total), op.Sub(total, 1))
    assert_matches(backend, total)


def test_attributes_are_told_apart_by_the_sign_of_zero(backend):
    x = Input(floats(3))
    values = (numpy_helper.from_array(np.float32([zero])) for zero in (0.0, -0.0))
    zeros = (op.ConstantOfShape(op.Shape(x), value=value) for value in values)
    assert_matches(backend, *(op.Div(x, each) for each in zeros))


def test_an_index_out_of_range_is_blamed_on_its_own_node(backend):
    x, good, bad = Input(floats(4)), Input(np.array([1])), Input(np.array([9]))
    model = typed_model(op.Gather(x, good), op.Gather(x, bad))
    with sc.load(model, backend=backend) as loaded, pytest.raises(sc.InputError, match="'y1'"):
        loaded.run({"x0": x.array, "x1": good.array, "x2": bad.array})


def test_two_nodes_draw_different_noise(backend):
    x = Input(floats(64))
    model = typed_model(op.RandomNormalLike(x), op.RandomNormalLike(x))
    with sc.load(model, backend=backend) as loaded:
        first, second = loaded.run(x.array).values()
    assert not np.allclose(first, second)
