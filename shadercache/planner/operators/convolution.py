"""Convolutions: ordinary, grouped, depthwise and transposed, over one to three axes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from shadercache.graph import Array, Node
from shadercache.graph.activations import NO_ACTIVATION, Activation
from shadercache.graph.limits import MOST_ELEMENTS
from shadercache.planner.encoding import Layout
from shadercache.planner.launches.epilogue import Epilogue, residual_for
from shadercache.planner.launches.matrix import Weights, multiply, panels
from shadercache.planner.launches.sliding import sweep
from shadercache.planner.launches.window import (
    MAX_SPATIAL_AXES,
    AutoPad,
    Window,
    leading_pad,
    per_axis,
    slide,
)
from shadercache.planner.operators.matmul import product_programs, size_in_panels, with_residual
from shadercache.planner.operators.registry import Packing, Use, operator
from shadercache.planner.tensor import Tensor
from shadercache.programs import Program
from shadercache.programs.kernels.windows import DEPTHWISE, MATRIX
from shadercache.uniforms.strides import Shape, ceil_div, round_up

_SEARCH_COST = 16
"""Of trying one tap for one phase in Python, in elements."""
_FEW_FILTERS = 4
"""Up to here, a launch for each phase would leave most columns of every tile empty."""
_FEW_IN_A_GROUP = 2
"""A group's sums are short, so that putting the phases in order soon costs more than it saves."""


def _filter_panels(weights: Weights, group: int, transposed: bool) -> Weights:
    """From ONNX's (filters, channels, *taps), or (channels, filters, *taps) if transposed."""
    grouped = weights.reshape((group, weights.shape[0] // group, *weights.shape[1:]))
    taps: range = range(3, grouped.ndim)
    return panels(grouped.transpose((0, *taps, *((1, 2) if transposed else (2, 1)))), len(taps))


def _depthwise_rows(weights: Array) -> Array:
    rows = np.moveaxis(weights[:, 0], 0, -1)
    return np.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, -len(weights) % 4)])


