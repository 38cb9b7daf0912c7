"""Every way in which a hardware GPU shares out a product, and the choice among them."""

import re

import numpy as np
import pytest

from shadercache.device import Limits, Target
from shadercache.planner.launches import tiling
from shadercache.planner.launches.tiling import HARDWARE_TILES, Size, forced_tiling, tiling_for
from shadercache.programs import catalogue
from tests.kernels.test_not_finite import spoiled
from tests.operators.building import Input, op
from tests.operators.comparing import assert_matches, onnx_reference
from tests.operators.drawing import drawn

pytestmark = pytest.mark.parametrize("device_class", ["hardware"], indirect=True)

SIZES = (33, 1, 3, 4, 5, 8, 9, 16, 17, 32, 63, 65)
GPU = Target("hardware", Limits(2**27, 65535))


@drawn
def test_a_product_is_right_in_every_tile_and_any_number_of_parts(backend, draw):
    rows, depth, columns = draw.choice(*SIZES), draw.choice(261, *SIZES, 700), draw.choice(*SIZES)
    batch = draw.choice([], [3], [2, 2])
    a = draw.tensor([*batch, rows, depth])
    b = draw.operand([*draw.broadcastable(batch), depth, columns])
    y = op.MatMul(a, b)
    y = draw.choice(op.Add(y, draw.array([columns])), op.Mul(y, 0.5), y)
    y = draw.choice(op.Relu(op.Add(y, draw.tensor([draw.choice(rows, 1), columns]))), y)
    with forced_tiling(draw.choice(*HARDWARE_TILES), parts=draw.choice(4, 1, 8)):
        assert_matches(backend, y)


@drawn
def test_a_window_is_right_in_every_tile_and_any_number_of_parts(backend, draw):
    rank, group = draw.choice(2, 1, 3), draw.integer(1, 2)
    taps, channels, filters = draw.integers(rank, 1, 3), draw.choice(5, 3, 70), draw.choice(*SIZES)
    x = draw.tensor([draw.integer(1, 2), group * channels, *draw.integers(rank, 3, 5)])
    window = {"strides": draw.integers(rank, 1, 2), "group": group}
    bias = draw.array([group * filters])
    if draw.flag():
        weights = draw.operand([group * channels, filters, *taps])
        y = op.ConvTranspose(x, weights, bias, **window)
    else:
        weights = draw.operand([group * filters, channels, *taps])
        y = op.Conv(x, weights, bias, pads=draw.integers(2 * rank, 0, 2), **window)
    with forced_tiling(draw.choice("64", "32", "16"), parts=draw.choice(4, 1)):
        assert_matches(backend, op.Relu(y))


@pytest.mark.parametrize("parts", [1, 8])
@pytest.mark.parametrize("tile", HARDWARE_TILES)
def test_every_tile_keeps_nan_in_its_place_and_takes_empty_operands(backend, tile, parts):
    not_finite = op.MatMul(Input(spoiled(6, 137)), Input(spoiled(9, 137).T))
    empty = [
        op.MatMul(Input(np.ones((rows, depth), "f")), Input(np.ones((depth, columns), "f")))
        for rows, depth, columns in [(0, 5, 3), (3, 0, 5), (5, 3, 0)]
    ]
    with forced_tiling(tile, parts):
        assert_matches(backend, not_finite, *empty, reference=onnx_reference)


def test_a_product_with_many_columns_gives_each_thread_a_whole_sum(backend, monkeypatch):
    monkeypatch.setattr(tiling, "ENOUGH_THREADS", 64)
    random = np.random.default_rng(0)
    x, weights = (random.uniform(-1, 1, shape).astype("f") for shape in [(7, 90), (90, 1100)])
    assert_matches(backend, op.MatMul(Input(x), weights))


@pytest.mark.parametrize(
    ("rows", "depth", "columns", "tile", "parts"),
    [
        (4096, 4096, 4096, "64", 1),
        (197, 768, 3072, "64", 1),
        (197, 3072, 768, "64", 8),
        (197, 768, 768, "32", 1),
        (128, 384, 384, "32", 1),
        (49, 512, 256, "16", 1),
        (12, 1024, 32_000, "16", 1),
        (1, 4096, 4096, "few rows", 1),
        (1, 32_768, 10, "few rows", 256),
    ],
)
def test_a_product_takes_the_largest_tile_that_fills_a_gpu(rows, depth, columns, tile, parts):
    size = Size(1, rows, columns, depth // 4)
    assert tiling_for(GPU, size, has_window=False) == (HARDWARE_TILES[tile], parts)


def test_the_software_class_compiles_no_tile_that_it_cannot_use():
    software = {shader.name for shader in catalogue(Target("software", GPU.limits))}
    for_floats = {re.sub(r"_(b?float16|u?int\d)$", "", name) for name in software}
    assert {name for name in for_floats if "matrix" in name} == {"matrix", "matrix_few_rows"}
