"""The fused operators that ONNX Runtime's optimiser saves."""

import numpy as np
import pytest
from onnx import parser

import shadercache as sc
from tests.operators.comparing import assert_close, onnx_runtime

_RANDOM = np.random.default_rng(0)
SHAPES = {"x": (2, 5, 5), "z": (2, 5, 5), "u": (5,), "v": (5,), "w": (5,)}
FEEDS = {name: _RANDOM.standard_normal(shape, np.float32) for name, shape in SHAPES.items()}


def model_of(body):
    inputs = ", ".join(f"float{list(shape)} {name}" for name, shape in SHAPES.items())
    header = '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>'
    return parser.parse_model(f"{header} g ({inputs}) => (float[2, 5, 5] y) {{ {body} }}")


@pytest.mark.parametrize(
    "body",
    [
        "y = com.microsoft.Gelu (x)",
        "y = com.microsoft.BiasGelu (x, u)",
        "y = com.microsoft.FastGelu (x, u)",
        "y = com.microsoft.QuickGelu (x)",
        "y = com.microsoft.FusedMatMul <alpha = 0.5, transA = 1, transBatchA = 0> (x, z)",
        "y = com.microsoft.FusedMatMul <transB = 1> (x, z)",
        "y = SimplifiedLayerNormalization <epsilon = 0.1> (x, u)",
        "y = com.microsoft.SkipLayerNormalization <epsilon = 0.1> (x, z, u, v, w)",
        'a, "", "", b = com.microsoft.SkipLayerNormalization (x, z, u) y = Mul (a, b)',
        'a, "", "", b = com.microsoft.SkipSimplifiedLayerNormalization (x, z, u, v) y = Mul (a, b)',
    ],
)
def test_it_matches_onnx_runtime(body, backend):
    with sc.load(model_of(body), backend=backend, workers=0) as model:
        assert_close(model.run(FEEDS)["y"], *onnx_runtime(model_of(body), FEEDS))


def test_an_output_for_training_is_refused():
    with pytest.raises(sc.UnsupportedModelError, match="TrainingOutput"):
        sc.load(model_of("a, y = com.microsoft.SkipLayerNormalization (x, z, u)"))
