"""Counting the floating-point operations of a model's convolutions and matrix products.

The shapes come from ONNX Runtime's profile of the file as it is written, so the count is the same
for every runtime, whatever work a runtime saves by a cleverer algorithm.
"""

import json
import math
import tempfile
from pathlib import Path
from typing import Any

import onnxruntime

from bench.models.reference import Tensors


def count_operations(model: Path, inputs: Tensors) -> int:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")  # it hides weights' shapes
    options.enable_profiling = True
    with tempfile.TemporaryDirectory() as folder:
        options.profile_file_prefix = str(Path(folder, "profile"))
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        session.run(None, dict(inputs))
        events = json.loads(Path(session.end_profiling()).read_bytes())
    nodes = [event["args"] for event in events if event["name"].endswith("_kernel_time")]
    return 2 * sum(map(_multiply_adds, nodes))


def _multiply_adds(node: dict[str, Any]) -> int:
    inputs, outputs = (
        [shape for typed in node[key] for shape in typed.values()]
        for key in ("input_type_shape", "output_type_shape")
    )
    match node["op_name"]:
        case "Conv":
            return math.prod([*outputs[0], *inputs[1][1:]])
        case "ConvTranspose":
            return math.prod([*inputs[0], *inputs[1][1:]])
        case "MatMul":
            return math.prod([*outputs[0], inputs[0][-1]])
        case "Gemm":
            return math.prod([*inputs[0], outputs[0][-1]])
        case _:
            return 0
