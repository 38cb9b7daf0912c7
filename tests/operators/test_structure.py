"""Functions, branches, float16, and shapes that depend on data."""

import numpy as np
import pytest
from onnx import parser

import shadercache as sc
from tests.operators.comparing import assert_close, onnx_runtime

HEADER = '<ir_version: 10, opset_import: ["": 21, "my": 1]>\n'
FUNCTION = '<domain: "my", opset_import: ["": 21, "my": 1]>\n'


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def assert_runs_alike(backend, text, *runs):
    """Each run twice over, so that every plan is also replayed after the others."""
    model = parser.parse_model(HEADER + text)
    with sc.load(model, backend=backend, workers=0) as loaded:
        for feeds in runs * 2:
            actual = loaded.run(feeds).values()
            for y, expected in zip(actual, onnx_runtime(model, feeds), strict=True):
                assert_close(y, expected)


def test_functions_nest_and_pass_on_attributes_and_missing_inputs(backend):
    text = f"""
    g (float[N] x) => (float[N] y, float[N] t) {{
        t = my.Twice <slope = 0.25> (x)
        low = Constant <value = float {{-0.1}}> ()
        y = my.Bound (t, low)
    }}
    {FUNCTION} Twice <slope> (x) => (y) {{ t = my.Leak <a: float = @slope> (x) y = my.Leak (t) }}
    {FUNCTION} Leak <a: float = 0.5> (x) => (y) {{ y = LeakyRelu <alpha: float = @a> (x) }}
    {FUNCTION} Bound (x, low, high) => (y) {{ y = Clip (x, low, high) }}
    """
    x = np.array([-8, -0.4, 3], np.float32)
    with sc.load(parser.parse_model(HEADER + text), backend=backend) as model:
        outputs = model.run(x)
    np.testing.assert_allclose(outputs["t"], [-1, -0.05, 3], rtol=1e-6)
    np.testing.assert_allclose(outputs["y"], [-0.1, -0.05, 3], rtol=1e-6)


def test_a_branch_follows_a_condition_that_the_device_computes(backend):
    text = """
    g (float[N] x, bool flip) => (float[M] y) {
        sum = ReduceSum <keepdims = 0> (x)
        zero = Constant <value = float {0}> ()
        positive = Greater (sum, zero)
        chosen = If (positive) <
            then_branch = a () => (float[M] r) { r = Concat <axis = 0> (x, x) },
            else_branch = b () => (float[M] r) {
                e = Exp (x)
                r = If (flip) <
                    then_branch = c () => (float[M] s) { s = Neg (e) },
                    else_branch = d () => (float[1] s) { s = Constant <value = float[1] {7}> () }
                >
            }
        >
        y = Add (chosen, sum)
    }
    """
    x = np.abs(floats(5))
    runs = [{"x": sign * x, "flip": np.array(flip)} for sign in (1, -1) for flip in (True, False)]
    assert_runs_alike(backend, text, *runs)


def test_the_branch_that_is_not_taken_need_not_make_sense(backend):
    text = """
    g (float[N, M] x) => (float y) {
        rows = Shape <end = 1> (x)
        one = Constant <value = int64[1] {1}> ()
        zero = Constant <value = int64[1] {0}> ()
        single = Equal (rows, one)
        z = If (single) <
            then_branch = a () => (float[M] r) { r = Squeeze (x, zero) },
            else_branch = b () => (float[M] r) { r = ReduceMax <keepdims = 0> (x, zero) }
        >
        y = ReduceSum <keepdims = 0> (z)
    }
    """
    assert_runs_alike(backend, text, {"x": floats(1, 4)}, {"x": floats(3, 4)})


def test_a_branch_that_is_never_taken_may_use_anything(backend):
    text = """
    g (float[N] x) => (float[N] y) {
        never = Constant <value = bool {0}> ()
        y = If (never) <
            then_branch = a () => (float[N] r) { r = my.Unknown (x) },
            else_branch = b () => (float[N] r) { r = Neg (x) }
        >
    }
    """
    with sc.load(parser.parse_model(HEADER + text), backend=backend) as model:
        assert model.run([1, -2])["y"].tolist() == [-1, 2]


def test_values_outlive_several_shapes_that_are_read_back(backend):
    text = """
    g (float[N, M] x) => (float[K] y, int64[2, K] places, float[N, M] late, int64[L] steps) {
        zero = Constant <value = float {0}> ()
        start = Constant <value = int64 {0}> ()
        one = Constant <value = int64 {1}> ()
        early = Sigmoid (x)
        positive = Greater (x, zero)
        places = NonZero (positive)
        tuples = Transpose (places)
        picked = GatherND (early, tuples)
        sum = ReduceSum <keepdims = 0> (picked)
        limit = Cast <to = 7> (sum)
        steps = Range (start, limit, one)
        y = Mul (picked, sum)
        late = ScatterND (early, tuples, y)
    }
    """
    shapes = [(3, 4), (3, 4), (40, 50), (3, 4), (1, 1)]
    runs = [{"x": floats(*shape, seed=seed)} for seed, shape in enumerate(shapes)]
    assert_runs_alike(backend, text, *runs, {"x": -np.abs(floats(3, 4))})


def test_a_shape_may_mix_data_with_constants_beyond_32_bits(backend):
    text = """
    g (float[N] x) => (float[M] y) {
        first = ArgMax (x)
        end = Constant <value = int64[1] {9223372036854775807}> ()
        y = Slice (x, first, end)
    }
    """
    assert_runs_alike(backend, text, *({"x": floats(9, seed=seed)} for seed in range(3)))


