"""Folding, pattern rewrites and fusion leave a model's answer as it is."""

import math
from unittest import mock

import numpy as np
import pytest
from onnx.numpy_helper import from_array

import shadercache as sc
from shadercache.planner import preparing
from tests.operators.building import Input, build, call, op
from tests.operators.comparing import assert_matches, onnx_runtime
from tests.operators.drawing import drawn

f16, f32 = np.float16, np.float32
EXTREMES = (0, 1, -3, 0.1, 41, 1e-9, -1e-20, 1e-30, 1e4, 12582912, -12582912, 1e20, -3e38, math.inf)


def run(backend, *results):
    model, feeds = build(*results)
    with sc.load(model, backend=backend, workers=0) as loaded:
        return list(loaded.run(feeds).values())


def run_without_passes(backend, *results):
    model, feeds = build(*results)
    model.doc_string = "Another digest, so that the prepared graph does not come from the cache."
    names = ("fold_constants", "rewrite_patterns", "fuse")
    with (
        mock.patch.multiple(preparing, **dict.fromkeys(names, lambda graph, *_, **__: graph)),
        sc.load(model, backend=backend, workers=0) as loaded,
    ):
        return list(loaded.run(feeds).values())


def product(name, x, weights, *bias):
    """The same sums, of shape (rows, channels) and perhaps two more axes, from each operator."""
    x, weights = f32(x), f32(weights)
    if name == "MatMul":
        y = op.MatMul(Input(x), weights)
        return op.Add(y, *bias) if bias else y
    if name == "Gemm":
        return op.Gemm(Input(x), weights.T.copy(), *bias, transB=1)
    weights = weights.T if name == "Conv" else weights
    return call(name, Input(x[..., None, None]), weights[..., None, None], *bias)


def per_channel(name, *values):
    return f32(values).reshape(-1, *[1, 1] * name.startswith("Conv"))


PRODUCTS = ["MatMul", "Gemm", "Conv", "ConvTranspose"]


@pytest.mark.parametrize("name", PRODUCTS)
@pytest.mark.parametrize(
    ("x", "weight", "factor"),
    [(0.1, 2, -3.4e38), (1e-10, 1e37, 100), (1e30, 1e-30, 1e-20), (1e36, 2**-120, 2**-10)],
)
def test_a_factor_neither_overflows_nor_underflows_the_weights(backend, name, x, weight, factor):
    factors = (f32(factor), per_channel(name, factor, 1))
    results = [op.Mul(product(name, [[0], [x]], [[weight, 1]]), each) for each in factors]
    for actual, expected in zip(
        run(backend, *results), onnx_runtime(*build(*results)), strict=True
    ):
        np.testing.assert_allclose(actual, expected, rtol=1e-6)


@pytest.mark.parametrize("name", PRODUCTS)
def test_whole_numbers_stay_whole(backend, name):
    counts = np.arange(64)[:, None]
    quotient = op.Floor(op.Div(product(name, 41 * counts, [[1]]), 41.0))
    tenths = op.Mul(product(name, 10 * counts, [[9]], f32([10])), per_channel(name, 0.7))
    # Adding and taking away 1.5 * 2^23 is a way to round.
    rounded = op.Add(product(name, counts / 3, [[1]], f32([12582912])), f32(-12582912))
    assert_matches(backend, quotient, op.Floor(tenths), op.Cast(tenths, to=6), rounded)


@pytest.mark.parametrize("name", PRODUCTS)
def test_an_exact_quotient_stays_exact_through_another_product(backend, name):
    quotient = op.Div(product(name, 41 * np.arange(64)[:, None], [[1]]), 41.0)
    assert_matches(backend, op.Floor(op.MatMul(quotient, f32([[1]]))))


def test_a_batch_norm_with_a_distant_mean_cancels_exactly(backend):
    y = product("Conv", 1e6 + np.arange(4)[:, None], [[1]])
    assert_matches(
        backend,
        op.BatchNormalization(y, [0.7], [0.1], [1e6], [1.0], epsilon=0.0),
        reference=[f32(0.7 * np.arange(4) + 0.1).reshape(4, 1, 1, 1)],
    )


def test_a_pattern_is_rewritten_only_with_its_exact_constants(backend):
    x = Input(f32([-1e6, 1]))
    assert_matches(backend, op.Mul(op.Mul(x, op.Add(op.Erf(op.Div(x, 2**0.5)), 1.0000008)), 0.5))


def test_float16_constants_are_folded_in_float32(backend):
    total = op.ReduceSum(np.ones((4000, 2), f16), [0], keepdims=0)
    large = op.Div(op.Mul(f16([6e4, 1]), f16(4)), f16(8))
    filled = op.ConstantOfShape(
        op.Shape(Input(np.ones((4000, 1), f16))), value=from_array(f16([1]))
    )
    on_host = op.Range(
        np.int64(0), op.Cast(op.ReduceSum(filled, [0], keepdims=0), to=7), np.int64(2000)
    )
    rounded = op.CastLike(f32([2049]), total)
    assert_matches(
        backend,
        *(op.Add(Input(f16([0, 0])), y) for y in (total, large, op.Sub(rounded, f16(2048)))),
        on_host,
        reference=[f16([4000, 4000]), f16([3e4, 0.5]), f16([0, 0]), np.int64([0, 2000])],
    )


def test_a_long_constant_sum_is_as_accurate_as_the_device_s(backend):
    tenths = np.full((200_000, 2), 0.1, f32)
    sums = op.ReduceSum(tenths, [0], keepdims=0), op.Einsum(tenths, equation="...j->j")
    assert_matches(backend, *sums, reference=[f32([20_000] * 2)] * 2)


@drawn
def test_constant_subgraphs_give_the_same_with_and_without_the_passes(backend, draw):
    dtype, shape = draw.choice("float16", "float32"), (draw.choice(3, 70, 3000), 2)
    values = [draw.array(shape, dtype, 1, draw.choice(2, 300)) for _ in range(2)]
    for _ in range(draw.integer(1, 5)):
        a, b = values[-1], draw.choice(*values)
        reduction = call(draw.choice("ReduceSum", "ReduceMax"), a, [0])
        there_and_back = op.CastLike(op.Cast(op.Min(a, values[0]), to=10), a)
        candidates = [call(name, a, b) for name in ("Add", "Mul", "Max", "Sum", "Mean")]
        values.append(draw.choice(*candidates, op.Div(a, values[0]), reduction, there_and_back))
    y = op.Cast(op.Mul(Input(np.ones(2, dtype)), values[-1]), to=1)
    # A sum that differs in its last bit may round to the next float16.
    np.testing.assert_allclose(*run(backend, y), *run_without_passes(backend, y), rtol=2e-3)


@drawn
def test_extreme_factors_give_the_same_with_and_without_the_passes(backend, draw):
    name, size = draw.choice(*PRODUCTS), draw.choice(1, 1e-25, 1e25)
    y = product(name, draw.among([0, 1, 2, 41], (4, 1)) / size, [[size, 3 * size]])
    for _ in range(draw.integer(1, 3)):
        number = draw.choice(*EXTREMES)
        operand = draw.choice(f32(number), per_channel(name, number, 1))
        norm = op.BatchNormalization(y, f32([number, 1]), [0.5, 0], f32([1, number]), [1.0, 4.0])
        y = draw.choice(*(call(each, y, operand) for each in ("Mul", "Div", "Add")), norm)
    y = draw.choice(y, op.Floor(y))
    actual, expected = *run(backend, y), *run_without_passes(backend, y)
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)
