"""Kernels that read packed weights: the matrix kernels with other loads, and a table's lookup."""

from dataclasses import replace

from shadercache.programs.kernel import Constant, Kernel
from shadercache.programs.kernels import windows
from shadercache.programs.kernels.parts import FAULTS, WORDS
from shadercache.uniforms import F32, I32, U32
from shadercache.uniforms.strides import WALK

_HALVES = ("blocks", "words", "halves", "weights_halves")
_LEVELS = ("blocks", "words", "weights_levels")
_ZEROS = {"BYTE_ZEROS": 1, "FLOAT_ZEROS": 2}
# A word holds 2 ** WORD_SHIFT channels.
_FORMATS: dict[str, tuple[tuple[str, ...], dict[str, Constant]]] = {
    "float16": (_HALVES, {"WORD_SHIFT": 1, "BFLOAT": False}),
    "bfloat16": (_HALVES, {"WORD_SHIFT": 1, "BFLOAT": True}),
    "int8": (_LEVELS, {"WORD_SHIFT": 2, "BITS": 8, **_ZEROS}),
    "int4": (_LEVELS, {"WORD_SHIFT": 3, "BITS": 4, **_ZEROS}),
}
_LAYOUT = {"block_shift": U32, "zero": F32, "unit": F32} | dict.fromkeys(
    ("panel_size", "blocks", "scales_at", "zeros_at", "zero_kind"), I32
)


def _product(kernel: Kernel, element: str) -> Kernel:
    loads, constants = _FORMATS[element]
    body = [part.replace("few_rows_floats", "few_rows_packed") for part in kernel.body]
    first = body.index(windows.FLOAT_LOADS[0])
    body[first : first + len(windows.FLOAT_LOADS)] = loads
    return replace(
        kernel,
        name=f"{kernel.name}_{element}",
        body=body,
        reads={**kernel.reads, "weights": WORDS},
        scalars={**kernel.scalars, **_LAYOUT},
        constants=constants,
    )


PRODUCTS = {
    element: {plain.kernel: _product(plain.kernel, element)[()] for plain in windows.MATRIX}
    for element in _FORMATS
}
"""By the type of the weights, the program that takes the place of each matrix kernel."""
PACKED_MATRIX = tuple(program for each in PRODUCTS.values() for program in each.values())

LOOKUP = Kernel(
    "gather_packed",
    body=["divide", "walk", "floats", "fault", "index", "lookup"],
    writes={"y": WORDS, **FAULTS},
    reads={"table": "u32", "indices": "i32"},
    scalars={**WALK, **_LAYOUT}
    | dict.fromkeys(("bits", "bfloat", "integers", "fault", "extent", "zeros_outside"), I32),
    constants=_ZEROS,
)
