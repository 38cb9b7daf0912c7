"""Kernels that summarise floats along an axis."""

from typing import Any

from shadercache.programs.kernel import Kernel, Tuning
from shadercache.programs.kernels.parts import FLOATS, ONE_VECTOR, in_thread_groups
from shadercache.uniforms import F32, I32
from shadercache.uniforms.strides import WALK


def _tunings(core: str) -> dict[str, Any]:
    return {"software": Tuning(ONE_VECTOR, ["single_thread", core]), **in_thread_groups(core)}


REDUCE = Kernel(
    "reduce",
    body=["divide", "walk", "floats", "rounding", "reduce"],
    writes={"y": FLOATS},
    reads={"x": FLOATS},
    scalars={
        **WALK,
        **dict.fromkeys(("opcode", "extent", "chunk", "stride", "across_lanes"), I32),
        "group_size": I32,
        "spacing": I32,
        "identity": F32,
        "divisor": F32,
    },
    **_tunings("chunks"),
)

_ROWS = {**WALK, **dict.fromkeys(("width", "chunk", "chunks", "only_summarise", "group_size"), I32)}

SOFTMAX = Kernel(
    "softmax",
    body=["divide", "walk", "floats", "softmax"],
    writes={"y": FLOATS},
    reads={"x": FLOATS, "summaries": FLOATS},
    scalars={**_ROWS, "logarithm": I32},
    **_tunings("rows"),
)

LAYER_NORM = Kernel(
    "layer_norm",
    body=["divide", "walk", "floats", "layer_norm"],
    writes={"y": FLOATS},
    reads={"x": FLOATS, "summaries": FLOATS, "scale": FLOATS, "bias": FLOATS},
    scalars={**_ROWS, "epsilon": F32, "uncentred": I32, "has_scale": I32, "has_bias": I32},
    **_tunings("rows"),
)
