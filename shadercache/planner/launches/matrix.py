"""Launches of the matrix core, and the layout of its weights."""

import math
from typing import TypeVar

import numpy as np

from shadercache.graph import Array
from shadercache.planner.launches import LOOP_LIMIT
from shadercache.planner.launches.elementwise import scalar
from shadercache.planner.launches.epilogue import Epilogue
from shadercache.planner.launches.im2col import im2col
from shadercache.planner.launches.window import Window, spatial_vector
from shadercache.planner.tensor import Tensor
from shadercache.programs import Kernel
from shadercache.programs.kernels.windows import FEW_ROWS, MANY_ROWS
from shadercache.uniforms.strides import Shape, ceil_div, collapse, round_up, walk

Weights = TypeVar("Weights", Array, Tensor)

PANEL = 16
_FEW_ROWS = 16
"""Up to here, the larger tile would be at least half empty."""
# So few results make under 16 large tiles, which leave most of a GPU idle during a long sum.
_FEW_RESULTS = 16 * 64 * 64
_LONG_SUM = 512
_MOST_CHANNELS = LOOP_LIMIT
_MOST_TERMS = LOOP_LIMIT // 2
"""A term may take a turn of three loops."""
_TERM_COST = 5
"""In software, a term's weights and multiply-adds take as long as loading so many of its rows."""
_SMALLEST_BINDING = 2**25
"""In floats, as WebGPU guarantees it."""


