"""Each fusion saves launches, and gives ONNX Runtime's answer whether it is on or off."""

import math
from functools import partial
from unittest import mock

import numpy as np
import pytest

import shadercache as sc
from shadercache.planner import preparing
from tests.operators.building import Input, build, onnx_type, op, typed_model
from tests.operators.comparing import assert_close, onnx_runtime
from tests.operators.drawing import drawn

PASSES = ("find_aliases", "rewrite_patterns", "fuse")
SPECIAL = (math.nan, math.inf, -math.inf, 0.0)

briefly_drawn = partial(drawn, examples=8)


def assert_same_on_and_off(backend, *results):
    model, feeds = build(*dict.fromkeys(results))
    expected = onnx_runtime(model, feeds)
    for output, array in zip(model.graph.output, expected, strict=True):
        output.type.tensor_type.elem_type = onnx_type(array.dtype)

    def check():
        with sc.load(model, backend=backend, workers=0) as loaded:
            for actual, wanted in zip(loaded.run(feeds).values(), expected, strict=True):
                assert_close(actual, wanted)

    check()
    model.doc_string = "Another digest, so that the prepared graph does not come from the cache."
    with mock.patch.multiple(preparing, **dict.fromkeys(PASSES, lambda graph, *_, **__: graph)):
        check()


def launches_of(*results):
    """Return each launch's program, and the operators of the nodes that it stands for."""
    with sc.load(typed_model(*results), workers=0) as model:
        return [(x.program, x.ops) for x in model.profile(build(*results)[1]).kernels]


def ones(*shape):
    return Input(np.ones(shape, np.float32))


def awkward(draw, shape):
    """A tensor in any layout, which may hold a NaN, an infinity or a zero."""
    array = draw.array(shape)
    if array.size and draw.flag():
        array.flat[draw.integer(0, array.size - 1)] = draw.choice(*SPECIAL)
    return draw.computed(array)


def some_of(draw, result, *intermediates):
    """The result, and perhaps an intermediate value, as an output or with another reader."""
    other = draw.choice(*intermediates)
    return draw.choice([result], [result, other], [result, op.Neg(other)])


def rows(draw):
    """The axes before a row, which may be empty."""
    return draw.choice(draw.shape(0, 2), draw.shape(1, 2), (2, 0))


@briefly_drawn
def test_constant_indices_pick_what_they_gather(backend, draw):
    shape = draw.shape(1, 3)
    axis = draw.axis(len(shape))
    extent = shape[axis]
    first = draw.integer(-extent, extent - 1)
    line = np.arange(first, draw.choice(extent, 0, -extent - 1), draw.choice(1, 2, -1))
    indices = draw.choice(np.int64(first), line, line[None], line[: len(line) & ~1].reshape(-1, 2))
    picked = op.Gather(awkward(draw, shape), indices, axis=axis)
    assert_same_on_and_off(backend, draw.choice(picked, op.Add(picked, 1.0)))


def test_a_constant_index_takes_no_launch_and_is_still_checked():
    assert [name for name, _ in launches_of(op.Relu(op.Gather(ones(3, 8), -2)))] == ["arithmetic"]
    with pytest.raises(sc.InputError, match=r"Gather node .* outside the range -3 to 2"):
        launches_of(op.Gather(ones(3, 8), [1, 2, 3]))


def rms_norm(x, scale, spelling, square=lambda x: op.Pow(x, 2.0)):
    mean = op.Add(op.ReduceMean(square(x), [-1]), 1e-3)
    root = op.Sqrt(mean)
    inverses = (op.Div(1.0, root), op.Reciprocal(root), op.Pow(mean, -0.5))
    unit = [*(op.Mul(x, inverse) for inverse in inverses), op.Div(x, root)][spelling]
    return op.Mul(scale, op.Cast(unit, to=1)), unit, mean


@briefly_drawn
def test_rms_norm_as_exporters_write_it(backend, draw):
    shape = (*rows(draw), draw.size())
    scale = draw.operand(draw.choice(shape[-1:], draw.broadcastable(shape), (2, *shape)))
    square = draw.choice(lambda x: op.Pow(x, 2.0), lambda x: op.Mul(x, x))
    values = rms_norm(awkward(draw, shape), scale, draw.integer(0, 3), square)
    assert_same_on_and_off(backend, *some_of(draw, *values))


@pytest.mark.parametrize("spelling", range(4))
def test_rms_norm_is_one_launch_that_names_its_nodes(spelling):
    ((program, ops),) = launches_of(rms_norm(ones(3, 8), np.ones(8, np.float32), spelling)[0])
    assert program == "layer_norm"
    assert {"Pow", "ReduceMean", "Add", "Mul"} <= set(ops)


def rotary(x, cosines, sines, low, high, axis=-1):
    turned = op.Concat(op.Neg(high), low, axis=axis)
    return op.Add(op.Mul(x, cosines), op.Mul(sines, turned)), turned, high


@briefly_drawn
def test_a_rotary_embedding_and_what_only_looks_like_one(backend, draw):
    half = draw.size()
    shape = (*rows(draw), 2 * half + draw.choice(0, 0, 0, 1))
    x, cut = awkward(draw, shape), draw.choice(half, half, 1)
    parts = draw.choice(
        [op.Slice(x, [0], [cut], [-1]), op.Slice(x, [cut], [999], [-1])],
        op.Split(x, [cut, shape[-1] - cut], axis=-1, outputs=2),
    )[:: draw.choice(1, 1, -1)]
    angles = [draw.choice(shape[-2:], draw.broadcastable(shape), (2, *shape)) for _ in range(2)]
    assert_same_on_and_off(backend, *some_of(draw, *rotary(x, *map(draw.operand, angles), *parts)))


def test_a_rotary_embedding_is_one_launch():
    x = ones(2, 3, 8)
    y, *_ = rotary(x, ones(3, 8), ones(3, 8), *op.Split(x, axis=2, num_outputs=2, outputs=2), 2)
    assert launches_of(y) == [("rotary", ("Mul", "Neg", "Concat", "Mul", "Add"))]
