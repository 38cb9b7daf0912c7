"""The definition of DequantizePacked, which reads blocks in the formats of GGUF files.

Those of 32 elements are decoded by looking bytes up in tables, on the host or on the device.
ONNX's own decoder reads the others, which must be constant.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shadercache.graph.building import Builder
from shadercache.graph.definitions.registry import Value, cast, definition
from shadercache.graph.element_types import code_of, dtype_of
from shadercache.graph.model import Array
from shadercache.graph.quantised import Quantised, fields_of

_BLOCK = 32
_BYTES = np.arange(256, dtype=np.uint8)
_E2M1 = (0, 1, 2, 3, 4, 6, 8, 12)


class _Format(NamedTuple):
    """A block has its scale, what the flags add, and at its end the levels."""

    size: int
    """In bytes."""
    values: Sequence[int]
    """What each level stands for, before it is scaled."""
    has_minimum: bool = False
    has_fifth_bits: bool = False

    @property
    def bits(self) -> int:
        return 8 if len(self.values) == 256 else 4


_FORMATS = {
    "gguf:q4_0": _Format(18, range(-8, 8)),
    "gguf:q4_1": _Format(20, range(16), has_minimum=True),
    "gguf:q5_0": _Format(22, range(-16, 0), has_fifth_bits=True),
    "gguf:q5_1": _Format(24, range(16), has_minimum=True, has_fifth_bits=True),
    "gguf:q8_0": _Format(34, _BYTES.view(np.int8).tolist()),
    "gguf:q8_1": _Format(36, _BYTES.view(np.int8).tolist()),
    "gguf:iq4_nl": _Format(
        18, (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
    ),
    "gguf:mxfp4": _Format(17, (*_E2M1, *(-value for value in _E2M1))),
}
_KEPT_PACKED = ("gguf:q4_0", "gguf:q8_0", "gguf:q8_1")


@definition("DequantizePacked")
def dequantize_packed(
    g: Builder, x: Value, *, format: str, shape: Sequence[int], output_dtype: int = 1
) -> str:
    dtype, content, known = (
        dtype_of(output_dtype, "its result"),
        g.constants.get(x),
        _FORMATS.get(format),
    )
    if x.dtype != np.uint8 or dtype.kind != "f" or min(shape) < 0:
        raise ValueError(f"it turns {x.dtype} into {dtype} of shape {shape}")
    if not known:
        return cast(g, g.constant(_decoded_by_onnx(content, format, shape), x), dtype)
    if shape[-1] % _BLOCK:
        raise ValueError(f"the rows of the shape {shape} are not whole blocks of {_BLOCK}")
    count = math.prod(shape) // _BLOCK
    if content is not None and content.shape != (count * known.size,):
        raise ValueError(f"{content.size:,} bytes are not {format} of shape {shape}")
    if content is not None and count and len(shape) == 2 and format in _KEPT_PACKED:
        return cast(g, g.keep(_matrix(content.reshape(shape[0], -1, known.size), known), x), dtype)
    blocks = g("Reshape", cast(g, x, np.int32), np.array([count, known.size]), allowzero=1)
    return cast(g, g("Reshape", _decoded(g, blocks, known), np.array(shape), allowzero=1), dtype)


def _matrix(blocks: Array, known: _Format) -> Quantised:
    lines, count, _ = blocks.shape
    scales = np.ascontiguousarray(blocks[..., :2]).view(np.float16)[..., 0]
    if known.bits == 8:
        levels, zero = blocks[..., -_BLOCK:].view(np.int8), 0
    else:  # A byte holds a level from each half of its block, and the kernels want neighbours.
        apart = np.concatenate([blocks[..., 2:] & 15, blocks[..., 2:] >> 4], axis=-1)
        levels, zero = apart[..., ::2] | apart[..., 1::2] << 4, 8
    zeros = np.full((1, 1), zero)
    return Quantised(levels.reshape(lines, -1), scales, zeros, count * _BLOCK, _BLOCK, known.bits)


def _decoded(g: Builder, blocks: str, known: _Format) -> str:
    def at(start: int, end: int) -> str:
        return g("Slice", blocks, np.array([start]), np.array([end]), np.array([1]))

    def look_up(table: Array, indices: str) -> str:
        return g("Gather", table.astype(np.float32), indices)

    def half(start: int) -> str:
        high = g("Mul", at(start + 1, start + 2), np.array(256, np.int32))
        every_half = np.arange(2**16, dtype=np.uint16).view(np.float16)
        return look_up(every_half, g("Add", at(start, start + 1), high))

    first_level, values = known.size - _BLOCK * known.bits // 8, np.array(known.values)
    fields = fields_of(_BYTES.reshape(-1, 1), known.bits).T
    y = g("Concat", *(look_up(values[x], at(first_level, known.size)) for x in fields), axis=1)
    if known.has_fifth_bits:
        bits = look_up(16 * fields_of(_BYTES.reshape(-1, 1), 1), at(first_level - 4, first_level))
        y = g("Add", y, g("Flatten", bits))
    if first_level == 1:  # The scale is a bare exponent, and the values are doubled.
        return g("Mul", y, look_up(2.0 ** np.arange(-128, 128), at(0, 1)))
    y = g("Mul", y, half(0))
    return g("Add", y, half(2)) if known.has_minimum else y


def _decoded_by_onnx(content: Array | None, format: str, shape: Sequence[int]) -> Array:
    if content is None:
        raise NotImplementedError(f"format={format!r} on data that is not constant")
    from onnx import helper  # It takes a second to import.
    from onnx.reference import ReferenceEvaluator

    node = helper.make_node(
        "DequantizePacked",
        ["x"],
        ["y"],
        format=format,
        shape=shape,
        output_dtype=code_of(np.float32),
    )
    (values,) = ReferenceEvaluator(node).run(None, {"x": content})
    return np.asarray(values)