def _pack(node: Node, shape: Shape) -> Packing | None:
    group = node.attributes.get("group", 1)
    if len(shape) < 3 or 0 in shape or group < 1 or shape[0] % group:
        return None
    depthwise = node.op == "Conv" and group > 1 and shape[:2] == (group, 1)
    attributes = {**node.attributes, "packed_from": shape}
    taps, transposed = math.prod(shape[2:]), node.op == "ConvTranspose"
    if depthwise:
        node = replace(node, attributes=attributes | {"depthwise": True})
        return Packing(node, _depthwise_rows, taps * round_up(group, 4))
    arrange = partial(_filter_panels, group=group, transposed=transposed)
    matrix = (shape[0] // group, shape[1])[:: 1 if transposed else -1]
    size = size_in_panels(group, taps, *matrix)
    return Packing(replace(node, attributes=attributes), arrange, size)


def check_span(window: Window, size: Shape) -> None:
    """Refuse a window whose places would wrap around in a shader's 32 bits."""
    span = max(map(abs, (0, *window.spans(size), *window.first_tap)))
    if span > MOST_ELEMENTS:
        raise ValueError(f"its windows span {span:,} places, and the limit is {MOST_ELEMENTS:,}")


def _programs(use: Use) -> Iterator[Program]:
    for program in product_programs(use):
        depthwise = program in MATRIX and use.node.attributes.get("depthwise")
        yield DEPTHWISE[()] if depthwise else program


class _Pass(NamedTuple):
    """One launch: which outputs it fills, from which taps, and how those move."""

    outputs: tuple[slice, ...]
    taps: tuple[slice, ...]
    window: Window


@operator("Conv", _programs, pack={1: _pack})
def conv(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Sequence[int] | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
    activation: Activation = NO_ACTIVATION,
    packed_from: Shape | None = None,
    depthwise: bool = False,
    layout: Layout | None = None,
) -> Tensor:
    filters, channels, *taps = packed_from or weights.shape
    _check(x, channels * group, taps, kernel_shape)
    window, size, _ = slide(x.shape[2:], taps, strides, dilations, pads, auto_pad)
    check_span(window, size)
    shape = (x.shape[0], filters, *size)
    if depthwise:
        compute = partial(_convolve_depthwise, x, weights, bias, shape, window)
    else:
        weights = weights if packed_from else _filter_panels(weights, group, transposed=False)
        compute = partial(
            _convolve, x, weights, bias, shape, [_Pass((), (), window)], layout=layout
        )
    return with_residual(shape, residual, activation, compute)


@operator("ConvTranspose", _programs, pack={1: _pack})
def conv_transpose(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Sequence[int] | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] | None = None,
    output_padding: Sequence[int] | None = None,
    output_shape: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
    activation: Activation = NO_ACTIVATION,
    packed_from: Shape | None = None,
) -> Tensor:
    channels, filters, *taps = packed_from or weights.shape
    _check(x, channels, taps, kernel_shape)
    rank = len(taps)
    strides = per_axis(strides, rank, 1, "strides")
    dilations = per_axis(dilations, rank, 1, "dilations")
    output_padding = per_axis(output_padding, rank, 0, "output paddings")
    pads = per_axis(pads if auto_pad == "NOTSET" else None, 2 * rank, 0, "pads")
    size, starts = [], []
    for axis, extent in enumerate(x.shape[2:]):
        stride, dilation = strides[axis], dilations[axis]
        full = stride * (extent - 1) + (taps[axis] - 1) * dilation + 1 + output_padding[axis]
        before, count = pads[axis], full - pads[axis] - pads[rank + axis]
        if output_shape or auto_pad.startswith("SAME"):
            count = output_shape[axis - rank] if output_shape else min(extent * stride, full)
            before = leading_pad(max(0, full - count), auto_pad)
        if count < 1 or extent < 1:
            raise ValueError(f"an input of {x.shape[2:]} leaves it no output")
        size.append(count)
        starts.append(before)
    shape = (x.shape[0], filters * group, *size)
    weights = weights if packed_from else _filter_panels(weights, group, transposed=True)
    few = filters <= (_FEW_FILTERS if group == 1 else _FEW_IN_A_GROUP)
    # Filling out a kernel with zeros would carry a NaN to outputs that do not depend on it.
    even = set(dilations) == {1} and not any(n % s for n, s in zip(taps, strides, strict=True))
    if few and even and max(strides) > 1 and not residual:
        weights = weights.narrow(-2, 0, channels // group).narrow(-1, 0, filters)
        return _spread(x, weights, bias, shape, strides, starts, activation)
    phases = list(map(min, strides, size))
    x.tape.check_launch_count(math.prod(phases))
    x.tape.budget.spend(_SEARCH_COST * max(phases) * max(taps))
    passes = []
    for combination in product(*map(_phases, size, taps, strides, dilations, starts)):
        outputs, used, *window = zip(*combination, strict=True)
        passes.append(_Pass(outputs, used, Window(*window)))
        check_span(passes[-1].window, (1,) * rank)
    compute = partial(_convolve, x, weights, bias, shape, passes)
    return with_residual(shape, residual, activation, compute)


def _phases(
    outputs: int, taps: int, stride: int, dilation: int, pad: int
) -> Iterator[tuple[slice, slice, int, int, int, int]]:
    """Outputs that lie one stride apart use the same taps, as in an ordinary convolution.

    Yields those outputs, those taps, and the four numbers of their `Window` along this axis.
    """
    period = stride // math.gcd(stride, dilation)
    for first in range(min(stride, outputs)):
        filled = slice(first, None, stride)
        for tap in range(min(period, taps)):
            source, missed = divmod(first + pad - tap * dilation, stride)
            if not missed:
                count, step = ceil_div(taps - tap, period), -period * dilation // stride
                yield filled, slice(tap, None, period), count, 1, step, source
                break
        else:  # No input reaches these outputs: one tap that only ever sees padding.
            yield filled, slice(1), 1, 0, 0, -1


def _spread(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    shape: Shape,
    strides: Shape,
    starts: Sequence[int],
    activation: Activation,
) -> Tensor:
    """One ordinary convolution, with a column for each filter at each phase of the strides.

    Its rows are blocks of outputs, one stride long. Laid side by side, they are cut to `shape`
    from `starts`, where the padding ends.
    """
    groups, _, *kernel, channels, filters = weights.shape
    rank, columns = len(kernel), filters * math.prod(strides)
    taps, first_taps, blocks, kept = [], [], [], []
    for length, stride, start, count in zip(kernel, strides, starts, shape[2:], strict=True):
        skipped, lead = divmod(start, stride)
        taps.append(length // stride)
        first_taps.append(skipped + 1 - taps[-1])
        blocks.append(ceil_div(lead + count, stride))
        kept.append(slice(lead, lead + count))

    split = weights.reshape((groups, *_interleaved(taps, strides), channels, filters))
    tap_axes, phase_axes = range(1, 2 * rank, 2), range(2, 2 * rank + 1, 2)
    split = split.transpose((0, *tap_axes, 2 * rank + 1, 2 * rank + 2, *phase_axes))
    # The later an input, the earlier the part of its kernel that falls on a block.
    flipped = split[(slice(None), *[slice(None, None, -1)] * rank)]
    weights = panels(flipped.reshape((groups, *taps, channels, columns)), rank)
    bias = bias and bias.reshape((shape[1], 1)).broadcast((shape[1], math.prod(strides)))
    window = Window(tuple(taps), (1,) * rank, (1,) * rank, tuple(first_taps))
    folded = (shape[0], groups * columns, *blocks)
    y = _convolve(x, weights, bias, folded, [_Pass((), (), window)], None, activation)

    y = y.reshape((*shape[:2], *strides, *blocks))
    y = y.transpose((0, 1, *_interleaved(range(2 + rank, y.ndim), range(2, 2 + rank))))
    size = [count * stride for count, stride in zip(blocks, strides, strict=True)]
    return y.reshape((*shape[:2], *size))[(slice(None), slice(None), *kept)]


def _interleaved(first: Iterable[int], second: Iterable[int]) -> list[int]:
    return [n for pair in zip(first, second, strict=True) for n in pair]


def _check(x: Tensor, channels: int, taps: list[int], stated: Sequence[int] | None) -> None:
    if not 1 <= len(taps) <= MAX_SPATIAL_AXES:
        raise ValueError(f"it has {len(taps)} spatial axes, and 1 to 3 are supported")
    if x.ndim != len(taps) + 2 or x.shape[1] != channels:
        raise ValueError(f"it takes {channels} channels over {len(taps)} axes, not {x.shape}")
    if not channels:
        raise ValueError("it has no input channels")
    if stated and list(stated) != taps:
        raise ValueError(f"its kernel_shape is {tuple(stated)}, but its weights' is {tuple(taps)}")


def _by_group(x: Tensor, groups: int) -> Tensor:
    """From (images, channels, *spatial) to (groups, images, *spatial, channels)."""
    split = x.reshape((x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]))
    return split.transpose((1, 0, *range(3, split.ndim), 2))


def _convolve(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    shape: Shape,
    passes: Iterable[_Pass],
    residual: Tensor | None,
    activation: Activation,
    layout: Layout | None = None,
) -> Tensor:
    groups, (images, filters, *size) = weights.shape[0], shape
    x = _by_group(x, groups).in_rows()
    channels_last = (*range(1, x.ndim - 1), 0, x.ndim - 1)
    y = x.new((groups, images, *size, filters // groups), channels_last, row_axes=1)
    epilogue = Epilogue(
        bias and bias.reshape((groups, filters // groups)).in_rows(),
        residual_for(y, _by_group(residual, groups)) if residual else None,
        activation,
    )
    whole = (slice(None),) * 2
    for outputs, taps, window in passes:
        if outputs:
            multiply(y[whole + outputs], x, weights[whole + taps], window, epilogue)
        else:
            multiply(y, x, weights, window, epilogue, layout=layout)
    return y.transpose((1, 0, y.ndim - 1, *range(2, y.ndim - 1))).reshape(shape)


def _convolve_depthwise(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    shape: Shape,
    window: Window,
    residual: Tensor | None,
    activation: Activation,
) -> Tensor:
    y = x.new((shape[0], *shape[2:], shape[1]), row_axes=1)
    epilogue = Epilogue(
        bias and bias.reshape(shape[1:2]).in_rows(),
        residual_for(y, residual.move_axis(1, -1)) if residual else None,
        activation,
    )
    sweep(DEPTHWISE[()], y, x.move_axis(1, -1).in_rows(), weights, window, epilogue, {})
    return y.move_axis(-1, 1)
