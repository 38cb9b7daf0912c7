"""The comparisons that the other tests rest on can fail, at any scale."""

import numpy as np
import pytest

from bench.models import mismatches
from tests.operators.comparing import assert_close
from tests.tflite import answers


def _as_tflite_tests_do(actual, expected):
    answers.assert_close({"y": actual}, {"y": expected})


def _as_the_benchmark_does(actual, expected):
    assert not mismatches({"y": actual}, {"y": expected})


@pytest.mark.parametrize("check", [assert_close, _as_tflite_tests_do, _as_the_benchmark_does])
@pytest.mark.parametrize("scale", [1e-30, 1e-6, 1, 1e6])
def test_a_rounding_passes_and_zeros_or_an_error_of_a_hundredth_fail(check, scale):
    expected = np.float32([-0.5, 0, 0.25, 1]) * np.float32(scale)
    check(np.nextafter(expected, np.float32(np.inf)), expected)
    for wrong in (np.zeros_like(expected), expected * np.float32(1.01)):
        with pytest.raises(AssertionError):
            check(wrong, expected)
