"""Launches of the matrix core, and the layout of its weights."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from shadercache.graph import Array
from shadercache.planner.encoding import PANEL, Layout
from shadercache.planner.launches import LOOP_LIMIT, tiling
from shadercache.planner.launches.elementwise import scalar
from shadercache.planner.launches.epilogue import Epilogue
from shadercache.planner.launches.im2col import im2col
from shadercache.planner.launches.thread_groups import power_of_two, thread_group_size
from shadercache.planner.launches.tiling import Size, Tiling
from shadercache.planner.launches.window import Window, spatial_vector
from shadercache.planner.tape import Tape
from shadercache.planner.tensor import Tensor
from shadercache.programs.kernels.packed import PRODUCTS
from shadercache.programs.kernels.windows import FEW_ROWS, MANY_ROWS, SMALL_TILES
from shadercache.uniforms.strides import Shape, ceil_div, collapse, round_up, walk

Weights = TypeVar("Weights", Array, Tensor)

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


def packed_panels(words: Tensor, layout: Layout) -> Tensor:
    """View packed weights as the panels of floats that they stand for. Only `multiply` reads it."""
    shape = layout.shape
    return words.view(shape, tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape))))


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


class _Product(NamedTuple):
    """The operands of one launch, whose sum is short enough for one thread's loops."""

    x: Tensor
    weights: Tensor
    window: Window
    layout: Layout | None

    def size(self, y: Tensor) -> Size:
        batch = y.ndim - len(self.window.taps) - 2
        terms = ceil_div(self.x.shape[-1], 4) * math.prod(self.window.taps)
        return Size(math.prod(y.shape[:batch]), math.prod(y.shape[batch:-1]), y.shape[-1], terms)


def multiply(
    y: Tensor,
    x: Tensor,
    weights: Tensor,
    window: Window,
    epilogue: Epilogue,
    scale: float = 1.0,
    layout: Layout | None = None,
) -> None:
    """Fill `y`, of (*batch, images, *spatial, columns), from `x`, whose last axis is channels.

    Both are in rows. `weights` are panels, and the bias has the shape (*batch, columns). Sums are
    multiplied by `scale` before the epilogue. Packed weights come with their `layout`.
    """
    if not y.size:
        return
    batch = y.ndim - len(window.taps) - 2
    # The kernel for a few rows has no window. Software has the higher limit for it.
    few = window.taps and math.prod(y.shape[batch:-1]) <= tiling.FEW_ROWS_IN_SOFTWARE
    if few and (operands := im2col(y, x, weights, window)):
        (y, x, weights), window = operands, Window()
    channels = x.shape[-1]
    most_taps = _MOST_TERMS // ceil_div(min(channels, _MOST_CHANNELS), 4)
    pieces = [
        (first_channel, *piece)
        for first_channel in range(0, channels, _MOST_CHANNELS)
        for piece in window.pieces(most_taps)
    ]
    for (first, box, piece), target, finish in epilogue.chain(pieces, y):
        depth = min(channels - first, _MOST_CHANNELS)
        taps = weights[(slice(None),) * (batch + 1) + box] if box else weights
        product = _Product(
            x.view((*x.shape[:-1], depth), x.strides, first),
            taps.narrow(-2, first, first + depth) if first else taps,
            piece,
            layout,
        )
        _multiply_piece(target, product, finish, scale)


