"""DeformConv and RoiAlign."""

import numpy as np
import pytest

import shadercache as sc
from tests.operators.building import Input, build, op
from tests.operators.comparing import assert_matches
from tests.operators.drawing import drawn


@drawn
def test_a_deformable_convolution_matches(backend, draw):
    images, group, offset_group = draw.integers(3, 1, 2)
    depth, features = offset_group * draw.integer(1, 3), group * draw.integer(1, 5)
    size, kernel, pads = draw.integers(2, 5, 9), draw.integers(2, 1, 3), draw.integers(4, 0, 2)
    strides, dilations = draw.integers(2, 1, 2), draw.integers(2, 1, 2)
    places = [
        (size[a] + pads[a] + pads[a + 2] - dilations[a] * (kernel[a] - 1) - 1) // strides[a] + 1
        for a in range(2)
    ]
    taps = offset_group * kernel[0] * kernel[1]
    y = op.DeformConv(
        draw.tensor([images, group * depth, *size]),
        draw.operand([features, depth, *kernel]),
        draw.operand([images, 2 * taps, *places], low=-3, high=3),
        draw.choice(None, draw.operand([features])),
        draw.choice(None, draw.operand([images, taps, *places])),
        dilations=dilations,
        group=group,
        offset_group=offset_group,
        pads=pads,
        strides=strides,
    )
    assert_matches(backend, y)


@drawn
def test_regions_match_within_the_image_and_over_its_edges(backend, draw):
    images, regions = draw.integer(1, 3), draw.choice(7, 1, 0)
    starts = draw.array([regions, 2], low=-4, high=10)
    corners = np.hstack([starts, starts + draw.array([regions, 2], low=0, high=9)])
    opset, origin = draw.choice((21, None), (21, "output_half_pixel"), (13, None))
    y = op.RoiAlign(
        draw.tensor([images, draw.size(), *draw.integers(2, 1, 12)]),
        draw.computed(corners),
        draw.operand([regions], "int64", 0, images - 1),
        coordinate_transformation_mode=origin,
        output_height=draw.integer(1, 4),
        output_width=draw.integer(1, 4),
        sampling_ratio=draw.integer(0, 3),
        spatial_scale=draw.choice(1.0, 0.5),
    )
    assert_matches(backend, y, opset=opset)


def test_layers_that_differ_only_in_their_regions_each_use_their_own(backend):
    random = np.random.default_rng(0)
    x, images = Input(random.random((1, 3, 20, 30), np.float32)), np.zeros(200, np.int64)
    corners = np.sort(20 * random.random((3, 200, 2, 2), np.float32), axis=2)
    regions = map(Input, corners.reshape(3, 200, 4))
    layers = [op.RoiAlign(x, each, images, output_height=7, output_width=7) for each in regions]
    assert_matches(backend, *layers)


@pytest.mark.parametrize(
    ("corner", "image", "cause"),
    [(1e9, 0, "launches or more"), (np.nan, 0, "not finite"), (2, 1, "the batch lacks")],
)
def test_a_senseless_region_is_refused(corner, image, cause, backend):
    corners = Input(np.array([[0, 0, corner, corner]], np.float32))
    model, feeds = build(op.RoiAlign(Input(np.ones((1, 1, 4, 4), np.float32)), corners, [image]))
    with (
        sc.load(model, backend=backend, workers=0) as loaded,
        pytest.raises(sc.InputError, match=cause),
    ):
        loaded.run(feeds)
