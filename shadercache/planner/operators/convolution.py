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
from shadercache.planner.operators.matmul import matmul, product_programs, with_residual
from shadercache.planner.operators.registry import Packing, Use, operator
from shadercache.planner.tensor import Tensor
from shadercache.programs import Program
from shadercache.programs.kernels.windows import DEPTHWISE, MATRIX
from shadercache.uniforms.strides import Shape, ceil_div

_FEW_FILTERS = 4
"""Up to here, a launch for each tap would leave most columns of every tile empty."""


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
    if depthwise:
        return Packing(replace(node, attributes=attributes | {"depthwise": True}), _depthwise_rows)
    arrange = partial(_filter_panels, group=group, transposed=node.op == "ConvTranspose")
    return Packing(replace(node, attributes=attributes), arrange)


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
) -> Tensor:
    filters, channels, *taps = packed_from or weights.shape
    _check(x, channels * group, taps, kernel_shape)
    window, size, _ = slide(x.shape[2:], taps, strides, dilations, pads, auto_pad)
    shape = (x.shape[0], filters, *size)
    if depthwise:
        compute = partial(_convolve_depthwise, x, weights, bias, shape, window)
    else:
        weights = weights if packed_from else _filter_panels(weights, group, transposed=False)
        compute = partial(_convolve, x, weights, bias, shape, [_Pass((), (), window)])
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
    size, phases = [], []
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
        phases.append(list(_phases(count, taps[axis], stride, dilation, before)))
    shape = (x.shape[0], filters * group, *size)
    weights = weights if packed_from else _filter_panels(weights, group, transposed=True)
    patches = [extent * n for extent, n in zip(x.shape[2:], taps, strict=True)]
    abut = list(strides) == taps and size == patches and set(dilations) == {1}
    if abut and group == 1 and filters <= _FEW_FILTERS and not (residual or any(output_padding)):
        return _spread(x, weights.narrow(-1, 0, filters), bias, activation).reshape(shape)
    passes = []
    for combination in product(*phases):
        outputs, used, *window = zip(*combination, strict=True)
        passes.append(_Pass(outputs, used, Window(*window)))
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


def _spread(x: Tensor, weights: Tensor, bias: Tensor | None, activation: Activation) -> Tensor:
    """Each input gives a patch of outputs all its own, so one product has a column for each.

    The result is (images, filters, height, patch height, width, patch width), or the like.
    """
    _, _, *taps, _, filters = weights.shape
    images, channels, *size = x.shape
    columns, rank = math.prod(taps) * filters, len(taps)
    matrix = weights.narrow(-2, 0, channels).move_axis(-2, 0).reshape((channels, columns))
    bias = bias and bias.broadcast((*taps, filters)).reshape((columns,)).in_rows()
    y = matmul(x.move_axis(1, -1), matrix, bias, activation=activation)
    pairs = [axis + shift for axis in range(1, rank + 1) for shift in (0, rank)]
    return y.reshape((images, *size, *taps, filters)).transpose((0, 2 * rank + 1, *pairs))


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
            multiply(y, x, weights, window, epilogue)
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
