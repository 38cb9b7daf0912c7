"""The fused operators that ONNX Runtime's optimiser saves."""

import numpy as np
import pytest
from onnx import parser

import shadercache as sc
from tests.operators.comparing import assert_close, onnx_runtime

_RANDOM = np.random.default_rng(0)
SHAPES = {"x": (2, 5, 5), "z": (2, 5, 5), "u": (5,), "v": (5,), "w": (5,)}
SHAPES |= {"kernel": (5, 5, 3), "matrix": (5, 5), "across": (5, 2, 5)}
CONV = "y = com.microsoft.FusedConv <pads = [1, 1]"
GEMM = "a = Flatten <axis = 2> (x) s = Shape (x) y = Reshape (b, s) b = com.microsoft.FusedGemm"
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
        "y = com.microsoft.FusedMatMul <transBatchA = 1> (across, z)",
        "y = com.microsoft.FusedMatMul <transBatchB = 1, transB = 1> (x, across)",
        f'{CONV}, activation = "Relu"> (x, kernel, u, z)',
        f'{CONV}, activation = "Tanh"> (x, kernel, "", z)',
        f'{CONV}, activation = "Clip", activation_params = [-0.5, 2.0]> (x, kernel, u)',
        f'{CONV}, activation = "HardSigmoid", activation_params = [0.1, 0.4]> (x, kernel)',
        f'{CONV}, activation = "LeakyRelu", activation_params = [0.3]> (x, kernel)',
        f"{CONV}> (x, kernel, u, z)",
        f'{GEMM} <activation = "Relu", transB = 1, alpha = 0.5, beta = 2.0> (a, matrix, u)',
        f'{GEMM} <activation = "Elu", activation_alpha = 0.3> (a, matrix)',
        f'{GEMM} <activation = "Selu", activation_alpha = 0.3, activation_gamma = 2.0> (a, matrix)',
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
    with pytest.raises(
        sc.UnsupportedModelError, match="SkipLayerNormalization with the output 'mean'"
    ):
        sc.load(model_of("a, y = com.microsoft.SkipLayerNormalization (x, z, u)"))


def test_an_unknown_activation_is_named():
    with pytest.raises(sc.UnsupportedModelError, match="with the activation 'Neg'"):
        sc.load(model_of(f'{CONV}, activation = "Neg"> (x, kernel)'))
