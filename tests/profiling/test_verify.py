import math

import numpy as np
import onnx
import pytest

import shadercache as sc
from shadercache.tools.verify.comparing import compare
from shadercache.tools.verify.reference import reference_values
from tests.operators.building import Input, op, typed_model
from tests.profiling.networks import IMAGE, parsed, residual_block, tflite_block, tflite_file
from tests.tflite.quantising import quantise


def test_a_sound_device_matches_on_seeded_inputs(backend):
    result = sc.verify(residual_block(), backend=backend, workers=0)
    assert (bool(result), result.divergence, result.warnings) == (True, None, ())
    assert (result.device.backend, result.reference.backend) == (backend, "cpu")
    assert [x.shape for x in result.inputs] == [(1, 4, 64, 64)]
    assert 0 < result.outputs[0].error < 1e-5


def test_a_tflite_file_matches_whether_float_or_quantised(backend):
    assert sc.verify(*tflite_file(), backend=backend, workers=0).tolerance == 1e-3
    n, y = tflite_block()
    n.finish(y)
    result = sc.verify(quantise(n, "int8"), n.feed, backend=backend, workers=0)
    assert (result.matches, result.tolerance) == (True, 0.1)


def test_a_nearly_constant_reference_is_warned_of():
    model = parsed("net (float[9] x) => (float[9] y) { y = Sigmoid(x) }")
    result = sc.verify(model, np.linspace(-30, -20, 9), backend="moderngl", workers=0)
    assert result.matches
    assert "'y' is nearly constant" in result.warnings[0]


def test_a_single_number_is_warned_of_only_if_it_is_tiny():
    model = parsed("net (float[1] x) => (float[1] y) { y = Sigmoid(x) }")
    tiny, usual = (sc.verify(model, [x], backend="moderngl", workers=0) for x in (-20, 1))
    assert "'y' is nearly zero" in tiny.warnings[0]
    assert not usual.warnings


def test_random_numbers_are_named_as_the_cause_of_a_mismatch(tmp_path):
    text = """net (float[9] x) => (float[9] y) {
        scaled = Mul(x, w) noise = RandomNormalLike(x) y = Add(scaled, noise)
    }"""
    model, path = parsed(text, w=np.ones(9, "f")), tmp_path / "net.onnx"
    onnx.save(model, path, save_as_external_data=True, size_threshold=0)
    result = sc.verify(path, backend="moderngl", workers=0)
    assert (bool(result), result.divergence.nodes) == (False, ("/noise",))
    assert "draws other numbers" in result.warnings[0]
    assert "the inputs were made up" in result.warnings[1]


@pytest.mark.parametrize("quantised", [False, True])
def test_a_tflite_operator_is_repeated_on_the_values_that_it_is_given(quantised):
    n, y = tflite_block()
    content = n.finish(y)
    cpu = reference_values(quantise(n, "int8") if quantised else content)
    *earlier, last = reversed(cpu.names)
    values = cpu.values([*earlier, last], n.feed, given={})
    blank = {name: 0 * x for name, x in n.feed.items()}
    repeated = cpu.values([last], blank, {name: values[name] for name in earlier})
    np.testing.assert_array_equal(repeated[last], values[last])
    assert np.any(cpu.values([last], blank, given={})[last] != values[last])


@pytest.mark.parametrize(
    ("actual", "reference", "error"),
    [
        ([math.nan, math.inf, 1.5], [math.nan, math.inf, 1.0], 0.5),
        ([math.nan, 1.0], [0.0, 1.0], math.inf),
        ([0.0, 1.0], [math.nan, 1.0], math.inf),
        ([math.inf], [-math.inf], math.inf),
        ([1.0, 1.0], [1.0], math.inf),
        ([1_000_001], [1_000_000], 1),
        (np.uint8([0]), np.uint8([1]), 1),
        ([True], [False], 1),
    ],
)
def test_these_differences_are_never_let_through(actual, reference, error):
    result = compare("y", np.asarray(actual), np.asarray(reference), 1e-3, quantised=False)
    assert (result.error, result.matches) == (error, False)


def test_what_cannot_be_compared_is_refused():
    with pytest.raises(sc.DeviceError, match="cpu"):
        sc.verify(residual_block(), IMAGE, backend="cpu")
    with pytest.raises(ValueError, match="tolerance"):
        sc.verify(residual_block(), IMAGE, tolerance=math.nan)


@pytest.mark.parametrize(("mask", "warnings"), [(-1e9, 1), (-9.0, 0)])
def test_huge_values_that_would_hide_errors_in_the_rest_get_a_warning(mask, warnings):
    scores = Input(np.zeros(4, "f"), shape=(4,))
    source = typed_model(op.Add(scores, [0.0, 0.0, mask, mask]))
    result = sc.verify(source, [1, 2, 3, 4], workers=0)
    assert result.matches
    assert ["hides any in its small ones" in x for x in result.warnings] == [True] * warnings