def _multiply_piece(y: Tensor, product: _Product, epilogue: Epilogue, scale: float) -> None:
    size = product.size(y)
    chosen = tiling.tiling_for(y.tape.target, size, has_window=bool(product.window.taps))
    if chosen.parts == 1:
        _launch(y, product, size, chosen, epilogue, {"scale": scale})
        return
    parts = y.new((chosen.parts, *y.shape), row_axes=1)
    first_part, part_stride = parts.view(y.shape, parts.strides[1:]), parts.strides[0]
    scalars = {"scale": 1.0, "part_stride": part_stride // 4}
    _launch(first_part, product, size, chosen, Epilogue(), scalars)
    _add_parts(y, parts, epilogue, scale, product.layout)


def _add_parts(
    y: Tensor, parts: Tensor, epilogue: Epilogue, scale: float, layout: Layout | None
) -> None:
    """Each row of `y` is itself a product: of a row of ones, with that row's parts as weights."""
    (*batch, columns), count = y.shape, parts.shape[0]
    row = y.view((*batch, 1, columns), (*y.strides[:-1], 0, 1))
    ones = parts.view((*batch, 1, count), (0,) * len(batch) + (0, 1))
    weights = parts.view(
        (*batch, ceil_div(columns, PANEL), count, PANEL),
        (*parts.strides[1:-1], PANEL, parts.strides[0], 1),
    )
    if bias := epilogue.bias:
        strides = (*bias.strides[:-1], *(0,) * (y.ndim - bias.ndim), 1)
        epilogue = epilogue._replace(bias=bias.view(y.shape, strides))
    product, chosen = _Product(ones, weights, Window(), layout), Tiling(tiling.HARDWARE_FEW)
    _launch(row, product, product.size(row), chosen, epilogue, {"scale": scale, "adds_parts": 1})


def _launch(
    y: Tensor,
    product: _Product,
    size: Size,
    chosen: Tiling,
    epilogue: Epilogue,
    extra: Mapping[str, Any],
) -> None:
    (x, weights, window, layout), (tile, parts), bias = product, chosen, epilogue.bias
    tape, batch = y.tape, y.ndim - len(window.taps) - 2
    output_size = y.shape[batch:-1]
    if tape.target.kernel_class == "hardware":
        workgroups, own = _share_out(tape, product, size, chosen)
    else:
        own = _sliding(output_size, window, tile.rows) if tile.kernel is MANY_ROWS else {}
        output_size = (*output_size[:-1], output_size[-1] + own.get("spare_rows", 0))
        size = size._replace(rows=math.prod(output_size))
        workgroups = size.tiles(tile)

    # The kernel counts in vectors of four floats.
    y_strides = [stride // 4 for stride in y.strides]
    x_strides = [stride // 4 for stride in x.strides]
    weight_strides = [stride // 4 for stride in weights.strides]
    bias_strides = [stride // 4 for stride in bias.strides] if bias else [0] * batch
    strides = list(zip(y_strides, x_strides, weight_strides, bias_strides, strict=False))
    _, scalars = walk(
        collapse([(y.shape[axis], strides[axis]) for axis in reversed(range(batch))]),
        (y.offset // 4, x.offset // 4, weights.offset // 4, bias.offset // 4 if bias else 0),
    )
    scalars |= window.scalars(x.shape[batch:-1], output_size)
    scalars |= epilogue.scalars()
    scalars |= {
        "y_strides": spatial_vector(y_strides[batch:-1], 0),
        "x_strides": spatial_vector(x_strides[batch:-1], 0),
        "weight_strides": spatial_vector([weight_strides[-2], *weight_strides[batch + 1 : -2]], 0),
        "panel_stride": weight_strides[batch],
        "tiles_across": ceil_div(size.columns, tile.columns),
        "tiles_down": ceil_div(size.rows, tile.rows),
        "rows": size.rows,
        "depth": x.shape[-1],
        "quads": ceil_div(size.columns, 4),
        "parts": parts,
        **own,
        **extra,
    }
    arrays = (y.storage, x.storage, weights.storage, *epilogue.arrays(x.storage))
    program = tile.kernel[()]
    if layout:
        program = PRODUCTS[layout.encoding.element][tile.kernel]
        scalars |= layout.scalars()
    tape.launch(program, arrays, scalars, workgroups * parts)


def _share_out(
    tape: Tape, product: _Product, size: Size, chosen: Tiling
) -> tuple[int, dict[str, Any]]:
    """The workgroups of each part on a hardware GPU, and how their threads share its terms."""
    tile, parts = chosen
    program, tiles, terms = tile.kernel[()], size.tiles(tile), ceil_div(size.terms, parts)
    if tile.kernel is FEW_ROWS:
        if product.layout:  # Its terms have eight channels.
            terms = ceil_div(terms, 2)
        enough = power_of_two(ceil_div(tiling.ENOUGH_THREADS, tiles * parts))
        group_size = min(enough, thread_group_size(tape, program, terms, PANEL // 4))
        scalars = {"part_terms": terms, "group_size": group_size, "tasks": tiles}
        return tape.workgroups(program, tiles * group_size), scalars

    # So many terms are staged at a time. The step is their number in the digits of a term's place.
    rest = staged = tile.kernel.lanes(tape.target) // tile.rows
    step = []
    for extent in (ceil_div(product.x.shape[-1], 4), *(*product.window.taps[::-1], 1, 1)[:2]):
        rest, digit = divmod(rest, extent)
        step.append(digit)
    side = {"side": tile.rows} if tile.kernel is SMALL_TILES else {}
    return tiles, {"part_terms": round_up(terms, staged), "term_step": (*step, rest), **side}


def _sliding(size: Shape, window: Window, tile_rows: int) -> dict[str, Any]:
    """In software, sliding saves loads, but pads each line of the output to a multiple of four."""
    taps, lines = math.prod(window.taps[-1:]), math.prod(size[:-1])

    def cost(width: int, loads: int) -> int:
        return ceil_div(lines * width, tile_rows) * (_TERM_COST * taps + loads)

    if cost(round_up(size[-1], 4), taps + 3 * window.phases) < cost(size[-1], 4 * taps):
        return {"phases": window.phases, "spare_rows": -size[-1] % 4}
    return {"phases": taps}
