"""Kernels that move a window: convolution, matrix products and pooling."""

from shadercache.programs.kernel import Kernel
from shadercache.programs.kernels.parts import ACTIVATION, FLOATS, ONE_VECTOR
from shadercache.uniforms import F32, I32, IVEC4
from shadercache.uniforms.strides import WALK

# Spatial vectors are (width, height, depth, image).
_WINDOW = {
    "output_size": IVEC4,
    "input_size": IVEC4,
    "first_tap": IVEC4,
    "stride": IVEC4,
    "dilation": IVEC4,
    "taps": IVEC4,
    "y_strides": IVEC4,
    "x_strides": IVEC4,
    "weight_strides": IVEC4,
    "has_bias": I32,
    "has_residual": I32,
}
_WINDOW_READS = {"x": FLOATS, "weights": FLOATS, "bias": FLOATS, "residual": FLOATS}

MATRIX = Kernel(
    "matrix",
    body=["divide", "walk", "floats", "activation", "taps", "epilogue", "matrix"],
    writes={"y": FLOATS},
    reads=_WINDOW_READS | {"weights": "mat4x4<f32>"},
    scalars={
        **WALK,
        **_WINDOW,
        **ACTIVATION,
        **dict.fromkeys(("rows", "row_blocks", "depth", "columns", "panels", "panel_stride"), I32),
    },
    varies={"ROWS": [1, 4]},
    software_lanes=ONE_VECTOR,
)

_SLIDING = {**_WINDOW, "origin": IVEC4, "channels": I32, "phases": I32}

DEPTHWISE = Kernel(
    "depthwise",
    body=["divide", "floats", "activation", "taps", "epilogue", "depthwise", "sliding"],
    writes={"y": FLOATS},
    reads=_WINDOW_READS,
    scalars={**_SLIDING, **ACTIVATION},
    software_lanes=ONE_VECTOR,
)

POOL = Kernel(
    "pool",
    body=["divide", "floats", "taps", "pool", "sliding"],
    writes={"y": FLOATS},
    reads=_WINDOW_READS | {"weights": "f32"},
    scalars={**_SLIDING, "padding": F32, "average": I32},
    software_lanes=ONE_VECTOR,
)

POOL_INDICES = Kernel(
    "pool_indices",
    body=["divide", "floats", "taps", "pool_indices"],
    writes={"y": "i32"},
    reads={"x": "f32", "maxima": "f32"},
    scalars={**_WINDOW, "index_strides": IVEC4},
)
