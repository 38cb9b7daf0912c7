"""Elementwise functions over the whole range of float32, against NumPy in double precision."""

import math

import numpy as np
import pytest

import shadercache as sc
from tests.operators.building import Input, call, op, typed_model
from tests.operators.comparing import assert_matches

SIZES = np.concatenate(
    [
        np.geomspace(1e-18, 1e37, 400),
        np.linspace(0, 12, 193),
        [0.999999, 1.000001, 43.9, 87.0, 88.5, 89.2, 104, 2**23 + 1, 2**31, 3.4e38, np.inf],
    ]
)
ARGUMENTS = np.float32([*SIZES, *-SIZES, np.nan])
EDGES = np.float32([0, 0.25, 0.5, 1, 2, 2.5, 3, 7, 30, 1e-20, 1e20, np.inf])
PAIRS = np.meshgrid(*[np.float32([*EDGES, *-EDGES, np.nan])] * 2)

erf = np.vectorize(math.erf)


def softplus(x):
    return np.logaddexp(x, 0)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


UNARY = {
    "Abs": np.abs,
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Ceil": np.ceil,
    "Celu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Erf": erf,
    "Exp": np.exp,
    "Floor": np.floor,
    "Gelu": lambda x: x * (1 + erf(x / math.sqrt(2))) / 2,
    "HardSigmoid": lambda x: np.clip(x / 5 + 0.5, 0, 1),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "LeakyRelu": lambda x: np.where(x < 0, x / 100, x),
    "Log": np.log,
    "Mish": lambda x: x * np.tanh(softplus(x)),
    "Neg": np.negative,
    "Reciprocal": np.reciprocal,
    "Relu": lambda x: np.maximum(x, 0),
    "Round": np.round,
    "Selu": lambda x: 1.050701 * np.where(x < 0, 1.673263 * np.expm1(x), x),
    "Sigmoid": sigmoid,
    "Sign": np.sign,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Softplus": softplus,
    "Softsign": lambda x: x / (1 + np.abs(x)),
    "Sqrt": np.sqrt,
    "Tan": np.tan,
    "Tanh": np.tanh,
}
BINARY = {
    "Add": np.add,
    "Div": np.divide,
    "Max": np.maximum,
    "Min": np.minimum,
    "Mod": np.fmod,
    "Mul": np.multiply,
    "Pow": np.power,
    "PRelu": lambda x, slope: np.where(x < 0, x * slope, x),
    "Sub": np.subtract,
}


def assert_follows(backend, function, name, *arguments, **attributes):
    """Each result is judged by its own size, down to 1e-6. NaN and infinity must be exact."""
    inputs = [Input(array, f"x{position}") for position, array in enumerate(arguments)]
    with sc.load(
        typed_model(call(name, *inputs, **attributes)), backend=backend, workers=0
    ) as model:
        actual = model.run({x.name: x.array for x in inputs})["y0"]
    with np.errstate(all="ignore"):
        expected = function(*np.float64(arguments)).astype(np.float32)
    wrong = ~np.isclose(actual, expected, rtol=2e-5, atol=1e-6, equal_nan=True)
    assert not wrong.any(), np.stack([*arguments, actual, expected], -1)[wrong]


@pytest.mark.parametrize("name", UNARY)
def test_a_function_is_right_from_tiny_arguments_to_infinity_and_nan(backend, name):
    assert_follows(backend, UNARY[name], name, ARGUMENTS)


@pytest.mark.parametrize("name", BINARY)
def test_an_operator_is_right_on_every_pair_of_edge_values(backend, name):
    assert_follows(backend, BINARY[name], name, *PAIRS, fmod=1 if name == "Mod" else None)


def test_comparisons_treat_nan_as_unordered(backend):
    a, b = map(Input, PAIRS)
    names = ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")
    tests = (op.IsNaN(a), op.IsInf(a), op.IsInf(a, detect_positive=0))
    assert_matches(backend, *(call(name, a, b) for name in names), *tests)


def test_a_cast_through_float16_rounds_as_numpy_does(backend):
    x = Input(ARGUMENTS)
    with np.errstate(over="ignore"):
        same = op.Equal(op.Cast(op.Cast(x, to=10), to=1), np.float32(np.float16(ARGUMENTS)))
    assert_matches(backend, same, reference=[~np.isnan(ARGUMENTS)])
