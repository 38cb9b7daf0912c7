"""Operators that move or view elements, alone and in chains."""

import math

import numpy as np

from tests.operators.building import Input, op
from tests.operators.comparing import assert_matches, onnx_reference, onnx_runtime
from tests.operators.drawing import drawn

TYPES = ("float32", "int64", "int32", "uint8", "bool")


# Each step takes a value and its shape, and returns the next value and shape.
def transposed(draw, x, shape):
    order = draw.order(len(shape))
    return op.Transpose(x, perm=order), [shape[axis] for axis in order]


def sliced(draw, x, shape):
    axis, step = draw.axis(len(shape)), draw.choice(1, 2, -1, -3)
    start, shape = draw.axis(shape[axis]), list(shape)
    end = draw.choice(2**63 - 1, start % shape[axis] + 2) if step > 0 else -(2**63)
    shape[axis] = len(range(shape[axis])[start:end:step])
    return op.Slice(x, [start], [end], [axis], [step]), shape


def reshaped(draw, x, shape):
    size = math.prod(shape)
    factor = draw.choice(*(n for n in range(1, size + 1) if size % n == 0))
    axis = draw.integer(0, len(shape))
    flat = [math.prod(shape[:axis]), math.prod(shape[axis:])]
    return draw.choice(
        (op.Reshape(x, [factor, -1]), [factor, size // factor]),
        (op.Reshape(x, [0, 1, -1]), [shape[0], 1, size // shape[0]]),
        (op.Flatten(x, axis=axis), flat),
        (op.Unsqueeze(x, [axis]), [*shape[:axis], 1, *shape[axis:]]),
    )


def doubled(draw, x, shape):
    axis, shape = draw.axis(len(shape)), list(shape)
    shape[axis] *= 2
    return op.Concat(x, x, axis=axis), shape


def gathered(draw, x, shape):
    axis, shape = draw.axis(len(shape)), list(shape)
    extent, shape[axis] = shape[axis], draw.integer(1, 6)
    indices = draw.operand([shape[axis]], "int64", -extent, extent - 1)
    return op.Gather(x, indices, axis=axis), shape


def draw_chain(draw, dtype):
    shape = draw.shape(1)
    x = draw.tensor(shape, dtype, 0, 100)
    for _ in range(draw.integer(1, 5)):
        x, shape = draw.choice(transposed, sliced, reshaped, doubled, gathered)(draw, x, shape)
    return x, shape


@drawn
def test_a_chain_of_views_keeps_every_element_in_its_place(backend, draw):
    x, _ = draw_chain(draw, draw.choice(*TYPES))
    assert_matches(backend, x)


@drawn
def test_other_operators_read_the_end_of_a_chain_of_views(backend, draw):
    x, shape = draw_chain(draw, "float32")
    axis = draw.axis(len(shape))
    readers = (
        op.Add(x, draw.operand(draw.broadcastable(shape))),
        op.MatMul(x, draw.operand([shape[-1], 5])),
        op.Softmax(x, axis=axis),
        op.ReduceSum(x, [axis]),
    )
    assert_matches(backend, *readers)


@drawn
def test_slice_clamps_its_bounds(backend, draw):
    shape = draw.shape(1)
    axes = draw.axes(len(shape))
    starts, ends = draw.integers(len(axes), -8, 8), draw.integers(len(axes), -8, 8)
    steps = [draw.choice(1, -1, 2, -2, 9) for _ in axes]
    assert_matches(backend, op.Slice(draw.tensor(shape), starts, ends, axes, steps))


@drawn
def test_concat_joins_parts_of_any_layout_and_length(backend, draw):
    shape, dtype = list(draw.shape(1)), draw.choice(*TYPES)
    axis, parts = draw.axis(len(shape)), []
    for _ in range(draw.integer(1, 5)):
        shape[axis] = draw.integer(0, 9)
        parts.append(draw.operand(shape, dtype, 0, 100))
    assert_matches(backend, op.Concat(*parts, axis=axis))


@drawn
def test_gather_takes_indices_of_any_rank_from_either_end(backend, draw):
    shape = draw.shape(1)
    axis = draw.axis(len(shape))
    bounds = {"low": -shape[axis], "high": shape[axis] - 1}
    indices = draw.operand(draw.shape(0, 2), draw.choice("int64", "int32"), **bounds)
    x = draw.operand(shape, draw.choice(*TYPES), 0, 100)
    assert_matches(backend, op.Gather(x, indices, axis=axis))


@drawn
def test_a_shape_computed_from_an_input_reshapes_it_and_is_data_too(backend, draw):
    x = draw.tensor(draw.shape(2))
    leading = op.Gather(op.Shape(x), np.int64(0))
    target = op.Concat(op.Unsqueeze(leading, [0]), [-1], axis=0)
    assert_matches(backend, op.Div(op.Reshape(x, target), op.Cast(leading, to=1)), target)


@drawn
def test_pad_adds_and_removes_in_every_mode(backend, draw):
    shape, dtype = draw.shape(1), draw.choice(*TYPES[:4])
    axes, mode = draw.axes(len(shape)), draw.choice("constant", "edge", "reflect", "wrap")
    least = -1 if mode == "constant" and min(shape) > 2 else 0
    pads = [draw.integer(least, shape[axis] - 1 if mode == "reflect" else 6) for axis in axes * 2]
    value = draw.choice(draw.operand((), dtype, 0, 100), None)
    y = op.Pad(draw.tensor(shape, dtype, 0, 100), pads, value, axes, mode=mode)
    # ONNX Runtime does not wrap by more than the size, and the reference does not remove.
    assert_matches(backend, y, reference=onnx_runtime if least else onnx_reference)


@drawn
def test_tile_and_expand_repeat_what_others_then_read(backend, draw):
    shape = draw.shape(1)
    x = draw.tensor(draw.broadcastable(shape), draw.choice(*TYPES[:3]), 0, 100)
    expanded = op.Expand(x, shape)
    tiled = op.Tile(expanded, draw.integers(len(shape), 0, 3))
    assert_matches(backend, tiled, op.Add(expanded, x), op.ReduceSum(expanded, [-1]))


@drawn
def test_split_cuts_by_lengths_or_into_equal_parts(backend, draw):
    shape, lengths = list(draw.shape(1)), draw.integers(draw.integer(1, 4), 0, 7)
    axis = draw.axis(len(shape))
    shape[axis] = sum(lengths) + 7
    x = draw.tensor(shape)
    parts = op.Split(x, [*lengths, 7], axis=axis, outputs=len(lengths) + 1)
    thirds = op.Split(x, axis=axis, num_outputs=3, outputs=3)
    assert_matches(backend, *map(op.Relu, parts), *thirds)


@drawn
def test_depth_and_space_trade_places(backend, draw):
    block = draw.integer(1, 3)
    x = draw.tensor([draw.integer(1, 2), draw.integer(1, 5) * block**2, *draw.shape(2, 2)])
    spread = op.DepthToSpace(x, blocksize=block, mode=draw.choice("DCR", "CRD"))
    assert_matches(backend, spread, op.SpaceToDepth(spread, blocksize=block))


@drawn
def test_trilu_keeps_either_side_of_any_diagonal(backend, draw):
    x = draw.tensor(draw.shape(2), draw.choice("float32", "int64", "bool"), 1, 100)
    diagonal = np.int64(draw.integer(-9, 9))
    assert_matches(backend, op.Trilu(x, draw.choice(diagonal, Input(diagonal)), upper=draw.flag()))
