"""How packed weights lie in 32-bit words. No other module knows the size of their elements.

A matrix is given as lines: the columns of a product's weights, or the rows of a table. A word holds
neighbouring channels of one line, the first in its lowest bits. Sixteen lines form a panel, whose
words take turns, as float32 weights do. After the levels come their scales, and their zero points.
Weights that differ only in those two share the levels.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from shadercache.graph.model import Array
from shadercache.graph.quantised import SMALLEST_BLOCK, Encoding, Quantised, fields_of, requantised
from shadercache.uniforms.strides import Shape, ceil_div, round_up

PANEL = 16
BITS = {"float32": 32, "float16": 16, "bfloat16": 16, "int8": 8, "int4": 4}
_ZERO_KINDS = ("", "uint8", "float32")
_ONE_BLOCK = 28
"""As a block's shift, it is longer than any panel."""
_SAMPLES = 4096


class Layout(NamedTuple):
    """Where the parts of a packed weight are."""

    encoding: Encoding
    lines: Shape
    """Its shape as (*batch, lines, *taps, channels)."""
    spatial_axes: int = 0

    @property
    def shape(self) -> Shape:
        """The shape of its panels, if they were floats."""
        *outer, channels = self.lines
        at = len(outer) - self.spatial_axes - 1
        outer[at] = ceil_div(outer[at], PANEL)
        return (*outer, round_up(channels, SMALLEST_BLOCK), PANEL)

    @property
    def words(self) -> int:
        return self._sections()[-1]

    @property
    def level_words(self) -> int:
        return math.prod(self.shape) * BITS[self.encoding.element] // 32

    def after(self, other: "Layout") -> "Layout":
        """Return the layout that shares the other's levels, and has its scales after them all."""
        skipped = other.words - other.level_words
        return self._replace(encoding=self.encoding._replace(skipped=skipped))

    def scalars(self) -> dict[str, Any]:
        """The kernels count in vectors of four words, or in quads of weights."""
        encoding, (scales_at, zeros_at, _) = self.encoding, self._sections()
        return {
            "panel_size": math.prod(self.shape[-2 - self.spatial_axes :]) // 4,
            "blocks": self._blocks(),
            "block_shift": encoding.block.bit_length() + 1 if encoding.block else _ONE_BLOCK,
            "scales_at": scales_at // 4,
            "zeros_at": zeros_at // 4,
            "zero_kind": _ZERO_KINDS.index(encoding.zeros),
            "zero": encoding.zero,
            "unit": encoding.unit,
        }

    def _blocks(self) -> int:
        return ceil_div(self.lines[-1], self.encoding.block) if self.encoding.block else 1

    def _sections(self) -> tuple[int, int, int]:
        """Where the scales begin, where the zero points do, and where those end."""
        start = self.level_words + self.encoding.skipped
        lines = math.prod(self.shape[: -2 - self.spatial_axes]) * PANEL
        scales = lines * self._blocks() if BITS[self.encoding.element] < 16 else 0
        zeros = {"": 0, "uint8": scales // 4, "float32": scales}[self.encoding.zeros]
        return start, start + scales, start + scales + zeros


def exact_forms(lines: Array, spatial_axes: int) -> Iterator[tuple[Array | Quantised, Encoding]]:
    """Yield each form of fewer bits that loses nothing of these floats, the smallest first."""
    depth = math.prod(lines.shape[-1 - spatial_axes :])
    with np.errstate(all="ignore"):
        first = lines.flat[: depth * ceil_div(_SAMPLES, depth)].reshape(-1, depth)
        levels = requantised(first) and requantised(lines.reshape(-1, depth))
    if levels:
        yield levels, encoding_of(levels, element_of(levels))
    if encoding := _as_halves(first) and _as_halves(lines):
        yield lines, encoding


def element_of(weights: Quantised) -> str:
    levels, low = weights.levels, -8 if weights.levels.dtype.kind == "i" else 0
    return "int4" if weights.bits < 8 or low <= levels.min() <= levels.max() < low + 16 else "int8"


def encoding_of(weights: Quantised, element: str) -> Encoding:
    block, zeros = weights.block * (weights.blocks > 1), _zeros(weights, element)
    if (zeros == zeros.flat[0]).all():
        return Encoding(element, block, zero=float(zeros.flat[0]))
    whole = np.array_equal(zeros, zeros.round().clip(0, 255))
    return Encoding(element, block, "uint8" if whole else "float32")


def _as_halves(x: Array) -> Encoding | None:
    """The kernels read only finite, normal float16, so a unit must bring every size among those."""
    bits = x.view(np.uint32)
    used = np.bitwise_or.reduce(bits, axis=None)
    if not used & 0xFFFF:
        return Encoding("bfloat16")
    if used & 0x1FFF:
        return None
    sizes, half = bits & 0x7FFFFFFF, np.finfo(np.float16)
    largest = float(sizes.max().view(np.float32))
    sizes -= 1  # Zero wraps around, and so is not the least.
    least = float((sizes.min() + 1).view(np.float32))
    for unit in (2.0**exponent for exponent in range(-half.nmant, 1)):
        if unit * float(half.tiny) <= least <= largest <= unit * float(half.max):
            return Encoding("float16", unit=unit)
    return None


def _offset(weights: Quantised, element: str) -> int:
    """What is added to signed levels, as the kernels read unsigned ones."""
    return 1 << (BITS[element] - 1) if weights.levels.dtype.kind == "i" else 0


def _zeros(weights: Quantised, element: str) -> Array:
    return weights.zeros.astype(np.float32) + _offset(weights, element)


def encode(sharers: Sequence[tuple[Array | Quantised, Layout]]) -> Array:
    """Return the words of weights that have their layout's lines, or as many in a matrix.

    If there are several, they have the same levels, and each layout is `after` the one before.
    """
    weights, layout = sharers[0]
    element = layout.encoding.element
    if isinstance(weights, Quantised):
        parts = [_in_panels(_levels(weights, layout), layout, 8 // BITS[element])]
        parts += [x for y, at in sharers if isinstance(y, Quantised) for x in _factors(y, at)]
        return np.concatenate([np.ascontiguousarray(x).reshape(-1).view(np.uint32) for x in parts])
    if element == "bfloat16":
        weights = (weights.view(np.uint32) >> 16).astype(np.uint16)
    elif element == "float16":
        weights = (weights / layout.encoding.unit).astype(np.float16)
    return _in_panels(weights, layout, 1)


def _factors(weights: Quantised, layout: Layout) -> Iterator[Array]:
    """Yield the scales, and the zero points if they differ."""
    *batch, lines = layout.lines[: -1 - layout.spatial_axes]
    zeros = _zeros(weights, layout.encoding.element)

    def by_block(factors: Array, dtype: str) -> Array:
        padded = np.zeros((*batch, round_up(lines, PANEL), weights.blocks), dtype)
        every = np.broadcast_to(factors, (len(weights.levels), weights.blocks))
        padded[..., :lines, :] = every.reshape((*batch, lines, -1))
        return padded.reshape(-1, PANEL, weights.blocks).transpose(0, 2, 1)

    yield by_block(weights.scales, "f4")
    if layout.encoding.zeros == "float32":
        yield by_block(zeros, "f4")
    elif layout.encoding.zeros:  # A word has a byte for each quad of a panel.
        yield by_block(zeros, "u1").reshape(-1, 4, 4).transpose(0, 2, 1)


def _levels(weights: Quantised, layout: Layout) -> Array:
    """Return unsigned levels in the layout's lines, two to a byte if they have four bits."""
    element, depth = layout.encoding.element, weights.depth
    if weights.bits == 4:
        return weights.levels[:, : ceil_div(depth, 2)]
    levels = fields_of(weights.levels, weights.bits)[:, :depth].view(np.uint8)
    if offset := _offset(weights, element):
        levels = levels + np.uint8(offset)
    levels = levels.reshape(layout.lines)
    if element == "int8":
        return levels
    pairs = levels[..., ::2].copy()
    pairs[..., : layout.lines[-1] // 2] |= levels[..., 1::2] << 4
    return pairs


def _in_panels(x: Array, layout: Layout, channels_per_element: int) -> Array:
    *outer, channels, _ = layout.shape
    at = len(outer) - layout.spatial_axes - 1
    outer[at] *= PANEL
    shape = (*outer, channels // channels_per_element)
    if x.shape != shape or not x.flags.c_contiguous:
        padded = np.zeros(shape, x.dtype)
        padded[tuple(map(slice, x.shape))] = x
        x = padded
    words = x.reshape(math.prod(outer[: at + 1]) // PANEL, PANEL, -1).view(np.uint32)
    return np.ascontiguousarray(words.transpose(0, 2, 1)).reshape(-1)
