"""A constant matrix of 8 bits or fewer, which preparing a model need not widen to floats."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from shadercache.uniforms.strides import Shape, ceil_div

_Array = np.ndarray[Any, np.dtype[Any]]

SMALLEST_BLOCK = 8
"""The kernels take so many neighbouring weights at a time, with one scale."""
_SMALLEST_MATRIX = 1024


class Encoding(NamedTuple):
    """The form in which the device holds a packed weight."""

    element: str
    block: int = 0
    """How many channels share a scale, or 0 for all."""
    zeros: str = ""
    """The type of its zero points, unless they all equal `zero`."""
    zero: float = 0.0
    unit: float = 1.0
    """The power of two in which a float16 counts."""
    skipped: int = 0
    """How many words lie before its scales: those of other weights with the same levels."""


def fields_of(packed: _Array, bits: int) -> _Array:
    """Return the numbers of so many bits that lie along the last axis, the lowest bits first."""
    if bits == 8:
        return packed
    fields = np.empty((*packed.shape, 8 // bits), np.uint8)
    for place in range(8 // bits):
        np.bitwise_and(packed >> (bits * place), 2**bits - 1, out=fields[..., place])
    return fields.reshape((*packed.shape[:-1], packed.shape[-1] * (8 // bits)))


@dataclass(frozen=True, eq=False)
class Quantised:
    """A matrix of `(level - zero) * scale`. Its lines are cut into blocks that share those two."""

    levels: _Array
    """A row of bytes for each line. Only levels of 8 bits may be signed."""
    scales: _Array
    zeros: _Array
    """Each of these two broadcasts to (lines, blocks)."""
    depth: int
    """The length of a line."""
    block: int
    bits: int = 8
    transposed: bool = False
    """Whether the lines are the columns."""

    @property
    def shape(self) -> Shape:
        return (len(self.levels), self.depth)[:: -1 if self.transposed else 1]

    @property
    def size(self) -> int:
        return len(self.levels) * self.depth

    @property
    def blocks(self) -> int:
        return ceil_div(self.depth, self.block)

    @property
    def T(self) -> "Quantised":  # noqa: N802
        return replace(self, transposed=not self.transposed)

    def in_rows(self) -> "Quantised | None":
        """Return the same matrix with its rows as lines, if the kernels can read it so."""
        if not self.transposed:
            regular = self.block >= SMALLEST_BLOCK and self.block.bit_count() == 1
            return self if regular or self.blocks == 1 else None
        if self.bits == 8 and self.scales.size == self.zeros.size == 1:
            lines = len(self.levels)
            return Quantised(self.levels[:, : self.depth].T, self.scales, self.zeros, lines, lines)
        return None

    def part(self, axis: int, start: int, end: int) -> "Quantised":
        """Return a slice along an axis. A line is cut only where a block and a byte begin."""
        end, across = min(end, self.shape[axis]), axis == self.transposed

        def cut(x: _Array, step: int) -> _Array:
            if across:
                return x if len(x) == 1 else x[start:end]
            return x if x.shape[1] == 1 else x[:, start // step : ceil_div(end, step)]

        return replace(
            self,
            levels=cut(self.levels, 8 // self.bits),
            scales=cut(self.scales, self.block),
            zeros=cut(self.zeros, self.block),
            depth=self.depth if across else end - start,
        )

    def widened(self) -> _Array:
        def spread(factors: _Array) -> _Array:
            floats = factors.astype(np.float32)
            return (
                floats if floats.shape[1] == 1 else floats[:, np.arange(self.depth) // self.block]
            )

        levels = fields_of(self.levels, self.bits)[:, : self.depth]
        with np.errstate(all="ignore"):
            values: _Array = (levels - spread(self.zeros)) * spread(self.scales)
        return values.T if self.transposed else values


def as_quantised(
    levels: _Array | None, scales: _Array | None, zeros: _Array | None, axis: int, block: int
) -> Quantised | None:
    """Return what a DequantizeLinear gives, if its operands are known and make a large matrix."""
    if levels is None or scales is None or zeros is None or levels.size < _SMALLEST_MATRIX:
        return None
    if levels.dtype not in (np.int8, np.uint8) or levels.ndim != 2 or not -2 <= axis < 2:
        return None
    # Blocks lie along the axis. Without any, each place on it is a line with a scale of its own.
    transposed = axis % 2 == (0 if block else 1)
    rows = levels.T if transposed else levels
    lines, depth = rows.shape
    factors = []
    for x in (scales, zeros):
        if x.size == 1 or (not block and x.shape == (lines,)):
            factors.append(x.reshape(-1, 1))
        elif block > 0 and x.shape[:: -1 if transposed else 1] == (lines, ceil_div(depth, block)):
            factors.append(x.T if transposed else x)
        else:
            return None
    return Quantised(rows, factors[0], factors[1], depth, max(block, 0) or depth, 8, transposed)


def requantised(lines: _Array) -> Quantised | None:
    """Return bytes and a scale for each line that give exactly these floats, if any are found.

    This undoes the dequantising of a weight that passes had to see as floats.
    """
    top = np.abs(lines).max(axis=1, keepdims=True)
    levels, scales = np.empty(lines.shape, np.int16), np.empty_like(top)
    left = np.arange(len(lines))
    for guess in _likely_scales(lines, top):
        tried = left[(top[left] <= 255 * guess[left])[:, 0]]
        values, scale = lines[tried], guess[tried]
        whole = np.rint(values / scale)
        exact = (whole * scale == values).all(axis=1)
        levels[tried[exact]], scales[tried[exact]] = whole[exact], scale[exact]
        left = np.setdiff1d(left, tried[exact], assume_unique=True)
    if left.size or not np.isfinite(top).all():
        return None
    low, high, depth = levels.min(axis=1, keepdims=True), levels.max(), lines.shape[1]
    if low.min() >= -128 and high < 128:
        return Quantised(levels.astype(np.int8), scales, np.zeros((1, 1)), depth, depth)
    levels -= low
    return (
        Quantised(levels.astype("u1"), scales, -low, depth, depth) if levels.max() < 256 else None
    )


def _likely_scales(lines: _Array, top: _Array) -> Iterator[_Array]:
    """A quantiser spreads a line over all its levels, or else level 1 occurs in it."""
    least = np.abs(lines).min(axis=1, keepdims=True, where=lines != 0, initial=np.inf)
    yield from (np.full_like(top, least.min()), least, np.ones_like(top))
    span = lines.max(axis=1, keepdims=True, initial=0) - lines.min(axis=1, keepdims=True, initial=0)
    for near in (top / 127, span / 255, top / 128):
        yield from (near, np.nextafter(near, 0), np.nextafter(near, np.inf))
