"""Small random networks give the same answer whether or not their nodes are merged."""

import math

import numpy as np
import pytest

import shadercache as sc
from shadercache.planner import preparing
from tests.operators.building import Input, build, call, op, typed_model
from tests.operators.comparing import assert_matches
from tests.operators.drawing import drawn


@pytest.fixture(params=["fused", "unfused"], autouse=True)
def fusion(request, monkeypatch, tmp_path):
    if request.param == "unfused":
        monkeypatch.setenv("SHADERCACHE_DIR", str(tmp_path))  # The usual one holds fused graphs.
        for name in ("fuse", "fuse_attention", "rewrite_patterns"):
            monkeypatch.setattr(preparing, name, lambda graph, *_: graph)
    return request.param


def test_a_product_absorbs_its_bias_and_activation_unless_fusion_is_off(fusion):
    weights = np.ones((2, 2), np.float32)
    model = typed_model(op.Relu(op.Add(op.MatMul(Input(weights), weights), weights[0])))
    names = {program.name for program in sc.load(model, workers=0).programs}
    assert any(name.startswith("arithmetic") for name in names) == (fusion == "unfused")


def test_an_infinite_factor_stays_out_of_the_weights(backend):
    weights = np.array([[1, 3], [-2, -1]], np.float32)
    product = op.MatMul(Input(np.ones((3, 2), np.float32)), weights)
    assert_matches(backend, op.Mul(product, np.float32(math.inf)))


def launches_of(result):
    with sc.load(typed_model(result), workers=0) as model:
        return len(model.profile(build(result)[1]).kernels)


def test_attention_s_scale_and_mask_take_no_launches_unless_fusion_is_off(fusion):
    x, mask = np.ones((2, 20, 16), np.float32), np.ones((2, 1, 20), np.float32)
    scores = op.MatMul(Input(x), Input(x.transpose(0, 2, 1)))
    plain, masked = launches_of(scores), launches_of(op.Add(op.Div(scores, 4.0), Input(mask)))
    assert masked - plain == (2 if fusion == "unfused" else 0)


@pytest.mark.parametrize("number", [3.0, -0.5, 0.0, 3e38])
def test_a_product_is_scaled_only_by_what_multiplies_or_divides_all_of_it(backend, number):
    x = np.arange(1, 10, dtype=np.float32).reshape(3, 3)

    def product():
        return op.MatMul(Input(x / 99), Input(x))

    divided = op.Mul(op.Div(product(), number), 1e35 if number > 9 else 2.0)
    biased = op.Div(op.Add(op.MatMul(Input(x), x), x[0]), number)
    assert_matches(backend, divided, biased, op.Div(number, op.Mul(product(), 9.0)))


def test_a_chain_of_residual_convolutions_changes_its_layout_once(fusion):
    def chain(blocks):
        x = Input(np.ones((1, 8, 5, 5), np.float32))
        for _ in range(blocks):
            x = op.Add(x, op.Relu(op.Conv(x, np.ones((8, 8, 1, 1), np.float32))))
        return x

    assert launches_of(chain(3)) - launches_of(chain(2)) == (3 if fusion == "unfused" else 2)


def either_way(draw, name, a, b):
    return call(name, b, a) if draw.flag() else call(name, a, b)


def activation(draw, x, shape):
    """As one node, or as exporters spell it out."""
    gauss = op.Add(op.Erf(op.Div(x, math.sqrt(2))), 1.0)
    relu6 = op.Clip(op.Add(x, 3.0), 0.0, 6.0)
    return draw.choice(
        op.Relu(x),
        op.Sigmoid(x),
        op.LeakyRelu(x, alpha=0.3),
        op.HardSigmoid(x, alpha=0.4),
        op.HardSwish(x),
        op.Gelu(x),
        op.Clip(x, -0.5, 1.0),
        op.Clip(x, None, 0.5),
        op.Mul(op.Mul(x, gauss), 0.5),
        op.Mul(op.Mul(x, 0.5), gauss),
        op.Div(op.Mul(x, relu6), 6.0),
        op.Mul(op.Sigmoid(x), x),
    )


def arithmetic(draw, x, shape):
    per_channel = (shape[1], *[1] * (len(shape) - 2))
    other = draw.operand(draw.choice(per_channel, shape[-1:], draw.broadcastable(shape), shape))
    return either_way(draw, draw.choice("Add", "Mul", "Sub"), x, other)


