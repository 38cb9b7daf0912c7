"""The `onnx.backend` interface."""

import unittest
import warnings

import numpy as np
import onnx
import onnx.backend.test
import pytest
from onnx import helper

import shadercache as sc
from shadercache.onnxruntime import backend as ours
from tests.operators.building import Input, op, typed_model


@pytest.mark.slow
def test_onnxs_own_runner_drives_it():
    with warnings.catch_warnings(action="ignore"):
        runner = onnx.backend.test.BackendTest(ours, __name__)
    cases = runner.test_cases["OnnxBackendNodeModelTest"]
    names = ["add_bcast", "clip", "reshape_negative_dim", "split_equal_parts_2d"]
    result = unittest.TestResult()
    unittest.TestSuite(cases(f"test_{name}_cpu") for name in names).run(result)
    assert (result.testsRun, result.errors, result.failures, result.skipped) == (4, [], [], [])


def test_inputs_and_outputs_go_by_position_or_by_name(path, feed, backend):
    prepared = ours.prepare(onnx.load(path), backend=backend)
    for inputs in (feed, list(feed.values())):
        outputs = prepared.run(inputs)
        np.testing.assert_array_equal(outputs[0], feed["x"] * 3, strict=True)
        np.testing.assert_array_equal(outputs["y1"], -feed["x"], strict=True)
    with pytest.raises(sc.InputError, match=r"\['x', 'count'\], but was given 1"):
        prepared.run(feed["x"])


def test_a_single_node_runs_with_an_input_left_out():
    node = helper.make_node("Clip", ["x", "", "most"], ["y"])
    (y,) = ours.run_node(node, [np.float32([-4, 1, 5]), np.float32(2)])
    np.testing.assert_array_equal(y, np.float32([-4, 1, 2]), strict=True)


def test_a_single_node_runs_in_the_opset_asked_for():
    node = helper.make_node("Unsqueeze", ["x"], ["y"], axes=[0])
    assert ours.run_node(node, [np.float32([1, 2])], opset_version=11)["y"].tolist() == [[1, 2]]


def test_compatibility_follows_the_operators_and_the_device(path):
    assert ours.is_compatible(onnx.load(path))
    assert not ours.is_compatible(typed_model(op.Frobnicate(Input(np.float32([0])))))
    assert not ours.is_compatible(onnx.load(path), "CUDA")
    with pytest.raises(sc.DeviceError, match="not 'CUDA:1'"):
        ours.prepare(onnx.load(path), "CUDA:1")