def panels(weights: Weights, spatial_axes: int = 0) -> Weights:
    """From (*batch, *taps, channels, columns) to (*batch, panel, *taps, channels, 16).

    Channels are padded with zeros to a multiple of four. Constant weights are stored in this order,
    so that a thread reads them in one sweep; computed ones are only viewed in it.
    """
    *outer, channels, columns = weights.shape
    shape: tuple[int, ...] = (*outer, round_up(channels, 4), round_up(columns, PANEL))
    padded = _padded(weights, shape).reshape((*shape[:-1], shape[-1] // PANEL, PANEL))
    order = list(range(len(shape) + 1))
    order.insert(len(outer) - spatial_axes, order.pop(-2))
    return padded.transpose(order)


def _padded(weights: Weights, shape: tuple[int, ...]) -> Weights:
    corner = tuple(map(slice, weights.shape))
    if isinstance(weights, np.ndarray):
        if weights.shape == shape:
            return weights
        array = np.zeros(shape, weights.dtype)
        array[corner] = weights
        return array
    offsets = (weights.offset, *weights.strides[:-1])
    if weights.shape == shape and weights.strides[-1] == 1 and not any(n % PANEL for n in offsets):
        return weights
    tensor = weights.new(shape)
    # Spare columns give results that are never stored, so only spare channels need their zeros.
    if (channels := weights.shape[-2]) < shape[-2]:
        tensor.narrow(-2, channels, shape[-2]).assign(scalar(weights, 0))
    tensor[corner].assign(weights)
    return tensor


def slabs_of(x: Tensor, weights: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Cut a product along its depth, where padding would take the weights past a binding."""
    *batch, depth, columns = weights.shape
    channel = max(1, math.prod(batch) * round_up(columns, PANEL))
    thickness = max(4, _SMALLEST_BINDING // channel // 4 * 4)
    if depth <= thickness:
        return [(x, weights)]
    return [
        (x.narrow(-1, start, start + thickness), weights.narrow(-2, start, start + thickness))
        for start in range(0, depth, thickness)
    ]


def multiply(
    y: Tensor, x: Tensor, weights: Tensor, window: Window, epilogue: Epilogue, scale: float = 1.0
) -> None:
    """Fill `y`, of (*batch, images, *spatial, columns), from `x`, whose last axis is channels.

    Both are in rows. `weights` are panels, and the bias has the shape (*batch, columns). Sums are
    multiplied by `scale` before the epilogue.
    """
    if not y.size:
        return
    tape = y.tape
    batch = y.ndim - len(window.taps) - 2
    software = tape.target.kernel_class == "software"
    few = software and window.taps and math.prod(y.shape[batch:-1]) <= _FEW_ROWS
    if few and (operands := im2col(y, x, weights, window)):
        (y, x, weights), window = operands, Window()
    size, channels = y.shape[batch:-1], x.shape[-1]
    kernel = _kernel_for(y, math.prod(size), channels, window)
    tile = kernel.tuning(tape.target).constants
    slides = software and _sliding_pays(size, window, tile["TILE_ROWS"])
    spare_rows = -size[-1] % 4 if slides else 0
    size = (*size[:-1], size[-1] + spare_rows)
    rows = math.prod(size)
    down, across = ceil_div(rows, tile["TILE_ROWS"]), ceil_div(y.shape[-1], tile["TILE_COLUMNS"])
    most_taps = _MOST_TERMS // ceil_div(min(channels, _MOST_CHANNELS), 4)
    pieces = [
        (first_channel, *piece)
        for first_channel in range(0, channels, _MOST_CHANNELS)
        for piece in window.pieces(most_taps)
    ]
    # The kernel counts in vectors of four floats.
    y_strides = [stride // 4 for stride in y.strides]
    x_strides = [stride // 4 for stride in x.strides]
    weight_strides = [stride // 4 for stride in weights.strides]
    bias = epilogue.bias
    bias_strides = [stride // 4 for stride in bias.strides] if bias else [0] * batch
    strides = list(zip(y_strides, x_strides, weight_strides, bias_strides, strict=False))
    batch_axes = collapse([(y.shape[axis], strides[axis]) for axis in reversed(range(batch))])

    for (first_channel, box, piece), target, finish in epilogue.chain(pieces, y):
        weights_at = weights[(slice(None),) * (batch + 1) + box].offset if box else weights.offset
        origin = (
            y.offset // 4,
            (x.offset + first_channel) // 4,
            weights_at // 4 + first_channel * weight_strides[-2],
            bias.offset // 4 if bias else 0,
        )
        products, scalars = walk(batch_axes, origin)
        scalars |= piece.scalars(x.shape[batch:-1], size)
        scalars |= finish.scalars()
        scalars |= {
            "y_strides": spatial_vector(y_strides[batch:-1], 0),
            "x_strides": spatial_vector(x_strides[batch:-1], 0),
            "weight_strides": spatial_vector(
                [weight_strides[-2], *weight_strides[batch + 1 : -2]], 0
            ),
            "panel_stride": weight_strides[batch],
            "tiles_across": across,
            "tiles_down": down,
            "scale": scale,
            "rows": rows,
            "spare_rows": spare_rows,
            "phases": piece.phases if slides else math.prod(piece.taps[-1:]),
            "depth": min(channels - first_channel, _MOST_CHANNELS),
            "quads": ceil_div(y.shape[-1], 4),
        }
        arrays = (target.storage, x.storage, weights.storage, *finish.arrays(x.storage))
        tape.launch(kernel[()], arrays, scalars, products * down * across)


def _kernel_for(y: Tensor, rows: int, channels: int, window: Window) -> Kernel:
    if y.tape.target.kernel_class == "software":
        return FEW_ROWS if rows <= _FEW_ROWS and not window.taps else MANY_ROWS
    starved = y.size < _FEW_RESULTS and channels * math.prod(window.taps) >= _LONG_SUM
    return FEW_ROWS if rows <= _FEW_ROWS or starved else MANY_ROWS


def _sliding_pays(size: Shape, window: Window, tile_rows: int) -> bool:
    """Sliding saves loads, but pads each line of the output to a multiple of four rows."""
    taps, lines = math.prod(window.taps[-1:]), math.prod(size[:-1])

    def cost(width: int, loads: int) -> int:
        return ceil_div(lines * width, tile_rows) * (_TERM_COST * taps + loads)

    return cost(round_up(size[-1], 4), taps + 3 * window.phases) < cost(size[-1], 4 * taps)
