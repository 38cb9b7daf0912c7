"""Attention that is spelled out in plain operators gives the same answer, fused or not."""

import numpy as np
import pytest

import shadercache as sc
from shadercache.planner import preparing
from shadercache.planner.operators import attention_products
from tests.kernels.attention_models import Plain, drawn_briefly
from tests.operators.building import Input, build, op, typed_model
from tests.operators.comparing import assert_matches, onnx_reference

LOWEST = np.finfo(np.float32).min


@pytest.fixture(params=["fused", "unfused"])
def fusion(request, monkeypatch, tmp_path):
    if request.param == "unfused":
        monkeypatch.setenv("SHADERCACHE_DIR", str(tmp_path))  # The usual one holds fused graphs.
        monkeypatch.setattr(preparing, "fuse_attention", lambda graph, _: graph)


def launched(result, backend="wgpu", **options):
    with sc.load(typed_model(result, **options), backend=backend, workers=0) as model:
        return [kernel.program for kernel in model.profile(build(result)[1]).kernels]


def guarded(weights):
    return op.Where(op.IsNaN(weights), 0.0, weights)


def masked(draw, scores, shape):
    """Some rows may be masked fully, by either kind of mask."""
    for kind in draw.choice("", "add", "where", "add where", "where add", "add add").split():
        hidden, mask_shape = draw.choice(LOWEST, -np.inf), draw.broadcastable(shape)
        if kind == "add":
            mask = draw.computed(draw.among([0, 0.5, hidden], mask_shape))
            scores = op.Add(*[scores, mask][:: draw.choice(1, -1)])
        else:
            sides = [scores, np.float32(hidden)][:: draw.choice(1, -1)]
            scores = op.Where(draw.tensor(mask_shape, bool), *sides)
    return scores


def repeated(x, shape, copies):
    """As `repeat_kv` does it."""
    batch, heads, *matrix = shape
    spread = op.Expand(op.Unsqueeze(x, [2]), [batch, heads, copies, *matrix])
    return op.Reshape(spread, [batch, heads * copies, *matrix], allowzero=1)


def transposed_by_shapes(keys):
    """As PyTorch's dynamo exporter does it."""
    shape = op.Shape(keys)
    batch, length, depth = (op.Slice(shape, [a], [b]) for a, b in ((0, 2), (2, 3), (3, 4)))
    flat = op.Reshape(keys, op.Concat([-1], length, depth, axis=0))
    return op.Reshape(op.Transpose(flat, perm=[0, 2, 1]), op.Concat(batch, depth, length, axis=0))


def root_of_depth(x):
    return op.Sqrt(op.Cast(op.Gather(op.Shape(x), -1), to=1))


@pytest.mark.usefixtures("fusion")
@drawn_briefly
def test_what_exporters_write_matches(backend, draw):
    batch, heads, copies = draw.integers(3, 1, 2)
    queries, keys, depth, columns = (draw.size() for _ in range(4))
    q = draw.tensor((batch, heads * copies, queries, depth))
    k, v = (
        repeated(draw.tensor(shape), shape, copies)
        for shape in ((batch, heads, keys, depth), (batch, heads, keys, columns))
    )
    k = transposed_by_shapes(k) if draw.flag() else op.Transpose(k, perm=[0, 1, 3, 2])
    match draw.choice("after", "both sides", "measured", "measured on both sides", "capped"):
        case "after":
            scores = op.Div(op.MatMul(q, k), 3.0)
        case "both sides":
            scores = op.MatMul(op.Mul(q, [0.6]), op.Mul(0.6, k))
        case "measured":
            scores = op.Div(op.MatMul(q, k), root_of_depth(q))
        case "measured on both sides":
            factor = op.Div(draw.choice(1.0, np.full(1, 0.7, "f"), 0.0), root_of_depth(q))
            scores = op.MatMul(op.Mul(q, factor), op.Mul(k, factor))
        case _:
            scores = op.Mul(op.Tanh(op.Div(op.Mul(op.MatMul(q, k), 0.5), 3.0)), 3.0)
    scores = masked(draw, scores, (batch, heads * copies, queries, keys))
    weights = op.Softmax(scores, axis=draw.choice(-1, 3))
    y = op.MatMul(guarded(weights) if draw.flag() else weights, v)
    assert_matches(backend, op.Transpose(y, perm=draw.order(4)), reference=onnx_reference)


