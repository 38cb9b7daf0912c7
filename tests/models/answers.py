"""Holding a real model's outputs to those of ONNX Runtime's CPU provider."""

from functools import cache

import numpy as np

from bench.models import MODELS, Reference, mismatches


@cache
def _reference(name):
    return Reference(MODELS[name].fetch())


@cache
def _expected(name, shape):
    return _reference(name).run(MODELS[name].inputs(shape))


def assert_right(model, name, shape):
    expected = _expected(name, shape)
    for output in expected.values():
        assert np.ptp(output) > 0.1, "a flat output would prove nothing"
        assert len({item.tobytes() for item in output}) == shape[0], "nor would a batch of twins"
    faults = mismatches(model.run(MODELS[name].inputs(shape)), expected)
    assert not faults, f"{name} at {shape}: {faults}"
