"""What the tests of attention share: operators of ONNX Runtime's domain, and ways to draw."""

import os
from functools import partial

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper

import shadercache as sc
from tests.operators.building import build, call
from tests.operators.comparing import assert_close, onnx_runtime
from tests.operators.drawing import Draw

_DOMAIN = "com.microsoft"


class _Contrib:
    def __getattr__(self, name):
        return partial(call, name, domain=_DOMAIN)


contrib = _Contrib()


def contrib_model(*results):
    model, _ = build(*results)
    model.opset_import.append(helper.make_opsetid(_DOMAIN, 1))
    return model


def assert_contrib_matches(backend, *results):
    model, feeds = contrib_model(*results), build(*results)[1]
    expected = onnx_runtime(model, feeds)
    with sc.load(model, backend=backend, workers=0) as loaded:
        # The second run replays the plan, over what the first left in the buffers.
        for _ in range(2):
            for actual, wanted in zip(loaded.run(feeds).values(), expected, strict=True):
                assert_close(actual, wanted)


def drawn_briefly(test):
    """Like `drawn`. Each test here runs four times, so it has fewer examples."""
    examples = settings(max_examples=int(os.environ.get("EXAMPLES", "10")))
    return examples(given(draw=st.builds(Draw, st.data()))(test))


class Plain(Draw):
    """Draws the first of every choice."""

    def __init__(self):
        self._random = np.random.default_rng(0)

    def integer(self, low, high):
        return low
