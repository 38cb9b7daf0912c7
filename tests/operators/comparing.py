"""Runs a model through the public interface, and compares it with someone else's answer."""

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

import shadercache as sc
from tests.operators.building import OPSET, build, onnx_type

# A share of an output's largest finite value, however small: some hundred roundings of float32.
TOLERANCE = {"float16": 2e-3, "float32": 2e-5}


def onnx_runtime(model, feeds, threads=1):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def onnx_reference(model, feeds):
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, feeds)


def assert_matches(backend, *results, opset=OPSET, reference=onnx_runtime):
    """`reference` is one of the two above, or the arrays that are expected."""
    model, feeds = build(*results, opset=opset)
    try:
        expected = reference(model, feeds) if callable(reference) else reference
        expected = [np.asarray(array) for array in expected]
        for output, array in zip(model.graph.output, expected, strict=True):
            output.type.tensor_type.elem_type = onnx_type(array.dtype)
        with sc.load(model, backend=backend, workers=0) as loaded:
            # The second run replays the plan, over what the first left in the buffers.
            for _ in range(2):
                for actual, wanted in zip(loaded.run(feeds).values(), expected, strict=True):
                    assert_close(actual, wanted)
    except Exception as error:
        error.add_note(_describe(model, feeds))
        raise


def assert_close(actual, expected):
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, strict=True)
        return
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    tolerance = TOLERANCE[expected.dtype.name] * float(scale)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, strict=True)


def _describe(model, feeds):
    arrays = feeds | {c.name: onnx.numpy_helper.to_array(c) for c in model.graph.initializer}
    lines = [
        f"{name}: {array.dtype}{array.shape} {array.tolist() if array.size <= 8 else ''}"
        for name, array in arrays.items()
    ]
    nodes = [onnx.printer.to_text(node) for node in model.graph.node]
    return "\n".join([f"opset {model.opset_import[0].version}", *lines, *nodes])