def test_a_float16_model_takes_and_gives_float16(backend):
    text = """
    g (float16[N, 2] x) => (float16[N, 2] y) <float[2, 2] w = {0.1, 2, -3, 0.7}> {
        half = CastLike (w, x)
        product = MatMul (x, half)
        y = Softmax (product)
    }
    """
    assert_runs_alike(backend, text, {"x": floats(5, 2).astype(np.float16)})


def test_a_cast_to_float16_rounds_as_numpy_does(backend):
    text = "g (float[N] x) => (float[N] y) { h = Cast <to = 10> (x) y = Cast <to = 1> (h) }"
    halves = np.arange(0x7C01, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (halves[:-2] + halves[1:-1]) / 2
    x = np.concatenate(
        [halves, -ties, np.nextafter(ties, np.inf), [65519, 65520, np.nan]], dtype="f"
    )
    with np.errstate(over="ignore"):
        expected = x.astype(np.float16)
    with sc.load(parser.parse_model(HEADER + text), backend=backend) as model:
        np.testing.assert_array_equal(model.run(x)["y"], expected)


def test_an_initialiser_that_is_also_an_input_is_used_and_cannot_be_replaced(backend):
    text = "g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {3, 4}> { y = Mul (x, w) }"
    with sc.load(parser.parse_model(HEADER + text), backend=backend) as model:
        assert model.run([1, 2])["y"].tolist() == [3, 8]
        with pytest.raises(sc.InputError, match=r"\['w'\] have values in the model's file"):
            model.run({"x": [1, 2], "w": [0, 0]})


def test_noise_is_normal_and_new_on_each_run_unless_it_has_a_seed(backend):
    text = """
    g (float[N] x) => (float[N] fresh, float[N] other, float[9] seeded) {
        fresh = RandomNormalLike <mean = 3.0, scale = 2.0> (x)
        other = RandomNormalLike (x)
        seeded = RandomNormal <shape = [9], seed = 1.0> ()
    }
    """
    with sc.load(parser.parse_model(HEADER + text), backend=backend) as model:
        first, second = (model.run(np.zeros(200_000)) for _ in range(2))
    # Each bound is at least eight standard errors wide.
    quantiles = np.quantile((first["fresh"] - 3) / 2, [0.02275, 0.15866, 0.5, 0.84134, 0.97725])
    np.testing.assert_allclose(quantiles, [-2, -1, 0, 1, 2], atol=0.06)
    draws = [first["fresh"], second["fresh"], first["other"], np.roll(first["other"], 2)]
    np.testing.assert_allclose(np.corrcoef(draws), np.eye(4), atol=0.02)
    assert len(set(first["seeded"])) == 9
    np.testing.assert_array_equal(first["seeded"], second["seeded"])


def test_a_bound_that_cannot_win_may_need_64_bits(backend):
    text = """
    g (int64[N] x) => (int64[N] y) <int64 low = {-3}, int64 high = {9223372036854775807}> {
        clipped = Clip (x, low, high)
        y = Min (clipped, high)
    }
    """
    assert_runs_alike(backend, text, {"x": np.array([-(2**31), 0, 2**31 - 1])})


def test_whole_powers_of_integers_are_exact_even_with_a_float_exponent(backend):
    text = "g (int64[N] x, float[N] p) => (int64[N] y) { y = Pow (x, p) }"
    assert_runs_alike(backend, text, {"x": np.array([3, -7, 10]), "p": np.float32([19, 11, 0.5])})


def test_a_mean_of_integers_whose_sum_would_wrap_is_refused(backend):
    text = "g (int32[N] x) => (int32[1] y) { y = ReduceMean (x) }"
    with sc.load(parser.parse_model(HEADER + text), backend=backend) as model:
        assert model.run([-7, 2])["y"].tolist() == [-2]
        with pytest.raises(sc.InputError, match="32 bits"):
            model.run([2**31 - 1] * 2)


def test_an_infinity_may_be_cast_to_an_integer_that_is_then_dropped(backend):
    text = """
    g (float[N] x) => (int64[N] y) <int64 eight = {8}, float one = {1}> {
        logarithm = Log (x)
        whole = Cast <to = 7> (logarithm)
        bucket = Add (whole, eight)
        small = Less (x, one)
        y = Where (small, eight, bucket)
    }
    """
    assert_runs_alike(backend, text, {"x": np.float32([0, 1, 100])})


def test_float64_may_serve_a_table_of_positions_and_a_test_for_infinity(backend):
    text = """
    g (float[N, 2] x) => (float[N, 2] y, bool[N, 2] infinite)
    <int64 zero = {0}, int64 one = {1}, int64[1] last = {1}, double[1, 2] rates = {1234567.89, 0.1}>
    {
        shape = Shape (x)
        count = Gather (shape, zero)
        steps = Range (zero, count, one)
        column = Unsqueeze (steps, last)
        places = Cast <to = 11> (column)
        angles = MatMul (places, rates)
        waves = Sin (angles)
        table = Cast <to = 1> (waves)
        y = Add (x, table)
        wide = Cast <to = 11> (x)
        infinite = IsInf (wide)
    }
    """
    assert_runs_alike(backend, text, {"x": floats(100, 2)}, {"x": np.float32([[np.inf, 1]])})