@pytest.mark.usefixtures("fusion")
@pytest.mark.parametrize("guard", [guarded, lambda weights: weights], ids=["guarded", "bare"])
def test_nan_and_infinity_spread_as_they_do_in_the_reference(backend, guard):
    q, k, v, mask = (Plain().array((12, 70, n)) for n in (6, 6, 5, 70))
    for index, number in enumerate((np.nan, np.inf, -np.inf)):
        q[index, 1, 2] = k[3 + index, 69, 5] = v[6 + index, 69, 4] = mask[9 + index, 2, 3] = number
    mask[:, 4], mask[:, 5, :66], mask[:, 6], mask[:, 7, 66:] = -np.inf, -np.inf, LOWEST, -np.inf
    scores = op.Add(op.MatMul(Input(q), Input(k.transpose(0, 2, 1))), Input(mask))
    y = op.MatMul(guard(op.Softmax(scores)), Input(v))
    assert_matches(backend, y, reference=onnx_reference)


def test_empty_broadcast_deep_and_one_dimensional_operands_match(backend):
    cases = [
        [(2, 0, 4), (2, 4, 5), (), (2, 5, 3)],
        [(2, 3, 0), (2, 0, 5), (5,), (2, 5, 3)],
        [(2, 3, 4), (2, 4, 5), (), (2, 5, 0)],
        [(1, 4), (4, 1), (2, 3, 5), (6, 1, 5, 2)],
        [(2, 1, 3, 4), (3, 4, 5), (3, 1), (5, 2)],
        [(2, 3, 300), (2, 300, 5), (3, 5), (2, 5, 600)],
        [(1, 4), (4, 700), (700,), (700, 70)],
        [(4,), (2, 3, 4, 5), (3, 5), (2, 5, 6)],
        [(4,), (4, 5), (), (2, 5, 6)],
        [(2, 5, 4), (4,), (5,), (5, 6)],
        [(2, 3, 4), (4, 5), (), (5,)],
        [(4,), (4,), (5,), (5,)],
    ]
    draw, results = Plain(), []
    for shapes in cases:
        q, k, mask, v = (Input(draw.array(shape, low=-0.7, high=0.7)) for shape in shapes)
        results.append(op.MatMul(op.Softmax(op.Add(op.MatMul(q, k), mask)), v))
    assert_matches(backend, *results, reference=onnx_reference)


def test_no_keys_give_zeros(backend):
    q, k, v = (Input(np.ones(shape, np.float32)) for shape in ((3, 4), (4, 0), (0, 2)))
    assert_matches(backend, op.MatMul(op.Softmax(op.MatMul(q, k)), v))


def test_splitting_repeating_and_merging_heads_take_no_launches(backend, device_class):
    def heads(count):
        x = op.Reshape(Input(np.ones((2, 9, count * 8), np.float32)), [2, 9, count, 8])
        return op.Transpose(x, perm=[0, 2, 1, 3])

    k, v = (repeated(heads(2), (2, 2, 9, 8), 3) for _ in "kv")
    scores = op.MatMul(op.Mul(heads(6), 0.5), op.Mul(transposed_by_shapes(k), 0.5))
    weights = guarded(op.Softmax(op.Add(scores, Input(np.zeros((2, 1, 9, 9), np.float32)))))
    y = op.Reshape(op.Transpose(op.MatMul(weights, v), perm=[0, 2, 1, 3]), [2, 9, 48])
    programs = launched(y, backend)
    assert programs == ["attention"] if device_class == "hardware" else "attention" not in programs


def test_a_bias_for_positions_before_the_mask_is_fused_too(backend, device_class):
    draw = Plain()
    q, k, v, positions = (Input(draw.array(shape)) for shape in (*[(2, 3, 8, 8)] * 3, (3, 8, 8)))
    mask = np.zeros((2, 1, 1, 8), np.float32)
    mask[0, ..., 5:] = mask[1] = LOWEST
    y = op.MatMul(op.Softmax(op.Add(op.Add(op.MatMul(q, k), positions), Input(mask))), v)
    assert ("attention" in launched(y, backend)) == (device_class == "hardware")
    assert_matches(backend, y)


@pytest.mark.parametrize(
    ("opset", "axis", "fused"), [(11, 2, True), (11, 1, False), (13, 1, False)]
)
def test_only_a_softmax_along_the_last_axis_is_fused(opset, axis, fused, device_class):
    q, k, v = (Plain().tensor((2, 4, 4)) for _ in range(3))
    y = op.MatMul(op.Softmax(op.MatMul(q, k), axis=axis), v)
    assert ("attention" in launched(y, opset=opset)) == (fused and device_class == "hardware")
    assert_matches("wgpu", y, opset=opset)


@pytest.mark.parametrize("shape", [(5, 30, 4), (2, 90, 4)])
def test_scores_that_come_in_pieces_match(shape, monkeypatch):
    monkeypatch.setattr(attention_products, "_MOST_SCORES", 2500)
    q, k, v = (Plain().tensor(shape) for _ in range(3))
    scores = op.MatMul(q, op.Transpose(k, perm=[0, 2, 1]))
    mask = Plain().tensor((shape[1], shape[1]))
    assert_matches("wgpu", op.MatMul(op.Softmax(op.Add(scores, mask)), v))
