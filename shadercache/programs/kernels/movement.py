"""Kernels that move elements."""

from shadercache.programs.kernel import Kernel
from shadercache.programs.kernels.parts import FAULTS, FLOATS
from shadercache.uniforms import I32, IVEC4
from shadercache.uniforms.strides import WALK

COPY = Kernel(
    "copy",
    body=["divide", "walk", "copy"],
    writes={"y": "u32"},
    reads={"x": "u32"},
    scalars=WALK,
)

JOIN = Kernel(
    "join",
    body=["divide", "walk", "join"],
    writes={"y": "u32"},
    reads={"first": "u32", "second": "u32"},
    scalars={**WALK, "boundary": I32, "stride": I32},
    software=None,
)

GATHER = Kernel(
    "gather",
    body=["divide", "walk", "fault", "index", "gather"],
    writes={"y": "u32", **FAULTS},
    reads={"x": "u32", "indices": "i32"},
    scalars={**WALK, "fault": I32, "extent": I32, "stride": I32, "panel_gap": I32},
)


RESAMPLE = Kernel(
    "resample",
    body=["divide", "walk", "resample"],
    writes={"y": FLOATS},
    reads={"x": FLOATS, "sources": "i32", "weights": "f32"},
    scalars={**WALK, "taps": I32, "stride": I32},
)

GRID_SAMPLE = Kernel(
    "grid_sample",
    body=["divide", "walk", "floats", "taps", "grid_sample"],
    writes={"y": "f32"},
    reads={"x": "f32", "grid": "f32"},
    scalars=WALK
    | dict.fromkeys(("input_size", "x_strides", "taps"), IVEC4)
    | dict.fromkeys(("rank", "grid_stride", "padding", "align_corners"), I32),
)
