"""Unique."""

import numpy as np
import pytest

import shadercache as sc
from tests.operators.building import Input, build, op
from tests.operators.comparing import assert_matches


@pytest.mark.parametrize("in_order", [0, 1])
@pytest.mark.parametrize(
    ("shape", "dtype"), [((700,), "int64"), ((3, 2, 5), "float32"), ((1,), "int8"), ((0,), "int64")]
)
def test_values_places_and_counts_match(shape, dtype, in_order, backend):
    x = np.random.default_rng(0).integers(-20, 20, shape).astype(dtype)
    assert_matches(backend, *op.Unique(Input(x), sorted=in_order, outputs=4))


def test_bools_match_numpy(backend):
    x = np.array([True, True, False, True])
    expected = np.unique(x, return_index=True, return_inverse=True, return_counts=True)
    assert_matches(backend, *op.Unique(Input(x), outputs=4), reference=expected)


def test_an_axis_is_refused():
    with pytest.raises(sc.UnsupportedModelError, match="Unique with an axis"):
        sc.load(build(op.Unique(Input(np.ones((2, 2), np.float32)), axis=0))[0])
