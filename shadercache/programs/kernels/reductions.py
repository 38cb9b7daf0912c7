"""Kernels that summarise floats along an axis."""

from typing import Any

from shadercache.programs.kernel import Kernel, Tuning
from shadercache.programs.kernels.parts import FLOATS, ONE_VECTOR, in_thread_groups
from shadercache.uniforms import F32, I32, IVEC4, array_of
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
    body=["divide", "walk", "floats", "elementary", "softmax"],
    writes={"y": FLOATS},
    reads={"x": FLOATS, "summaries": FLOATS},
    scalars={**_ROWS, "logarithm": I32},
    **_tunings("rows"),
)

LAYER_NORM = Kernel(
    "layer_norm",
    body=["divide", "walk", "floats", "layer_norm"],
    writes={"y": FLOATS, "sums": FLOATS},
    reads=dict.fromkeys(("x", "summaries", "scale", "bias", "addend"), FLOATS),
    scalars={**_ROWS, "epsilon": F32}
    | dict.fromkeys(("uncentred", "has_scale", "has_bias", "has_addend", "keeps_sums"), I32),
    software=Tuning(ONE_VECTOR, ["single_thread", "rows"], {"MAY_ADD": 0}),
    **in_thread_groups("rows", MAY_ADD=1),
)

MOST_EXCITED_CHANNELS = 1024
"""Each of a workgroup's threads sums at most one quad."""
_STAGES = 3

EXCITE = Kernel(
    "excite",
    body=["divide", "floats", "rounding", "activation", "adding"],
    writes={"y": FLOATS},
    reads=dict.fromkeys(("x", "addend", "sums", "layers"), FLOATS),
    scalars={
        **dict.fromkeys(("origin", "image_strides", "pixel_strides"), IVEC4),
        **dict.fromkeys(
            ("terms", "quads", "group_sizes", "starts", "activations"), array_of(I32, _STAGES)
        ),
        **dict.fromkeys(("alphas", "betas"), array_of(F32, _STAGES)),
        **dict.fromkeys(("stages", "pixels", "share", "shares", "has_addend"), I32),
        "divisor": F32,
    },
    constants={"MOST_CHANNELS": MOST_EXCITED_CHANNELS},
    software=None,
    **in_thread_groups("excite"),
)
