"""Mesa 22 silently ends a thread's loops after 65,535 iterations, so long work must be split.

Sums are of small integers, which float32 adds exactly, so that one lost term shows.
"""

import numpy as np
import pytest

from shadercache.planner.launches.tiling import forced_tiling
from tests.operators.building import Input, op
from tests.operators.comparing import assert_matches

MILLION = 2**20 + 3


def signs(*shape):
    return np.random.default_rng(shape).choice(np.float32([-1, 1]), shape)


@pytest.mark.parametrize(("shape", "axis"), [((2, MILLION), 1), ((MILLION, 4), 0)])
def test_a_reduction_covers_a_million_elements(backend, shape, axis):
    x = signs(*shape)
    x[-1, -1] = 7
    assert_matches(backend, op.ReduceSum(Input(x), [axis]), op.ReduceMax(Input(x), [axis]))


def test_softmax_and_layer_norm_cover_a_row_of_a_million(backend):
    # A slope makes every chunk's summary differ. The references are float64, as ONNX Runtime's
    # own sums drift at this length.
    x = signs(2, MILLION) + np.linspace(0, 3, MILLION, dtype=np.float32)
    exact = x.astype(np.float64)
    logarithms = exact - np.log(np.exp(exact).sum(axis=1, keepdims=True))
    centred = exact - exact.mean(axis=1, keepdims=True)
    normalised = centred / np.sqrt(exact.var(axis=1, keepdims=True) + 1e-5)
    results = op.LogSoftmax(Input(x)), op.LayerNormalization(Input(x), np.ones(MILLION, "f"))
    assert_matches(backend, *results, reference=np.float32([logarithms, normalised]))


def test_a_dot_product_is_not_limited_by_the_padding_of_its_one_column(backend):
    length = 2 * MILLION + 100
    assert_matches(backend, op.MatMul(Input(signs(1, length)), Input(signs(length))))


@pytest.mark.parametrize("tile", ["64", "16"])
def test_a_tile_covers_more_terms_than_one_loop_may(backend, tile):
    # A product that earned a whole sum in one tile on a GPU would take a software driver minutes.
    with forced_tiling(tile):
        assert_matches(backend, op.Conv(Input(signs(1, 8, 40_020)), signs(3, 8, 40_001)))


def test_a_tall_window_of_one_quad_covers_every_tap(backend):
    assert_matches(backend, op.Conv(Input(signs(1, 1, 30_001, 9)), signs(1, 1, 30_000, 1)))


def test_a_window_covers_more_taps_than_one_loop_may(backend):
    x, taps = Input(signs(1, 2, 261, 265)), [260, 260]
    plain = op.Conv(x, signs(1, 2, *taps))
    depthwise = op.Conv(x, signs(2, 1, *taps), group=2)
    assert_matches(backend, plain, depthwise, op.LpPool(x, kernel_shape=taps, p=1))
