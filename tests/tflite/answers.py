"""Holding a file's outputs to LiteRT's."""

import numpy as np

import shadercache as sc
from tests.tflite.files import litert


def run(content, feed, backend):
    with sc.load(content, backend=backend, workers=0) as model:
        return model.run(feed)


def assert_as_litert(content, feed, backend, *, xnnpack=False):
    assert_close(run(content, feed, backend), litert(content, feed, xnnpack=xnnpack))


def assert_close(actual, expected):
    assert list(actual) == list(expected)
    for name, array in expected.items():
        if array.dtype.kind == "f":
            # The allowance near zero shrinks with a small output, which could otherwise be zeros.
            atol = 2e-5 * min(1, float(np.abs(array[np.isfinite(array)]).max(initial=0)))
            np.testing.assert_allclose(actual[name], array, rtol=1e-4, atol=atol, strict=True)
        else:
            np.testing.assert_array_equal(actual[name], array, strict=True)
