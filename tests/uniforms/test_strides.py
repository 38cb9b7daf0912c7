"""Strides, against NumPy's. Each element of a view here is its own offset in memory."""

import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shadercache.uniforms.strides import collapse, reshaped_strides, walk

shapes = st.lists(st.integers(1, 4), max_size=5).map(tuple)


@st.composite
def views(draw, shape):
    """Transposed, stepped, reversed or broadcast, along each axis."""
    steps = [draw(st.sampled_from([1, 1, 1, 2, -1, 0])) for _ in shape]
    order = draw(st.just(range(len(shape))) | st.permutations(range(len(shape))))
    sizes = [shape[axis] * abs(steps[axis]) or 1 for axis in order]
    whole = np.arange(math.prod(sizes)).reshape(sizes).transpose(np.argsort(order).tolist())
    return np.broadcast_to(whole[(*(slice(None, None, step or 1) for step in steps), ...)], shape)


@st.composite
def factorings(draw, size):
    sizes = []
    for _ in range(draw(st.integers(0, 4))):
        sizes.append(draw(st.sampled_from([n for n in range(1, size + 1) if size % n == 0])))
        size //= sizes[-1]
    return (*sizes, size)


def strides_of(view):
    return tuple(stride // view.itemsize for stride in view.strides)


def axes_of(operands):
    strides = zip(*map(strides_of, operands), strict=True)
    return list(zip(operands[0].shape, strides, strict=True))[::-1]


def offsets(origin, shape, strides):
    return origin + np.tensordot(strides, np.indices(shape), 1)


operand_lists = shapes.flatmap(lambda shape: st.lists(views(shape), min_size=1, max_size=4))


@given(operand_lists)
def test_collapsed_axes_visit_the_same_elements_in_the_same_order(operands):
    axes = collapse(axes_of(operands))[::-1]
    for position, view in enumerate(operands):
        shape, strides = [n for n, _ in axes], [along[position] for _, along in axes]
        np.testing.assert_array_equal(offsets(view.flat[0], shape, strides).ravel(), view.ravel())


@given(shapes)
def test_dense_operands_collapse_to_one_axis(shape):
    dense = np.zeros((*shape, 2))
    assert collapse(axes_of([dense, dense])) == [(dense.size, (1, 1))]


@given(shapes.flatmap(views), st.data())
def test_a_reshape_is_a_view_exactly_when_numpy_makes_it_one(view, data):
    target = data.draw(factorings(view.size))
    strides, expected = reshaped_strides(view.shape, strides_of(view), target), view.reshape(target)
    assert (strides is not None) == np.shares_memory(view, expected)
    if strides is not None:
        np.testing.assert_array_equal(offsets(view.flat[0], target, strides), expected)


@given(operand_lists, st.integers(1, 5))
def test_the_threads_of_a_walk_visit_each_element_once(operands, run):
    count = len(operands)
    origin = [view.flat[0] for view in operands]
    threads, plan = walk(collapse(axes_of(operands)), origin, run)
    step, strides = plan["step"] or [0] * count, np.reshape(plan["strides"], (-1, 4))[:, :count]
    visits = []
    for thread in range(threads):
        *place, part = np.unravel_index(thread, (*plan["extents"], threads), order="F")
        visits += [
            tuple(origin + np.dot(place, strides) + np.multiply(taken, step))
            for taken in range(part * run, min((part + 1) * run, plan["length"]))
        ]
    assert sorted(visits) == sorted(zip(*(view.flat for view in operands), strict=True))
