"""Operators whose indices, or whose results' shapes, are data."""

import numpy as np
import pytest

import shadercache as sc
from tests.operators.building import Input, op, typed_model
from tests.operators.comparing import assert_matches
from tests.operators.drawing import drawn

TYPES = ("float32", "int64", "int32", "uint8")
REDUCTIONS = ("add", "mul", "max", "min", "none")


def draw_elements(draw):
    """A shape, an axis, and the shape of indices along it."""
    shape = draw.shape(1)
    axis = draw.axis(len(shape))
    places = [draw.choice(size, draw.integer(1, size)) for size in shape]
    places[axis] = draw.integer(1, 9)
    return shape, axis, places


def draw_tuples(draw, count, shape):
    tuples = np.stack([draw.array(count, "int64", -size, size - 1) for size in shape], axis=-1)
    return draw.choice(draw.computed(tuples), tuples)


@drawn
def test_gather_elements_takes_indices_smaller_than_the_data(backend, draw):
    shape, axis, places = draw_elements(draw)
    indices = draw.operand(places, draw.choice("int64", "int32"), -shape[axis], shape[axis] - 1)
    x = draw.tensor(shape, draw.choice(*TYPES), 0, 100)
    assert_matches(backend, op.GatherElements(x, indices, axis=axis))


@drawn
def test_gather_nd_takes_slices_within_each_batch(backend, draw):
    batch, indexed, rest = (
        draw.integers(draw.integer(0, 2), 1, 3),
        draw.shape(1, 2),
        draw.shape(0, 1),
    )
    x = draw.tensor([*batch, *indexed, *rest], draw.choice(*TYPES), 0, 100)
    indices = draw_tuples(draw, [*batch, *draw.integers(draw.integer(0, 2), 1, 4)], indexed)
    assert_matches(backend, op.GatherND(x, indices, batch_dims=len(batch)))


@drawn
def test_scatter_elements_combines_repeated_indices_and_spares_its_input(backend, draw):
    (shape, axis, places), dtype = draw_elements(draw), draw.choice(*TYPES[:3])
    x, updates = draw.operand(shape, dtype), draw.tensor(places, dtype)
    indices = draw.operand(places, "int64", -shape[axis], shape[axis] - 1)
    y = op.ScatterElements(x, indices, updates, axis=axis, reduction=draw.choice(*REDUCTIONS))
    assert_matches(backend, y, op.Sub(y, x))


@drawn
def test_scatter_nd_combines_repeated_indices_and_spares_its_input(backend, draw):
    count, indexed, rest = (
        draw.integers(draw.integer(0, 2), 1, 3),
        draw.shape(1, 2),
        draw.shape(0, 1),
    )
    dtype = draw.choice(*TYPES[:3])
    x, updates = draw.operand([*indexed, *rest], dtype), draw.tensor([*count, *rest], dtype)
    indices = draw_tuples(draw, count, indexed)
    y = op.ScatterND(x, indices, updates, reduction=draw.choice(*REDUCTIONS))
    assert_matches(backend, y, op.Sub(y, x))


@drawn
def test_one_hot_leaves_an_index_out_of_range_cold(backend, draw):
    shape, depth = draw.shape(1, 3), draw.integer(1, 9)
    indices = draw.tensor(shape, "int64", -12, 12)
    y = op.OneHot(indices, np.int64(depth), draw.operand([2]), axis=draw.axis(len(shape) + 1))
    assert_matches(backend, y)


@drawn
def test_the_shape_of_what_is_selected_follows_the_data(backend, draw):
    shape = draw.shape(1)
    x, axis = draw.tensor(shape), draw.axis(len(shape))
    places = op.NonZero(op.Greater(x, draw.choice(0.0, 5.0, -5.0)))
    kept = op.Compress(x, draw.tensor([shape[axis]], "bool"), axis=axis)
    assert_matches(backend, places, op.Relu(op.GatherND(x, op.Transpose(places))), kept)


@drawn
def test_reverse_sequence_turns_each_by_its_own_length(backend, draw):
    shape, time = draw.shape(2), draw.flag()
    lengths = draw.operand([shape[1 - time]], "int64", 1, shape[time])
    y = op.ReverseSequence(draw.tensor(shape), lengths, time_axis=time, batch_axis=1 - time)
    assert_matches(backend, y)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@drawn
def test_grid_sample_matches_inside_and_far_outside_the_image(backend, padding, draw):
    images, rank = draw.integer(1, 2), draw.choice(2, 3)
    mode = draw.choice("linear", "nearest", "cubic" if rank == 2 else "linear")
    x = draw.tensor([images, draw.integer(1, 6), *draw.integers(rank, 2, 7)])
    reach = draw.choice(1.2, 5)
    grid = draw.operand([images, *draw.integers(rank, 1, 5), rank], low=-reach, high=reach)
    y = op.GridSample(x, grid, mode=mode, padding_mode=padding, align_corners=draw.flag())
    assert_matches(backend, y)


TABLE = np.ones((3, 2), np.float32)


@pytest.mark.parametrize("index", [3, -4, 2**31 - 1, -(2**31)])
@pytest.mark.parametrize(
    "reader",
    [
        lambda at: op.Gather(TABLE, at),
        lambda at: op.GatherElements(TABLE, at),
        lambda at: op.GatherND(TABLE, at),
        lambda at: op.ScatterElements(TABLE, at, [[5.0]]),
        lambda at: op.ScatterND(TABLE, at, [[5.0, 6.0]]),
    ],
)
def test_an_index_out_of_range_is_an_error(backend, reader, index):
    indices = np.int64([[index]])
    model = sc.load(typed_model(reader(Input(indices))), backend=backend, workers=0)
    with pytest.raises(sc.InputError, match=r"ind(ex|ices)"):
        model.run(indices)
