"""The comparison that every real model's test and the benchmark rest on."""

import numpy as np
import pytest

from bench.models import mismatches

EXPECTED = np.array([100, 104, 110], np.float32)


def test_an_error_within_a_thousandth_of_the_range_passes():
    assert mismatches({"y": EXPECTED + np.float32(0.009)}, {"y": EXPECTED}) == []


@pytest.mark.parametrize(
    "actual",
    [
        {"y": np.array([100, 104.011, 110], np.float32)},
        {"y": np.array([100, np.nan, 110], np.float32)},
        {"y": EXPECTED[None]},
        {"y": EXPECTED.astype(np.float64)},
        {"z": EXPECTED},
    ],
    ids=["value", "nan", "shape", "type", "name"],
)
def test_a_wrong_output_is_a_mismatch(actual):
    assert len(mismatches(actual, {"y": EXPECTED})) == 1
