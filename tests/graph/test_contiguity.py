"""Packing copies views of weights by a quicker way than numpy's own."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from shadercache.planner.contiguity import contiguous


@st.composite
def views(draw):
    dtype = draw(st.sampled_from(["?", "i2", "f4", "i8"]))
    x = draw(arrays.arrays(dtype, arrays.array_shapes(min_dims=0, max_dims=4, min_side=0)))
    x = np.asarray(x[draw(arrays.basic_indices(x.shape))])
    x = np.broadcast_to(x, (2, *x.shape)) if draw(st.booleans()) else x
    return x.transpose(draw(st.permutations(range(x.ndim))))


@given(st.lists(views(), max_size=4))
def test_any_views_keep_their_values(given_views):
    for view, copy in zip(given_views, contiguous(given_views), strict=True):
        assert copy.flags.c_contiguous
        assert (copy.dtype, copy.shape, copy.tobytes()) == (view.dtype, view.shape, view.tobytes())
