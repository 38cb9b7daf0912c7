"""Squeeze-and-excite, which preparing a model for a hardware GPU makes one node."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from shadercache.graph.activations import NO_ACTIVATION, Activation
from shadercache.planner.launches.elementwise import activation_scalars, add, mul, scalar
from shadercache.planner.launches.reduce import partial_sums
from shadercache.planner.launches.thread_groups import power_of_two, thread_group_size
from shadercache.planner.operators.registry import operator
from shadercache.planner.tape import Tape
from shadercache.planner.tensor import Tensor, broadcast_shapes
from shadercache.programs.kernels.elementwise import ARITHMETIC
from shadercache.programs.kernels.reductions import EXCITE, REDUCE
from shadercache.uniforms.strides import ceil_div

_MOST_QUADS_SUMMED = 2048
"""By each workgroup, to finish the means. A launch of its own sums a larger image first."""
_LEAST_SHARE, _MOST_WORKGROUPS = 1024, 512
"""In quads. Every workgroup repeats the gate, so there are no more than fill a large GPU."""


@operator("Excite", [*EXCITE, *REDUCE, *ARITHMETIC])
def excite(
    squeezed: Tensor,
    layers: Tensor,
    x: Tensor,
    addend: Tensor | None = None,
    *,
    rank: int,
    widths: Sequence[int],
    activations: Sequence[Activation],
) -> Tensor:
    """`x * gate + addend`, where the gate is what the layers make of the means of `squeezed`."""
    if squeezed.ndim != rank or squeezed.shape[1] != widths[0]:
        raise ValueError(
            f"it takes {widths[0]} channels over {rank - 2} axes, not {squeezed.shape}"
        )
    pixels = _by_pixel(squeezed)
    sums = partial_sums(pixels, _MOST_QUADS_SUMMED // power_of_two(ceil_div(widths[0], 4)))
    stages = _stages(x.tape, sums, widths, activations) | {"divisor": pixels.shape[1]}

    gate_shape = (squeezed.shape[0], widths[-1], *[1] * (rank - 2))
    shape = broadcast_shapes(x.shape, gate_shape, addend.shape if addend else ())
    if shape == x.shape and (x.ndim, x.shape[:2]) == (rank, gate_shape[:2]):
        return _scale(sums, layers, x, addend, stages)
    # The gate, or the addend, broadcasts in an unusual way.
    y = mul(x, _scale(sums, layers, scalar(x, 1).broadcast(gate_shape), None, stages))
    return add(y, addend) if addend else y


def _by_pixel(x: Tensor) -> Tensor:
    """From (images, channels, *spatial) to (images, pixels, channels)."""
    return x.move_axis(1, -1).reshape((x.shape[0], math.prod(x.shape[2:]), x.shape[1]))


def _stages(
    tape: Tape, sums: Tensor, widths: Sequence[int], activations: Sequence[Activation]
) -> dict[str, Any]:
    terms, quads = [sums.shape[1], *widths[:-1]], [ceil_div(width, 4) for width in widths]
    sizes = [(count + 1) * across for count, across in zip(terms, quads, strict=True)]
    codes = [activation_scalars(each) for each in (NO_ACTIVATION, *activations)]
    return {
        "stages": len(widths),
        "terms": terms,
        "quads": quads,
        "group_sizes": [
            thread_group_size(tape, EXCITE[()], count, across)
            for count, across in zip(terms, quads, strict=True)
        ],
        "starts": [sums.offset // 4, *accumulate(sizes[1:-1], initial=0)],
        **{f"{name}s": [each[name] for each in codes] for name in codes[0]},
    }


def _scale(
    sums: Tensor, layers: Tensor, x: Tensor, addend: Tensor | None, stages: dict[str, Any]
) -> Tensor:
    y = x.new(x.shape, [0, *range(2, x.ndim), 1], row_axes=1)
    if not y.size:
        return y
    source = _by_pixel(x).in_rows()
    added = _by_pixel(addend.broadcast(x.shape)).in_rows() if addend else source
    views = (_by_pixel(y), source, added, sums)
    images, pixels, channels = source.shape
    quads = pixels * ceil_div(channels, 4)
    share = max(_LEAST_SHARE, layers.size // 4, ceil_div(images * quads, _MOST_WORKGROUPS))
    shares = ceil_div(quads, share)
    scalars = stages | {
        "origin": [each.offset // 4 for each in views],
        "image_strides": [each.strides[0] // 4 for each in views],
        "pixel_strides": [each.strides[1] // 4 for each in views],
        "pixels": pixels,
        "share": share,
        "shares": shares,
        "has_addend": addend is not None,
    }
    arrays = [each.storage for each in (*views, layers)]
    x.tape.launch(EXCITE[()], arrays, scalars, images * shares)
    return y
