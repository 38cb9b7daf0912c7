"""Definitions of the operators whose weights have a scale for each block, as in language models."""

import math

import numpy as np

from shadercache.graph.building import Builder
from shadercache.graph.definitions.registry import Value, cast, definition
from shadercache.graph.element_types import code_of
from shadercache.graph.model import Array
from shadercache.graph.quantised import Quantised, fields_of
from shadercache.graph.views import axis_in
from shadercache.uniforms.strides import Shape, ceil_div


def _constant(g: Builder, name: str, role: str) -> Array:
    if name not in g.constants:
        raise NotImplementedError(f"{role} that are not constant")
    return g.constants[name]


def _shaped(g: Builder, name: str, role: str, shape: Shape) -> Array:
    """Exporters write these operands flat, too."""
    array = _constant(g, name, role)
    if array.size != math.prod(shape) or (array.ndim == len(shape) and array.shape != shape):
        raise ValueError(f"its {role} have the shape {array.shape}, but its sizes need {shape}")
    return array.reshape(shape)


def _zero_points(g: Builder, zeros: Value | None, shape: Shape, bits: int) -> Array:
    """Bytes are packed as the levels are, along the last axis."""
    if zeros is None:
        return np.full((1,) * len(shape), 2 ** (bits - 1), np.uint8)
    if zeros.dtype != np.uint8:
        return _shaped(g, zeros, "zero points", shape)
    packed = _shaped(g, zeros, "zero points", (*shape[:-1], ceil_div(shape[-1] * bits, 8)))
    return fields_of(packed, bits)[..., : shape[-1]]


def _check(bits: int, block_size: int) -> None:
    if bits not in (2, 4, 8):
        raise NotImplementedError(f"bits={bits}")
    if block_size < 16 or block_size.bit_count() != 1:
        raise ValueError(f"its block_size is {block_size}, which is not a power of two from 16")


@definition("com.microsoft.MatMulNBits")
def matmul_n_bits(
    g: Builder,
    a: Value,
    b: Value,
    scales: Value,
    zeros: Value | None = None,
    groups: Value | None = None,
    bias: Value | None = None,
    *,
    K: int,  # noqa: N803
    N: int,  # noqa: N803
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
    weight_prepacked: int = 0,
) -> str:
    """`accuracy_level` only permits less precision than float32."""
    _check(bits, block_size)
    if weight_prepacked:
        raise NotImplementedError(f"weight_prepacked={weight_prepacked}")
    if b.dtype != np.uint8 or min(K, N) < 1:
        raise ValueError(f"it has {K} by {N} weights in {b.dtype}")
    blocks = ceil_div(K, block_size)
    levels = _shaped(g, b, "weights", (N, blocks, block_size * bits // 8)).reshape(N, -1)
    if groups and (_constant(g, groups, "groups")[:K] != np.arange(K) // block_size).any():
        raise NotImplementedError("a g_idx that reorders its weights")
    factors = _shaped(g, scales, "scales", (N, blocks)), _zero_points(g, zeros, (N, blocks), bits)
    if bias in g.constants and (shape := g.constants[bias].shape) != (N,):
        raise ValueError(f"its bias has the shape {shape}, but its sizes need {(N,)}")
    y = g("MatMul", a, g.keep(Quantised(levels, *factors, K, block_size, bits).T, b))
    return g("Add", y, bias) if bias else y


@definition("com.microsoft.GatherBlockQuantized")
def gather_blocks(
    g: Builder,
    data: Value,
    indices: Value,
    scales: Value,
    zeros: Value | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
    unpacked: int = 0,
) -> str:
    """An index that is out of range gives zeros. The reader marks int4 and uint4 as `unpacked`."""
    _check(bits, block_size)
    levels = _constant(g, data, "data")
    if levels.dtype not in (np.int8, np.uint8) or not levels.size:
        raise ValueError(f"its data is {levels.dtype} of shape {levels.shape}")
    bits = 8 if unpacked else bits
    shape = (*levels.shape[:-1], levels.shape[-1] * 8 // bits)
    gathered, axis = axis_in(gather_axis, len(shape)), axis_in(quantize_axis, len(shape))
    blocked = (*shape[:axis], ceil_div(shape[axis], block_size), *shape[axis + 1 :])
    scale = _shaped(g, scales, "scales", blocked)
    if zeros and bits < 8 and axis != len(shape) - 1:
        raise NotImplementedError("packed zero points whose quantize_axis is not the last")
    if unpacked:
        zero = _shaped(g, zeros, "zero points", blocked) if zeros else np.zeros((1,) * len(shape))
    else:
        zero = _zero_points(g, zeros, blocked, bits)
    if (len(shape), gathered, axis) == (2, 0, 1):
        table = g.keep(Quantised(levels, scale, zero, shape[1], block_size, bits), data)
        return g("Lookup", table, indices, zeros_outside=1, to=code_of(scales.dtype))

    whole = g.constant(fields_of(levels, bits), data)
    factors = (
        g("Along", x.astype("f"), whole, axis=axis, block_size=block_size) for x in (scale, zero)
    )
    rows = _gather_or_zeros(g, g("Dequantize", whole, *factors), shape, indices, gathered)
    return cast(g, rows, scales.dtype)


def _gather_or_zeros(g: Builder, table: str, shape: Shape, indices: str, axis: int) -> str:
    """A slice of zeros is put after the last, and every index out of range is turned to it."""
    blank = np.broadcast_to(np.float32(0), (*shape[:axis], 1, *shape[axis + 1 :]))
    extent, first, given = np.array(shape[axis]), np.array(0), cast(g, indices, np.int64)
    index = g("Add", given, g("Where", g("Less", given, first), extent, first))
    safe = g("Where", g("Less", index, first), extent, g("Min", index, extent))
    return g("Gather", g("Concat", table, blank, axis=axis), safe, axis=axis)
