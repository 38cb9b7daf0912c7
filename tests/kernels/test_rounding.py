"""Quotients and square roots are those of IEEE 754, although a GPU's own are a little off."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import shadercache as sc
from shadercache.programs.glsl import library, operators
from shadercache.programs.glsl.values import Value
from tests.operators.building import Input, build, onnx_type, op, typed_model

RANDOM = np.random.default_rng(0)
WHOLE = np.arange(1, 200, dtype=np.float32)
LEAST_NORMAL = np.finfo(np.float32).tiny


def any_floats():
    """Every exponent is as likely as any other, and so are the ends of the range."""
    edges = np.float32([0, 1e-45, 3e-45, 4e-45, 1e-39, LEAST_NORMAL, 1, 2, 3, 1e38, 3.4028235e38])
    edges = np.float32([*edges, *-edges, np.inf, -np.inf, np.nan])
    drawn = RANDOM.integers(2**32, size=(2, 50_000), dtype=np.uint32).view(np.float32)
    return np.concatenate([drawn, np.reshape(np.meshgrid(edges, edges), (2, -1))], axis=1)


def exact_cases():
    """Each is a result and its value. None has a subnormal, which a driver may take for zero."""
    factors, divisors = np.meshgrid(WHOLE, WHOLE)
    multiples, by = Input(factors * divisors), Input(divisors)
    halfway = Input((factors + 0.5) * divisors)
    same_rows = np.repeat(WHOLE[:, None], 41, axis=1)
    powers = np.float32(2) ** np.arange(-30, 30, dtype=np.float32)
    # The second box of each pair is half of the first, so it just survives.
    boxes = np.float32([[[0, 0, 2, n], [0, 0, 1, n]] for n in WHOLE])
    scores = np.tile(np.float32([2, 1]), (len(WHOLE), 1, 1))
    survivors = [[image, 0, box] for image in range(len(WHOLE)) for box in (0, 1)]
    return {
        "Div": (op.Div(multiples, by), factors),
        "Floor": (op.Floor(op.Div(multiples, by)), factors),
        "Cast": (op.Cast(op.Div(multiples, by), to=6), np.int32(factors)),
        "Reciprocal": (op.Reciprocal(Input(powers)), 1 / powers),
        "Sqrt": (op.Sqrt(Input(WHOLE**2)), WHOLE),
        "Pow, a root": (op.Pow(Input(WHOLE**2), Input(np.float32([0.5]))), WHOLE),
        "Pow, negative": (op.Pow(Input(powers), Input(np.float32([-3]))), 1 / powers**3),
        "QuantizeLinear": (
            op.QuantizeLinear(halfway, Input(WHOLE), np.zeros(len(WHOLE), np.uint8), axis=0),
            np.uint8(np.round(factors + 0.5)),
        ),
        "ReduceMean": (op.ReduceMean(Input(same_rows), [1], keepdims=0), WHOLE),
        "AveragePool": (
            op.AveragePool(Input(same_rows[None]), kernel_shape=[41]),
            WHOLE[None, :, None],
        ),
        "NonMaxSuppression": (
            op.NonMaxSuppression(Input(boxes), Input(scores), [2], [0.5]),
            np.int64(survivors),
        ),
    }


def remainder_cases():
    a, b = np.meshgrid(WHOLE * 41, WHOLE)
    return {"Mod": (op.Mod(Input(a), Input(b), fmod=1), np.fmod(a, b))}


def whole_range_cases():
    a, b = any_floats()
    with np.errstate(all="ignore"):
        return {
            "Div, anywhere": (op.Div(Input(a), Input(b)), a / b),
            "Reciprocal, anywhere": (op.Reciprocal(Input(b)), 1 / b),
            "Sqrt, anywhere": (op.Sqrt(Input(a)), np.sqrt(a)),
        }


def same_bits(actual, expected):
    if expected.dtype.kind == "f":
        actual, expected = (np.where(np.isnan(x), np.nan, x).view("u4") for x in (actual, expected))
    return np.array_equal(actual, expected)


def wrong_among(backend, cases):
    model, feeds = build(*(result for result, _ in cases.values()))
    for output, (_, expected) in zip(model.graph.output, cases.values(), strict=True):
        output.type.tensor_type.elem_type = onnx_type(expected.dtype)
    with sc.load(model, backend=backend, workers=0) as loaded:
        results = dict(zip(cases, loaded.run(feeds).values(), strict=True))
    return {name for name, (_, expected) in cases.items() if not same_bits(results[name], expected)}


def wrong_on_a_rough_gpu(cache):
    """From now on, every division and square root of every shader is two ULPs off on OpenGL."""
    os.environ["SHADERCACHE_DIR"] = cache
    divide = operators._division

    def moved(glsl):
        bits = f"floatBitsToInt({glsl})"
        return f"intBitsToFloat({bits} + 2 - 4 * (bitCount({bits}) & 1))"

    def divide_roughly(prelude, a, symbol, b):
        exact = divide(prelude, a, symbol, b)
        return Value(moved(exact.glsl), exact.type) if a.plain.scalar == "f32" else exact

    operators._division = divide_roughly
    library._ON_FLOATS["sqrt"] = moved("sqrt({0})")
    return wrong_among("moderngl", exact_cases() | remainder_cases() | whole_range_cases())


def test_a_result_that_float32_can_hold_is_exact(backend):
    assert not wrong_among(backend, exact_cases() | remainder_cases())


@pytest.mark.parametrize("device_class", ["hardware"], indirect=True)
def test_the_hardware_class_rounds_correctly_over_all_of_float32(backend):
    assert not wrong_among(backend, whole_range_cases())


@pytest.mark.slow
def test_only_the_correction_survives_a_division_that_is_two_ulps_off(device_class, tmp_path):
    """The software class has no correction, and so shows that each case can fail."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        wrong = process.submit(wrong_on_a_rough_gpu, str(tmp_path)).result()
    uncorrected = {*exact_cases(), *whole_range_cases()}
    assert wrong == (uncorrected if device_class == "software" else set())


@pytest.mark.parametrize("width", [3, 301, 40_000])
def test_log_softmax_keeps_its_precision_near_zero(backend, width):
    x = np.zeros((4, width), np.float32)
    x[:, -2] = [12, 20, 40, 80]
    exact = -np.log1p((width - 1) * np.exp(-x[:, -2].astype(np.float64)))
    with sc.load(typed_model(op.LogSoftmax(Input(x))), backend=backend, workers=0) as model:
        np.testing.assert_allclose(model.run({"x0": x})["y0"][:, -2], exact, rtol=1e-4)
