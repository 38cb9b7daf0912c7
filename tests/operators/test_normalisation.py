"""Softmax, and normalisation."""

import numpy as np
import pytest

from tests.operators.building import Input, call, op
from tests.operators.comparing import assert_matches, onnx_reference
from tests.operators.drawing import drawn


@drawn
def test_softmax_follows_the_rule_of_its_opset(backend, draw):
    shape, spread = draw.shape(2), draw.choice(2, 300)
    x = draw.tensor(shape, low=-spread, high=spread)
    y = call(draw.choice("Softmax", "LogSoftmax"), x, axis=draw.choice(draw.axis(len(shape)), None))
    assert_matches(backend, y, opset=draw.choice(13, 11))


@drawn
def test_layer_norm_matches_with_its_statistics(backend, draw):
    shape = (*draw.shape(0, 3), 3 + draw.size())
    axis = draw.axis(len(shape))
    row = draw.choice(shape[axis:], draw.broadcastable(shape[axis:]))
    results = op.LayerNormalization(
        draw.tensor(shape),
        *(draw.operand(row) for _ in range(draw.integer(1, 2))),
        axis=axis,
        epsilon=draw.choice(1e-5, 0.1),
        outputs=draw.integer(1, 3),
    )
    assert_matches(backend, *results)


@pytest.mark.parametrize("width", [7, 384, 70_001])
def test_layer_norm_of_a_constant_row_is_zero_even_with_a_tiny_epsilon(backend, width):
    x = np.float32([[3.3], [-0.1], [1234.5]]).repeat(width, axis=1)
    y = op.LayerNormalization(Input(x), np.ones(width, np.float32), epsilon=1e-12)
    assert_matches(backend, y, reference=[np.zeros_like(x)])


@drawn
def test_batch_norm_matches_onnx_runtime(backend, draw):
    shape = draw.shape(2, 5)
    scale, bias, mean = (draw.operand(shape[1:2]) for _ in range(3))
    variance = draw.operand(shape[1:2], low=0.01)
    y = op.BatchNormalization(
        draw.tensor(shape), scale, bias, mean, variance, epsilon=draw.choice(1e-5, 0.1)
    )
    assert_matches(backend, y, opset=draw.choice(15, 11))


@drawn
def test_instance_and_group_norm_match_the_reference(backend, draw):
    groups, each = draw.integers(2, 1, 5)
    x = draw.tensor([draw.integer(1, 3), groups * each, *draw.shape(0, 2), 2 + draw.size()])
    scale, bias = draw.operand([groups * each]), draw.operand([groups * each])
    by_group = op.GroupNormalization(x, scale, bias, num_groups=groups, epsilon=0.01)
    assert_matches(backend, op.InstanceNormalization(x, scale, bias, epsilon=0.01), by_group)


@drawn
def test_rms_norm_and_unit_lengths_match_the_reference(backend, draw):
    shape = draw.shape(1)
    x, axis = draw.tensor(shape), draw.axis(len(shape))
    y = op.RMSNormalization(x, draw.operand(draw.broadcastable(shape[axis:])), axis=axis)
    unit = op.LpNormalization(x, axis=axis, p=draw.integer(1, 2))
    assert_matches(backend, y, unit, opset=23, reference=onnx_reference)
