"""Kernels that move a window: convolution, matrix products and pooling."""

from shadercache.programs.kernel import Kernel, Tuning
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


def _matrix(name: str, software: Tuning, hardware: Tuning) -> Kernel:
    counts = ("rows", "depth", "quads", "panel_stride", "tiles_across", "tiles_down")
    return Kernel(
        name,
        body=["divide", "walk", "floats", "activation", "epilogue", "matrix"],
        writes={"y": FLOATS},
        reads=_WINDOW_READS,
        scalars={**WALK, **_WINDOW, **ACTIVATION, "scale": F32}
        | dict.fromkeys((*counts, "phases", "spare_rows"), I32),
        software=software,
        hardware=hardware,
    )


def _tile(rows: int, columns: int) -> dict[str, int]:
    return {"TILE_ROWS": rows, "TILE_COLUMNS": columns}


_CONVOLVING = ("taps", "convolving")
MANY_ROWS = _matrix(
    "matrix",
    software=Tuning(ONE_VECTOR, [*_CONVOLVING, "matrix_in_registers"], _tile(4 * ONE_VECTOR, 16)),
    hardware=Tuning(256, [*_CONVOLVING, "matrix_in_tiles"], _tile(64, 64)),
)
FEW_ROWS = _matrix(
    "matrix_few_rows",
    software=Tuning(ONE_VECTOR, ["matrix_in_columns"], _tile(8, 4 * ONE_VECTOR)),
    hardware=Tuning(
        128, [*_CONVOLVING, "blocks", "thread_group", "matrix_in_thread_groups"], _tile(8, 16)
    ),
)
MATRIX = (*MANY_ROWS, *FEW_ROWS)
"""A product may need either, as its rows depend on the input's shape."""


def _one_channel(strip: int) -> Tuning:
    return Tuning(ONE_VECTOR, constants={"LANES_ACROSS_CHANNELS": 0, "STRIP": strip})


_ACROSS_CHANNELS = Tuning(constants={"LANES_ACROSS_CHANNELS": 1, "STRIP": 4})
_SLIDING = {**_WINDOW, "origin": IVEC4, "channels": I32, "phases": I32}

DEPTHWISE = Kernel(
    "depthwise",
    body=["divide", "floats", "activation", "taps", "epilogue", "depthwise", "sliding"],
    writes={"y": FLOATS},
    reads=_WINDOW_READS,
    scalars={**_SLIDING, **ACTIVATION},
    software=_one_channel(strip=8),
    hardware=_ACROSS_CHANNELS,
)

POOL = Kernel(
    "pool",
    body=["divide", "floats", "rounding", "taps", "pool", "sliding"],
    writes={"y": FLOATS},
    reads=_WINDOW_READS | {"weights": "f32"},
    scalars={**_SLIDING, "padding": F32, "average": I32},
    software=_one_channel(strip=4),
    hardware=_ACROSS_CHANNELS,
)

POOL_INDICES = Kernel(
    "pool_indices",
    body=["divide", "floats", "taps", "pool_indices"],
    writes={"y": "i32"},
    reads={"x": "f32", "maxima": "f32"},
    scalars={**_WINDOW, "index_strides": IVEC4},
)
