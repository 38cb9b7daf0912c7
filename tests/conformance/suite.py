"""ONNX's node suite: the cases in the default domain whose tensors have types that we hold."""

import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

import shadercache as sc

RECORD = Path(__file__).with_name("passing.txt")

_INTEGERS = ("INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32")
_TYPES = {getattr(TensorProto, name) for name in ("FLOAT", "FLOAT16", "BOOL", *_INTEGERS)}


@dataclass(frozen=True)
class Case:
    name: str
    model: bytes
    examples: list
    """Pairs of inputs and expected outputs, each by name."""


@cache
def cases():
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings(action="ignore"):
        return [_case(test) for test in load_model_tests(kind="node") if _applies(test.model)]


def is_random(case):
    """Its expected numbers are those of NumPy's generator. Other tests check the distributions."""
    return case.name.startswith("test_bernoulli")


def _applies(model):
    graph = model.graph
    return all(node.domain in ("", "ai.onnx") for node in graph.node) and all(
        value.type.tensor_type.elem_type in _TYPES for value in (*graph.input, *graph.output)
    )


def _case(test):
    graph = test.model.graph
    examples = [
        (_by_name(graph.input, inputs), _by_name(graph.output, outputs))
        for inputs, outputs in test.data_sets
    ]
    return Case(test.name, test.model.SerializeToString(), examples)


def _by_name(declared, values):
    return {
        info.name: numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x)
        for info, x in zip(declared, values, strict=True)
    }


def refusal(case, **options):
    """Why shadercache refuses the case, or `None` if it passes. A wrong answer is an assertion."""
    try:
        with sc.load(case.model, **options) as model:
            results = [model.run(inputs) for inputs, _ in case.examples]
    except (sc.UnsupportedModelError, sc.InputError) as error:
        return str(error)
    if is_random(case):
        return "its numbers are random"
    for actual, (_, expected) in zip(results, case.examples, strict=True):
        assert list(actual) == list(expected)
        for name, y in expected.items():
            _assert_close(actual[name], y, f"{case.name}: {name}")
    return None


def _assert_close(actual, expected, what):
    if expected.dtype.kind == "f":
        rtol, atol = (1e-2, 1e-3) if expected.dtype == np.float16 else (1e-3, 1e-5)
        # The allowance shrinks with a small output, as far as a logarithm near 1 is resolved.
        scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
        atol = np.clip(rtol * scale, 1e-6, atol)
        np.testing.assert_allclose(actual, expected, rtol, atol, err_msg=what, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, what, strict=True)
