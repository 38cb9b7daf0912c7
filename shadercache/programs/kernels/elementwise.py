"""Kernels that apply an operator from a table to each element."""

from collections.abc import Mapping, Sequence

from shadercache.programs.kernel import Kernel
from shadercache.programs.kernels.parts import ACTIVATION, FAULTS, FLOATS, WORDS
from shadercache.uniforms import F32, I32, IVEC4, U32, FieldType
from shadercache.uniforms.strides import WALK


def _elementwise(
    table: str,
    calls: Sequence[str],
    element: str,
    scalars: Mapping[str, FieldType],
    types: Sequence[str] = (),
) -> Kernel:
    can_fault = "fault" in calls
    return Kernel(
        table,
        body=["divide", "walk", *calls, table, "elementwise"],
        writes={"y": element, **(FAULTS if can_fault else {})},
        reads={"a": element, "b": element, "c": element},
        scalars={**WALK, "opcode": I32, "splat": IVEC4, "width": I32, **scalars},
        varies={"T": types} if types else {},
    )


ARITHMETIC = _elementwise("arithmetic", ["floats", "activation"], FLOATS, ACTIVATION)
FUNCTION = _elementwise("function", ["floats"], FLOATS, {"alpha": F32, "beta": F32})
INTEGER = _elementwise(
    "integer", ["fault"], "vec4<T>", {"fault": I32, "spare_bits": U32, "wide": I32}, ["i32", "u32"]
)
CAST = _elementwise(
    "cast", ["floats", "fault"], WORDS, {"fault": I32, "source": I32, "spare_bits": U32}
)
