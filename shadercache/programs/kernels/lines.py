"""Kernels that work along a line of elements of any type, one element at a time."""

from shadercache.programs.kernel import Kernel, Tuning
from shadercache.programs.kernels.parts import ELEMENT_TYPE, FAULTS, FLOATS
from shadercache.uniforms import F32, I32, IVEC4
from shadercache.uniforms.strides import WALK

_COMBINING = ("divide", "walk", "floats", "fault", "ranks", "combine")
_COMBINATION = {**WALK, **ELEMENT_TYPE, "opcode": I32, "overflow": I32, "extent": I32}

SCAN = Kernel(
    "scan",
    body=[*_COMBINING, "scan"],
    writes={"y": "u32", **FAULTS},
    reads={"x": "u32", "totals": "u32"},
    scalars={**_COMBINATION, "along": IVEC4, "chunk": I32, "has_totals": I32},
)

SCATTER = Kernel(
    "scatter",
    body=[*_COMBINING, "index", "scatter"],
    writes={"y": "u32", **FAULTS},
    reads={"updates": "u32", "indices": "i32"},
    scalars={**_COMBINATION, "stride": I32, "fault": I32},
)

MERGE = Kernel(
    "merge",
    body=["divide", "walk", "floats", "ranks", "merge"],
    writes={"y": "i32"},
    reads={"x": "u32", "runs": "i32"},
    scalars=WALK | dict.fromkeys(("kind", "largest", "extent", "stride", "span", "k"), I32),
)

SUPPRESS = Kernel(
    "suppress",
    body=["divide", "walk", "floats", "rounding", "suppress"],
    writes={"kept": "u32"},
    reads={"boxes": FLOATS, "order": "i32", "threshold": "f32"},
    scalars=WALK | dict.fromkeys(("centred", "first", "end", "ranks"), I32),
)

LARGEST_STATE = 256

RECURRENT = Kernel(
    "recurrent",
    body=["floats", "elementary", "recurrent"],
    writes={"y": FLOATS, "states": FLOATS},
    reads={"given": FLOATS, "weights": FLOATS, "bias": FLOATS, "lengths": "i32"},
    scalars={
        **dict.fromkeys(
            ("size", "quads", "gates", "sequences", "first", "turns", "direction"), I32
        ),
        **dict.fromkeys(("given_start", "given_time", "given_gate", "given_sequence"), I32),
        **dict.fromkeys(("weights_start", "weights_gate", "bias_start", "bias_gate"), I32),
        **dict.fromkeys(("y_start", "y_time", "has_bias", "has_lengths"), I32),
        "cell_clip": F32,
    },
    constants={"MOST_QUADS": LARGEST_STATE // 4, "MOST_SUMS": LARGEST_STATE},
    software=Tuning(LARGEST_STATE // 4),
    hardware=Tuning(LARGEST_STATE),
)
