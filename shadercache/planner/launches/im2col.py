"""A convolution with few outputs as a plain product: a row for each output (im2col)."""

import math

from shadercache.planner.launches.elementwise import scalar
from shadercache.planner.launches.window import Window
from shadercache.planner.tensor import Tensor
from shadercache.uniforms.strides import reshaped_strides

_MOST_COPIED_ROWS = 8
_FEWEST_WEIGHTS = 2**17
"""With more rows or fewer weights, copying the patches costs more than it saves."""


def im2col(
    y: Tensor, x: Tensor, weights: Tensor, window: Window
) -> tuple[Tensor, Tensor, Tensor] | None:
    """The operands of `multiply` for no window, where there are such and they pay."""
    batch = y.ndim - len(window.taps) - 2
    size, taps = y.shape[batch + 1 : -1], math.prod(window.taps)
    flat_y, flat_weights = _merged(y, batch), _merged(weights, batch + 1)
    if flat_y is None or flat_weights is None or min(window.dilation) < 1:
        return None
    spans = window.spans(size)
    if taps == 1 and size == spans == x.shape[batch + 1 : -1] and not any(window.first_tap):
        flat_x = _merged(x, batch)
        return (flat_y, flat_x, flat_weights) if flat_x else None
    sparse = math.prod(spans) > math.prod(size) * taps
    # On a hardware GPU, the launches that copy would cost more than the small tile's window.
    if sparse or x.tape.target.kernel_class == "hardware":
        return None
    if flat_y.shape[-2] > _MOST_COPIED_ROWS or weights.size < _FEWEST_WEIGHTS:
        return None

    # Its zeros serve both the padding and the channels that fill the last quad.
    region = x.new((*x.shape[: batch + 1], *spans, weights.shape[-2])).assign(scalar(x, 0))
    known = region.narrow(-1, 0, x.shape[-1])
    for axis, (first, span) in enumerate(zip(window.first_tap, spans, strict=True), batch + 1):
        x = x.narrow(axis, max(first, 0), max(first + span, 0))
        known = known.narrow(axis, max(-first, 0), max(-first, 0) + x.shape[axis])
    known.assign(x)
    along = region.strides[batch + 1 : -1] * 2
    steps = [a * b for a, b in zip(along, window.stride + window.dilation, strict=True)]
    patches = region.view(
        (*y.shape[:-1], *window.taps, region.shape[-1]), (*region.strides[: batch + 1], *steps, 1)
    )
    return flat_y, patches.reshape((*flat_y.shape[:-1], flat_weights.shape[-2])), flat_weights


def _merged(x: Tensor, kept: int) -> Tensor | None:
    """A view with one axis between the first `kept` and the last, if its strides allow one."""
    shape = (*x.shape[:kept], math.prod(x.shape[kept:-1]), x.shape[-1])
    strides = reshaped_strides(x.shape, x.strides, shape)
    return None if strides is None else x.view(shape, strides)