def batch_norm(draw, x, shape):
    return op.BatchNormalization(x, *(draw.array(shape[1:2], low=low) for low in (-2, -2, -2, 1)))


def layer_norm(draw, x, shape):
    centred = op.Sub(x, op.ReduceMean(x, [-1]))
    squares = draw.choice(op.Pow(centred, 2.0), op.Mul(centred, centred))
    spelt_out = op.Div(centred, op.Sqrt(op.Add(op.ReduceMean(squares, [-1]), 0.1)))
    return draw.choice(spelt_out, op.LayerNormalization(x, draw.array(shape[-1:]), epsilon=0.1))


def convolution(draw, x, shape):
    channels, taps, rank = shape[1], draw.choice(1, 3), len(shape) - 2
    group = draw.choice(*(n for n in (1, channels, 2) if channels % n == 0))
    weights = draw.array([channels, channels // group, *[taps] * rank])
    weights /= np.float32(math.sqrt(weights[0].size))
    bias = [draw.operand([channels])] if draw.flag() else []
    name = draw.choice("Conv", "Conv", "ConvTranspose")
    return call(name, x, weights, *bias, group=group, pads=[taps // 2] * 2 * rank)


def dense(draw, x, shape):
    weights = draw.array([shape[-1]] * 2) / np.float32(math.sqrt(shape[-1]))
    if len(shape) == 2 and draw.flag():
        bias = draw.operand(draw.broadcastable(shape))
        return op.Gemm(x, weights, bias, alpha=0.5, beta=2.0, transB=draw.flag())
    return op.MatMul(x, draw.choice(weights, draw.computed(weights)))


def draw_network(draw, shape, layers):
    """Blocks that keep the shape. An earlier value may be added back, or be an output too."""
    values = [draw.tensor(shape)]

    def residual(draw, x, shape):
        return either_way(draw, "Add", x, draw.choice(*values))

    for _ in range(draw.integer(1, 3)):
        values.append(draw.choice(*layers)(draw, values[-1], shape))
        for follower in (draw.choice(batch_norm, arithmetic), arithmetic, residual, activation):
            if draw.flag():
                values.append(follower(draw, values[-1], shape))
    return dict.fromkeys([values[-1], draw.choice(*reversed(values[1:]))])


@drawn
def test_convolutions_and_what_follows_them_match_onnx_runtime(backend, draw):
    shape = (draw.integer(1, 2), draw.size(), *draw.integers(draw.choice(2, 1), 1, 9))
    assert_matches(backend, *draw_network(draw, shape, [convolution]))


@drawn
def test_dense_layers_and_what_follows_them_match_onnx_runtime(backend, draw):
    shape = (*draw.shape(1, 2), draw.size())
    assert_matches(backend, *draw_network(draw, shape, [dense, layer_norm]))


@drawn
def test_an_addend_may_be_larger_than_the_product_that_it_follows(backend, draw):
    product, shape = draw.choice(
        (op.Conv(draw.tensor([1, 3, 1, 4]), draw.array([5, 3, 1, 1])), (2, 3, 5, 6, 4)),
        (op.MatMul(draw.tensor([1, 3]), draw.array([3, 1])), (2, 3, 5)),
        (op.MatMul(draw.tensor([3]), draw.array([3, 5])), (2, 3, 5)),
    )
    total = either_way(draw, "Add", product, draw.operand(draw.broadcastable(shape)))
    assert_matches(backend, activation(draw, total, shape))


@drawn
def test_attention_as_exporters_write_it_matches_onnx_runtime(backend, draw):
    batch, heads = draw.integers(2, 1, 3)
    queries, keys, width = draw.size(), draw.size(), draw.choice(4, 8, 5, 32)

    def split(length, order):
        projected = op.MatMul(draw.tensor([batch, length, 6]), draw.array([6, heads * width]) / 4)
        return op.Transpose(op.Reshape(projected, [0, 0, heads, width]), perm=order)

    scores = op.MatMul(split(queries, [0, 2, 1, 3]), split(keys, [0, 2, 3, 1]))
    scores = draw.choice(op.Div(scores, math.sqrt(width)), op.Mul(scores, 0.25), scores)
    if draw.flag():
        mask_shape = [*draw.broadcastable([batch, heads, queries]), keys]
        mask = draw.among([0, 0, np.finfo("float32").min], mask_shape)
        scores = op.Add(scores, draw.computed(mask))
    mixed = op.MatMul(op.Softmax(scores), split(keys, [0, 2, 1, 3]))
    assert_matches(backend, op.Reshape(op.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, -1]))
