"""Sampling an image at places that are themselves data."""

from typing import Literal

from shadercache.planner.launches.window import MAX_SPATIAL_AXES, spatial_vector
from shadercache.planner.operators.registry import operator
from shadercache.planner.tensor import Tensor, axes_of
from shadercache.programs import opcodes
from shadercache.programs.kernels.movement import GRID_SAMPLE

_TAPS = {"nearest": 1, "linear": 2, "cubic": 4}


@operator("GridSample", GRID_SAMPLE)
def grid_sample(
    x: Tensor,
    grid: Tensor,
    *,
    align_corners: Literal[0, 1] = 0,
    mode: Literal["nearest", "linear", "cubic", "bilinear", "bicubic"] = "linear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
) -> Tensor:
    images, channels, *size = x.shape
    rank, places = len(size), grid.shape[1:-1]
    if not 1 <= rank <= MAX_SPATIAL_AXES or 0 in size:
        raise ValueError(f"it samples 1 to 3 axes that are not empty, not those of {x.shape}")
    if (grid.shape[0], len(places), grid.shape[-1]) != (images, rank, rank):
        raise ValueError(f"a grid of shape {grid.shape} does not suit the shape {x.shape}")
    y = x.new((images, channels, *places), x.memory_order())
    planes = x.view(y.shape, x.strides[:2] + (0,) * rank)
    points = grid.view(y.shape, (grid.strides[0], 0, *grid.strides[1:-1]))
    scalars = {
        "input_size": spatial_vector((1, *size), 1),
        "x_strides": spatial_vector((0, *x.strides[2:]), 0),
        "taps": spatial_vector((1, *[_TAPS[mode.removeprefix("bi")]] * rank), 1),
        "rank": rank,
        "grid_stride": grid.strides[-1],
        "padding": opcodes("grid_sample")[padding_mode.title()],
        "align_corners": align_corners,
    }
    if y.size:
        arrays, origin = (y.storage, x.storage, grid.storage), (0, x.offset, grid.offset)
        x.tape.walk(GRID_SAMPLE[()], arrays, axes_of(y, planes, points), origin, scalars)
    return y
