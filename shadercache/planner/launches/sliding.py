"""Launches of the kernels that treat each channel alone: depthwise convolution and pooling."""

import math
from collections.abc import Mapping
from typing import Any

from shadercache.planner.elements import INT64
from shadercache.planner.launches import LOOP_LIMIT
from shadercache.planner.launches.epilogue import Epilogue
from shadercache.planner.launches.window import Window, spatial_vector
from shadercache.planner.tensor import Tensor, empty
from shadercache.programs import Program
from shadercache.programs.kernels.windows import DEPTHWISE, POOL_INDICES
from shadercache.uniforms.strides import ceil_div

_MOST_TAPS = LOOP_LIMIT // 2


def sweep(
    program: Program,
    y: Tensor,
    x: Tensor,
    weights: Tensor,
    window: Window,
    epilogue: Epilogue,
    extra: Mapping[str, Any],
) -> None:
    """Fill `y` from `x`, both (images, *spatial, channels) in rows.

    A depthwise convolution's weights are (*taps, channels) in rows.
    """
    tape = y.tape
    quads = ceil_div(y.shape[-1], 4)
    strip = program.kernel.tuning(tape.target).constants["STRIP"]
    strips = math.prod(y.shape[:-2]) * ceil_div(y.shape[-2], strip)
    for (box, piece), target, finish in epilogue.chain(list(window.pieces(_MOST_TAPS)), y):
        scalars = piece.scalars(x.shape[:-1], y.shape[:-1]) | {
            "y_strides": spatial_vector([n // 4 for n in y.strides[:-1]], 0),
            "x_strides": spatial_vector([n // 4 for n in x.strides[:-1]], 0),
            "origin": (0, x.offset // 4),
            "channels": quads,
            "phases": piece.phases,
            "has_residual": finish.residual is not None,
            **extra,
        }
        if program.kernel is DEPTHWISE:
            scalars |= finish.scalars()
            scalars["weight_strides"] = spatial_vector(
                [0, *[n // 4 for n in weights.strides[:-1]]], 0
            )
            bias_at = finish.bias.offset if finish.bias else 0
            scalars["origin"] = (0, x.offset // 4, weights[box].offset // 4, bias_at // 4)
        arrays = (target.storage, x.storage, weights.storage, *finish.arrays(x.storage))
        tape.launch(program, arrays, scalars, quads * tape.workgroups(program, strips))


def locate_maxima(x: Tensor, maxima: Tensor, window: Window, column_major: bool) -> Tensor:
    """The flat index into `x`, of (images, channels, *spatial), of each of its pooled `maxima`."""
    tape, program = x.tape, POOL_INDICES[()]
    y = empty(tape, INT64, maxima.shape)
    planes = x.dense().reshape((x.shape[0] * x.shape[1], *x.shape[2:]))
    spatial = list(range(1, planes.ndim))
    numbering = planes.new(planes.shape, [0, *(spatial[::-1] if column_major else spatial)])
    arrays = (y.storage, planes.storage, maxima.dense().storage)
    for count, (_, piece) in enumerate(window.pieces(_MOST_TAPS)):
        scalars = piece.scalars(planes.shape, (planes.shape[0], *y.shape[2:])) | {
            "x_strides": spatial_vector(planes.strides, 0),
            "index_strides": spatial_vector(numbering.strides, 0),
            "has_residual": count > 0,
        }
        tape.launch(program, arrays, scalars, tape.workgroups(program, y.size))
    return y
