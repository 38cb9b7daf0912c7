"""What cuts across operators: shared values, old opsets, empty tensors and replayed plans."""

import numpy as np
import pytest

import shadercache as sc
from tests.operators.building import Input, op, typed_model
from tests.operators.comparing import assert_close, assert_matches, onnx_runtime
from tests.operators.drawing import drawn


@drawn
def test_values_with_many_readers_outlive_the_reuse_of_buffers(backend, draw):
    """Every value here is a cube, so any of them can feed any node."""
    side = draw.choice(3, 4, 5, 8)
    cube = [side] * 3
    values = [draw.tensor(cube), draw.operand(cube)]
    for _ in range(draw.integer(4, 16)):
        a, b, axis = draw.choice(*values[::-1]), draw.choice(*values), draw.axis(3)
        start = draw.integer(0, side)
        candidates = (
            op.Sub(a, b),
            op.Tanh(op.MatMul(a, b)),
            op.Transpose(a, perm=draw.order(3)),
            op.Slice(op.Concat(a, b, axis=axis), [start], [start + side], [axis]),
            op.Expand(op.ReduceMean(a, [axis]), cube),
            op.Max(a, op.Softmax(b, axis=axis)),
            op.Pad(a, [1, -1], None, [axis]),
            op.ScatterND(a, [[side - 1]], op.Gather(b, [0])),
            op.Sin(op.Conv(a, draw.array([side, side, 3]) / 4, pads=[1, 1])),
            op.Where(draw.array(draw.broadcastable(cube), "bool"), a, b),
            op.Reshape(op.Transpose(op.Flatten(a)), op.Shape(b)),
            op.TopK(a, [side], axis=axis, outputs=2)[0],
        )
        values.append(draw.choice(*candidates))
    assert_matches(backend, *dict.fromkeys([*values[-2:], draw.choice(*values[2:])]))


PICTURE = Input(np.random.default_rng(0).normal(size=(2, 4, 1, 6)).astype(np.float32))
OLD_FORMS = {
    "Clip": (7, op.Clip(PICTURE, min=-0.5)),
    "Dropout": (7, op.Dropout(PICTURE, ratio=0.3)),
    "Hardmax": (11, op.Hardmax(PICTURE, axis=1)),
    "Pad": (10, op.Pad(PICTURE, pads=[0, 0, 1, 2, 0, 1, 0, 3], value=1.5)),
    "Scatter": (9, op.Scatter(PICTURE, [[[[5, 0]]]], [[[[7.0, 8.0]]]], axis=3)),
    "Slice": (9, op.Slice(PICTURE, starts=[1, -4], ends=[99, -1], axes=[1, 3])),
    "Split": (11, op.Split(PICTURE, axis=3, split=[1, 5], outputs=2)[1]),
    "Split in equal parts": (13, op.Split(PICTURE, axis=1, outputs=2)[1]),
    "Squeeze": (11, op.Unsqueeze(op.Squeeze(PICTURE, axes=[2]), axes=[0, -1])),
    "TopK": (9, op.TopK(PICTURE, k=2, axis=1, outputs=2)[1]),
    "Upsample": (9, op.Upsample(PICTURE, [1.0, 1.0, 2.0, 2.5], mode="linear")),
    "Upsample by attribute": (7, op.Upsample(PICTURE, scales=[1.0, 1.0, 3.0, 2.0])),
}


@pytest.mark.parametrize("name", OLD_FORMS)
def test_an_old_opset_takes_as_attributes_what_later_became_inputs(backend, name):
    opset, y = OLD_FORMS[name]
    assert_matches(backend, y, opset=opset)


@drawn
def test_an_empty_tensor_passes_through_as_in_numpy(backend, draw):
    shape = list(draw.shape(1))
    shape[draw.axis(len(shape))] = 0
    array, axis = np.zeros(shape, np.float32), draw.axis(len(shape))
    x, weights = Input(array), draw.array([shape[-1], 3])
    cases = {
        op.Tanh(op.Add(x, 1.0)): array,
        op.Softmax(x, axis=axis): array,
        op.CumSum(x, np.int64(axis)): array,
        op.Concat(x, x, axis=axis): np.concatenate([array, array], axis),
        op.Pad(x, [1, 1] * len(shape), 7.0): np.pad(array, 1, constant_values=7),
        op.Add(op.MatMul(x, draw.choice(weights, Input(weights))), 1.0): array @ weights + 1,
        op.ReduceSum(x, [axis]): array.sum(axis, keepdims=True),
        op.ReduceProd(x, [axis]): array.prod(axis, keepdims=True),
        op.ReduceMax(x, [axis]): array.max(axis, keepdims=True, initial=-np.inf),
        op.Gather(x, [], axis=axis): array.take(np.int64([]), axis),
    }
    assert_matches(backend, *cases, reference=cases.values())


@drawn
def test_an_empty_batch_passes_through_a_convolutional_network(backend, draw):
    channels, side = draw.size(), draw.integer(3, 9)
    x = Input(np.zeros((0, channels, side, side), np.float32))
    x = op.Conv(x, draw.array([channels, 1, 3, 3]), group=channels, pads=[1] * 4)
    x = op.MaxPool(op.Relu(op.Conv(x, draw.array([8, channels, 3, 3]))), kernel_shape=[1, 1])
    y = op.Gemm(op.Flatten(op.GlobalAveragePool(x)), draw.array([8, 5]), draw.array([5]))
    assert_matches(backend, y, reference=[np.zeros((0, 5), np.float32)])


@drawn
def test_float16_goes_in_and_comes_out(backend, draw):
    shape, dtype = draw.shape(1, 3), "float16"
    x = op.MatMul(draw.tensor(shape, dtype), draw.operand([shape[-1], 5], dtype))
    y = op.Relu(op.Add(x, draw.operand([5], dtype)))
    assert_matches(backend, y, op.ReduceSum(op.Concat(y, y, axis=0), [-1]))


# Each takes data and a pair of small numbers that decide a shape or a place.
STEERED = {
    "Slice": lambda x, pair: op.Slice(x, pair, [6, 6]),
    "Pad": lambda x, pair: op.Pad(x, pair, None, [1]),
    "Tile": op.Tile,
    "Reshape": lambda x, pair: op.Reshape(x, op.Concat(pair, [-1], axis=0)),
    "TopK": lambda x, pair: op.TopK(x, op.ReduceMax(pair), outputs=2)[0],
    "Range": lambda x, pair: op.Gather(
        x, op.Range(np.int64(0), op.ReduceSum(pair, keepdims=0), np.int64(1))
    ),
    "Slice by data": lambda x, pair: op.Slice(
        x, op.ArgMax(op.Gather(x, pair), axis=1, keepdims=0), [6, 6]
    ),
}


@pytest.mark.parametrize("name", STEERED)
def test_new_values_at_the_same_shapes_do_not_replay_an_old_plan(backend, name):
    random = np.random.default_rng(0)
    y = op.Neg(STEERED[name](Input(np.ones((6, 6), np.float32), "x"), Input([1, 1], "pair")))
    model = typed_model(y)
    with sc.load(model, backend=backend, workers=0) as loaded:
        for pair in ([1, 2], [3, 2], [1, 2], [2, 3], [2, 3]):
            feeds = {"x": random.random((6, 6), np.float32), "pair": np.int64(pair)}
            assert_close(loaded.run(feeds)["y0"], onnx_runtime(model, feeds)[0])
