"""Activations whose attributes are negative, zero, swapped or extreme, against ONNX's formulas."""

from itertools import product

import numpy as np
import pytest

import shadercache as sc
from tests.operators.building import Input, call, op, typed_model

SIZES = [0, 1e-20, 0.25, 0.5, 1, 2, 2.5, 7, 30, 1e20, np.inf]
X = np.float32([*SIZES, *np.negative(SIZES), np.nan])
VALUES = np.float32([-3e38, -2, -0.5, 0, 1e-30, 0.5, 2, 3e38]).tolist()
MODEST = [-2.0, 0.0, 0.5]


def elu(x, alpha):
    return np.where(x < 0, alpha * np.expm1(x), x)


def celu(x, alpha):
    return np.maximum(0, x) + np.minimum(0, alpha * np.expm1(x / alpha))


def shrink(x, lambd, bias):
    return np.where(x < -lambd, x + bias, np.where(x > lambd, x - bias, 0))


FORMULAS = {
    "Celu": (celu, {"alpha": [value for value in VALUES if value]}),
    "Elu": (elu, {"alpha": VALUES}),
    "HardSigmoid": (
        lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1),
        {"alpha": VALUES, "beta": MODEST},
    ),
    "LeakyRelu": (lambda x, alpha: np.where(x < 0, alpha * x, x), {"alpha": VALUES}),
    "Selu": (lambda x, alpha, gamma: gamma * elu(x, alpha), {"alpha": MODEST, "gamma": VALUES}),
    "Shrink": (shrink, {"lambd": VALUES, "bias": MODEST}),
    "Swish": (lambda x, alpha: x / (1 + np.exp(-alpha * x)), {"alpha": VALUES}),
    "ThresholdedRelu": (lambda x, alpha: np.where(x > alpha, x, 0), {"alpha": VALUES}),
}


def assert_each_follows(backend, formula, result_of, cases):
    x = Input(X, "x")
    model = typed_model(*(result_of(x, **case) for case in cases), opset=24)
    with sc.load(model, backend=backend, workers=0) as loaded:
        results = loaded.run({"x": X}).values()
    for case, actual in zip(cases, results, strict=True):
        with np.errstate(all="ignore"):
            expected = np.float32(formula(np.float64(X), **case))
        np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=1e-6, err_msg=str(case))


@pytest.mark.parametrize("name", FORMULAS)
def test_an_activation_follows_its_formula_for_any_attributes(backend, name):
    formula, choices = FORMULAS[name]
    cases = [dict(zip(choices, each, strict=True)) for each in product(*choices.values())]
    assert_each_follows(backend, formula, lambda x, **case: call(name, x, **case), cases)


@pytest.mark.parametrize("fused", [False, True])
def test_clip_takes_bounds_that_are_swapped_infinite_or_nan(backend, fused):
    bounds = [-np.inf, -2.0, 0.5, np.inf, np.nan]
    assert_each_follows(
        backend,
        lambda x, low, high: np.minimum(np.maximum(x, low), high),
        lambda x, low, high: op.Clip(op.Add(x, 1e-30) if fused else x, low, high),
        [{"low": low, "high": high} for low, high in product(bounds, repeat=2)],
    )
