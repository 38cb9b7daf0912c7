"""Kernels that move a window: convolution, matrix products and pooling."""

from collections.abc import Mapping, Sequence
from typing import Any

from shadercache.programs.kernel import Kernel, Tuning
from shadercache.programs.kernels.parts import ACTIVATION, FLOATS, ONE_VECTOR, in_thread_groups
from shadercache.uniforms import F32, I32, IVEC4, FieldType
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
_PRODUCT = ("rows", "depth", "quads", "panel_stride", "tiles_across", "tiles_down")
_PARTS = dict.fromkeys(("parts", "part_terms", "part_stride"), I32)
_CONVOLVING = ("taps", "convolving")
FLOAT_LOADS = ("blocks", "weights_floats")


def _matrix(
    name: str, calls: Sequence[str], scalars: Mapping[str, FieldType], **tunings: Any
) -> Kernel:
    return Kernel(
        name,
        body=["divide", "walk", "floats", "activation", "epilogue", *FLOAT_LOADS, "matrix", *calls],
        writes={"y": FLOATS},
        reads=_WINDOW_READS,
        scalars={**WALK, **_WINDOW, **ACTIVATION, **_PARTS, **scalars, "scale": F32}
        | dict.fromkeys(_PRODUCT, I32),
        **tunings,
    )


def _tile(rows: int, columns: int) -> dict[str, int]:
    return {"TILE_ROWS": rows, "TILE_COLUMNS": columns}


MANY_ROWS = _matrix(
    "matrix",
    _CONVOLVING,
    {"phases": I32, "spare_rows": I32, "term_step": IVEC4},
    software=Tuning(ONE_VECTOR, ["matrix_in_registers"], _tile(4 * ONE_VECTOR, 16)),
    hardware=Tuning(256, ["parts", "staging", "matrix_in_tiles"], _tile(64, 64)),
)
SMALL_TILES = _matrix(
    "matrix_small_tiles",
    _CONVOLVING,
    {"side": I32, "term_step": IVEC4},
    software=None,
    hardware=Tuning(256, ["parts", "staging", "matrix_in_small_tiles"], _tile(32, 32)),
)
FEW_ROWS = _matrix(
    "matrix_few_rows",
    ["few_rows", "few_rows_floats"],
    dict.fromkeys(("group_size", "tasks", "adds_parts"), I32),
    software=Tuning(ONE_VECTOR, ["matrix_in_columns"], _tile(8, 4 * ONE_VECTOR)),
    **in_thread_groups("parts", "matrix_in_thread_groups", **_tile(8, 4)),
)
MATRIX = (*MANY_ROWS, *SMALL_TILES, *FEW_ROWS)
"""A product may need any, as its size depends on the input's shape."""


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
