"""Kernels that apply an operator from a table to each element."""

from collections.abc import Sequence
from dataclasses import replace

from shadercache.programs.kernel import Kernel, Tuning
from shadercache.programs.kernels.parts import ACTIVATION, ELEMENT_TYPE, FAULTS, FLOATS, WORDS
from shadercache.uniforms import F32, I32, IVEC4, array_of
from shadercache.uniforms.strides import WALK

_SCALARS = {**WALK, **ACTIVATION, **ELEMENT_TYPE, "splat": IVEC4} | dict.fromkeys(
    ("opcode", "width", "fault"), I32
)

MOST_LINKS = 8
_LINKS = {
    "links": I32,
    "link_codes": array_of(IVEC4, MOST_LINKS),
    **dict.fromkeys(("link_alphas", "link_betas", "link_constants"), array_of(F32, MOST_LINKS)),
    "has_third": I32,
}


def _table(name: str, calls: Sequence[str], element: str, types: Sequence[str] = ()) -> Kernel:
    return Kernel(
        name,
        body=["divide", "walk", "floats", "operation", *calls, name],
        writes={"y": element, **(FAULTS if "fault" in calls else {})},
        reads={"a": element, "b": element, "c": element},
        scalars=_SCALARS,
        varies={"T": types} if types else {},
        software=Tuning(core=["elementwise"]),
        hardware=Tuning(core=["elementwise"]),
    )


# Several small tables, because a model compiles only those that it uses.
ARITHMETIC = replace(
    _table("arithmetic", ["rounding", "activation"], FLOATS),
    scalars=_SCALARS | _LINKS,
    hardware=Tuning(core=["chain"]),
)
FUNCTION = _table("function", ["rounding", "elementary"], FLOATS)
CURVE = _table("curve", ["elementary"], FLOATS)
POWER = _table("power", ["rounding", "elementary"], FLOATS)
TRIGONOMETRY = _table("trigonometry", ["elementary"], FLOATS)
INTEGER = _table("integer", ["fault"], "vec4<T>", ["i32", "u32"])
COMPARISON = _table("comparison", ["ranks"], WORDS)
SELECTION = _table("selection", ["rounding"], WORDS)
CAST = _table("cast", ["fault"], WORDS)

ROTARY = Kernel(
    "rotary",
    body=["divide", "walk", "rotary"],
    writes={"y": "f32"},
    reads={"x": "f32", "cosines": "f32", "sines": "f32"},
    scalars={**WALK, "partner": IVEC4},
)

NOISE = Kernel(
    "noise",
    body=["noise"],
    writes={"y": FLOATS},
    reads={"seed": "u32"},
    scalars={"quads": I32, "is_uniform": I32, "mean": F32, "scale": F32},
)
