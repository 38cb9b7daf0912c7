"""Resize, in every mode."""

import numpy as np
import pytest
from hypothesis import assume

from tests.operators.building import Input, op
from tests.operators.comparing import assert_matches, onnx_reference
from tests.operators.drawing import drawn

TRANSFORMATIONS = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
SCALES = (2.0, 1.0, 0.5, 3.0, 1.5, 0.75, 0.6, 2.3)


def draw_picture(draw):
    return [draw.integer(1, 2), draw.integer(1, 9), *draw.integers(2, 2, 17)]


def draw_target(draw, shape):
    """The operands `roi`, `scales` and `sizes`."""
    if draw.flag():
        return None, None, [*shape[:2], *draw.integers(2, 1, 24)]
    scales = [1.0, 1.0, draw.choice(*SCALES), draw.choice(*SCALES)]
    return None, draw.choice(scales, Input(np.float32(scales)))


@drawn
def test_nearest_resize_picks_the_elements_that_onnx_runtime_picks(backend, draw):
    shape = draw_picture(draw)
    y = op.Resize(
        draw.tensor(shape, draw.choice("float32", "uint8"), 0, 200),
        *draw_target(draw, shape),
        coordinate_transformation_mode=draw.choice(*TRANSFORMATIONS),
        nearest_mode=draw.choice("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
    )
    assert_matches(backend, y)


@drawn
def test_linear_and_cubic_resize_match_onnx_runtime(backend, draw):
    shape = draw_picture(draw)
    cubic = {
        "mode": "cubic",
        "cubic_coeff_a": draw.choice(-0.75, -0.5),
        "exclude_outside": draw.flag(),
    }
    y = op.Resize(
        draw.tensor(shape),
        *draw_target(draw, shape),
        coordinate_transformation_mode=draw.choice(*TRANSFORMATIONS, "half_pixel_symmetric"),
        **draw.choice({"mode": "linear"}, cubic),
    )
    assert_matches(backend, y)


@drawn
def test_antialiased_resize_of_chosen_axes_matches_the_reference(backend, draw):
    shape = draw.integers(draw.integer(1, 3), 2, 7)
    axes = [axis % len(shape) for axis in draw.axes(len(shape))]
    y = op.Resize(
        draw.tensor(shape),
        None,
        None,
        draw.integers(len(axes), 2, 7),
        axes=axes,
        antialias=1,
        exclude_outside=draw.flag(),
        mode=draw.choice("linear", "cubic"),
    )
    assert_matches(backend, y, reference=onnx_reference)


@drawn
def test_resize_keeps_the_aspect_ratio_when_asked(backend, draw):
    shape, sizes = draw_picture(draw), draw.integers(2, 9, 24)
    y = op.Resize(
        draw.tensor(shape),
        None,
        None,
        sizes,
        axes=[2, 3],
        keep_aspect_ratio_policy=draw.choice("not_larger", "not_smaller"),
        mode=draw.choice("nearest", "linear"),
    )
    assert_matches(backend, y)


@drawn
def test_crop_and_resize_fills_what_lies_outside(backend, draw):
    shape, sizes = draw_picture(draw), draw.integers(2, 1, 12)
    # ONNX Runtime ignores the region along an axis that keeps its size.
    assume(sizes[0] != shape[2] and sizes[1] != shape[3])
    top, left, bottom, right = (draw.integer(-4, 12) / 8 for _ in range(4))
    y = op.Resize(
        draw.tensor(shape),
        [0.0, 0.0, top, left, 1.0, 1.0, bottom, right],
        None,
        [*shape[:2], *sizes],
        coordinate_transformation_mode="tf_crop_and_resize",
        extrapolation_value=7.0,
        mode=draw.choice("linear", "nearest"),
    )
    assert_matches(backend, y)


@drawn
def test_resize_of_opset_10_matches_onnx_runtime(backend, draw):
    scales = [1.0, 1.0, draw.choice(*SCALES), draw.choice(*SCALES)]
    y = op.Resize(draw.tensor(draw_picture(draw)), scales, mode=draw.choice("nearest", "linear"))
    assert_matches(backend, y, opset=10)


@pytest.mark.parametrize(
    ("before", "after", "rounding"), [(14, 83, "round_prefer_floor"), (28, 2, "round_prefer_ceil")]
)
def test_a_place_exactly_between_two_inputs_is_a_tie(before, after, rounding, backend):
    x = Input(np.arange(before, dtype=np.float32))
    assert_matches(backend, op.Resize(x, None, None, [after], nearest_mode=rounding))


def test_bytes_are_interpolated_and_rounded(backend):
    x = Input(np.array([0, 255, 3, 100], np.uint8))
    expected = [np.array([0, 64, 191, 192, 66, 27, 76, 100], np.uint8)]
    assert_matches(backend, op.Resize(x, None, None, [8], mode="linear"), reference=expected)
