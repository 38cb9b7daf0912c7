"""NaN and infinity reach the results that depend on them, and no others."""

import numpy as np
import pytest

from tests.operators.building import Input, op
from tests.operators.comparing import assert_matches, onnx_reference


def spoiled(*shape):
    """The first slice has a NaN, the next two an infinity each, and the fourth both."""
    x = np.random.default_rng(0).uniform(0.5, 2, shape).astype(np.float32)
    rows = x.reshape(len(x), -1)
    rows[0, 0], rows[1, -1], rows[2, 1], rows[3, [0, -1]] = (
        np.nan,
        np.inf,
        -np.inf,
        [np.inf, -np.inf],
    )
    return x


@pytest.mark.parametrize("rows", [6, 70])
def test_a_product_spoils_only_their_rows_and_columns(backend, rows):
    assert_matches(backend, op.MatMul(Input(spoiled(rows, 37)), Input(spoiled(9, 37).T)))


@pytest.mark.parametrize("group", [1, 5])
def test_a_convolution_spoils_only_the_windows_that_hold_them(backend, group):
    weights = np.ones((5, 5 // group, 3, 3), np.float32)
    assert_matches(backend, op.Conv(Input(spoiled(5, 5, 6, 7)), weights, group=group, pads=[1] * 4))


@pytest.mark.parametrize("axis", [0, 1])
def test_a_reduction_keeps_them(backend, axis):
    x = Input(spoiled(5, 301) if axis else spoiled(5, 301).T)
    results = [reduce(x, [axis]) for reduce in (op.ReduceSum, op.ReduceMax, op.ReduceMin)]
    # ONNX Runtime's maximum keeps or drops a NaN depending on where it stands.
    assert_matches(backend, *results, reference=onnx_reference)


@pytest.mark.parametrize("width", [7, 301, 40_000])
def test_a_normalisation_spoils_only_their_rows(backend, width):
    x = Input(spoiled(5, width))
    normalised = op.LayerNormalization(x, np.ones(width, np.float32))
    assert_matches(backend, op.Softmax(x), normalised, reference=onnx_reference)


@pytest.mark.parametrize("width", [7, 301, 40_000])
def test_softmax_ignores_a_mask_that_covers_whole_chunks(backend, width):
    x = np.full((2, width), -np.inf, np.float32)
    x[0, :2], x[1, -2:] = [1e30, 1e30], [-1000, -1001]
    assert_matches(backend, op.Softmax(Input(x)))
