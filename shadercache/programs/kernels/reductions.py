"""Kernels that summarise floats along an axis."""

from shadercache.programs.kernel import Kernel
from shadercache.programs.kernels.parts import FLOATS, ONE_VECTOR
from shadercache.uniforms import F32, I32
from shadercache.uniforms.strides import WALK

REDUCE = Kernel(
    "reduce",
    body=["divide", "walk", "floats", "reduce"],
    writes={"y": FLOATS},
    reads={"x": FLOATS},
    scalars={
        **WALK,
        **dict.fromkeys(("opcode", "extent", "chunk", "stride", "across_lanes"), I32),
        "identity": F32,
        "scale": F32,
    },
    software_lanes=ONE_VECTOR,
)

_ROWS = {**WALK, **dict.fromkeys(("width", "chunk", "chunks", "only_summarise"), I32)}

SOFTMAX = Kernel(
    "softmax",
    body=["divide", "walk", "floats", "softmax", "rows"],
    writes={"y": FLOATS},
    reads={"x": FLOATS, "summaries": FLOATS},
    scalars={**_ROWS, "logarithm": I32},
    software_lanes=ONE_VECTOR,
)

LAYER_NORM = Kernel(
    "layer_norm",
    body=["divide", "walk", "floats", "layer_norm", "rows"],
    writes={"y": FLOATS},
    reads={"x": FLOATS, "summaries": FLOATS, "scale": FLOATS, "bias": FLOATS},
    scalars={**_ROWS, "epsilon": F32, "uncentred": I32, "has_scale": I32, "has_bias": I32},
    software_lanes=ONE_VECTOR,
)
