"""Pooling over a window of one to three axes."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from shadercache.planner.elements import FLOAT, FLOATS, INT64
from shadercache.planner.launches import LOOP_LIMIT
from shadercache.planner.launches.elementwise import apply, cast, programs_for
from shadercache.planner.launches.epilogue import Epilogue
from shadercache.planner.launches.sliding import locate_maxima, sweep
from shadercache.planner.launches.window import (
    MAX_SPATIAL_AXES,
    AutoPad,
    Window,
    leading_pad,
    slide,
)
from shadercache.planner.operators.convolution import check_span
from shadercache.planner.operators.registry import Use, operator
from shadercache.planner.tensor import Tensor, literal
from shadercache.programs import Program
from shadercache.programs.kernels.elementwise import CAST
from shadercache.programs.kernels.windows import POOL, POOL_INDICES
from shadercache.uniforms.strides import Shape

Padding = Literal[AutoPad, "SAME"]
"""The last is TFLite's: SAME_UPPER, but never by less than nothing."""


def _slide(
    x: Tensor,
    taps: Sequence[int],
    strides: Sequence[int] | None,
    dilations: Sequence[int] | None,
    pads: Sequence[int] | None,
    auto_pad: Padding,
    ceil_mode: int,
) -> tuple[Window, Shape, Shape]:
    """Like `slide`, with the padding that ONNX's formula for pooling gives.

    That is negative where the strides step over the last inputs, and then crops both ends.
    """
    size = x.shape[2:]
    mode = "SAME_UPPER" if auto_pad == "SAME" else auto_pad
    window, output, trailing = slide(size, taps, strides, dilations, pads, mode, ceil_mode)
    check_span(window, output)
    x.tape.budget.spend_on_table(sum(output))
    x.tape.check_launch_count(math.prod(window.taps) // LOOP_LIMIT)
    if math.prod(window.taps) > math.prod(size):  # No input pays for the taps in the padding.
        x.tape.budget.spend(math.prod(window.taps) * math.prod(output))
    if auto_pad in ("SAME_UPPER", "SAME_LOWER"):
        axes = zip(window.first_tap, size, window.spans(output), strict=True)
        starts = [first + leading_pad(max(0, extent - span), mode) for first, extent, span in axes]
        window = window._replace(first_tap=tuple(starts))
    return window, output, trailing


def _max_pool_programs(use: Use) -> Iterator[Program]:
    yield from POOL
    if use.dtypes[0] not in FLOATS:
        yield from CAST
    if len(use.node.outputs) > 1:
        yield from POOL_INDICES


@operator(
    "MaxPool",
    _max_pool_programs,
    types=FLOATS | {np.dtype("int8"), np.dtype("uint8")},
    results=lambda use: [use.dtypes[0], INT64],
)
def max_pool(
    x: Tensor,
    *,
    kernel_shape: Sequence[int],
    auto_pad: Padding = "NOTSET",
    ceil_mode: int = 0,
    dilations: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    storage_order: int = 0,
    strides: Sequence[int] | None = None,
    outputs: int,
) -> list[Tensor]:
    window, size, _ = _slide(x, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    floats = x if x.dtype in FLOATS else cast(x, FLOAT)
    maxima = _pool(floats, window, size, None)
    indices = [locate_maxima(floats, maxima, window, bool(storage_order))] if outputs > 1 else []
    return [cast(maxima, x.dtype), *indices]


@operator("AveragePool", POOL)
def average_pool(
    x: Tensor,
    *,
    kernel_shape: Sequence[int],
    auto_pad: Padding = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    window, size, trailing = _slide(x, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    counts = [np.ones(1)] * (MAX_SPATIAL_AXES - len(size))
    for axis, (taps, stride, dilation, first) in enumerate(zip(*window, strict=True)):
        extent = x.shape[2 + axis]
        low, high = (first, extent + trailing[axis]) if count_include_pad else (0, extent)
        starts = first + stride * np.arange(size[axis])
        if count_include_pad and dilation > 1 and starts[-1] + (taps - 1) * dilation >= high:
            raise ValueError("runtimes disagree on how to count a dilated window that overhangs")
        before, until = (np.clip(-((starts - end) // dilation), 0, taps) for end in (low, high))
        counts.append(np.maximum(until - before, 1))
    return _pool(x, window, size, literal(x.tape, np.concatenate(counts[::-1], dtype=np.float32)))


@operator("LpPool", [*POOL, *programs_for(FLOAT, "Abs", "Pow")])
def lp_pool(
    x: Tensor,
    *,
    kernel_shape: Sequence[int],
    auto_pad: Padding = "NOTSET",
    ceil_mode: int = 0,
    dilations: Sequence[int] | None = None,
    p: float = 2,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    if p <= 0:
        raise ValueError(f"its p is {p}, which gives no norm")
    window, size, _ = _slide(x, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    ones = literal(x.tape, np.ones(sum(size) + MAX_SPATIAL_AXES, np.float32))
    sums = _pool(apply("Pow", apply("Abs", x), p), window, size, ones)
    return apply("Pow", sums, 1 / p)


def _pool(x: Tensor, window: Window, size: Shape, counts: Tensor | None) -> Tensor:
    """The average if there are `counts` to divide by, and otherwise the maximum."""
    if not 1 <= len(size) <= MAX_SPATIAL_AXES:
        raise ValueError(f"it has {len(size)} spatial axes, and 1 to 3 are supported")
    rows = x.move_axis(1, -1).in_rows()
    y = x.new((x.shape[0], *size, x.shape[1]), row_axes=1)
    method = {"average": counts is not None, "padding": 0.0 if counts else -math.inf}
    sweep(POOL[()], y, rows, counts or rows, window, Epilogue(), method)
    return y.move_axis(-1, 1)
