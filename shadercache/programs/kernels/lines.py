"""Kernels that work along a line of elements of any type, one element at a time."""

from shadercache.programs.kernel import Kernel
from shadercache.programs.kernels.parts import ELEMENT_TYPE, FAULTS, FLOATS
from shadercache.uniforms import I32, IVEC4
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
