"""Launches of the kernel that appends to a key-value cache whose lengths only the device knows."""

import math
from typing import NamedTuple

from shadercache.planner.tensor import Tensor
from shadercache.programs.kernels.attention import ATTENTION_CACHE
from shadercache.uniforms.strides import ceil_div


class Positions(NamedTuple):
    """Where the new tokens of each sequence go."""

    last: Tensor
    """For each sequence, the position of its last token."""
    allowed: range
    """Any other value of `last` is reported with the code `fault`."""
    fault: int
    starts_empty: bool
    """If so, the tokens start at position 0, and any after `last` are padding."""


class Rotation(NamedTuple):
    cosines: Tensor
    sines: Tensor
    """Both are dense, with a row for each position and a column for each pair of channels."""
    interleaved: bool


def rotated(x: Tensor, positions: Positions, rotation: Rotation) -> Tensor:
    """Return `x`, of shape (sequences, heads, tokens, channels), rotated by its positions."""
    return _launch(x.new(x.shape, row_axes=1), x, None, positions, rotation)


def appended(
    past: Tensor, x: Tensor, capacity: int, positions: Positions, rotation: Rotation | None = None
) -> Tensor:
    """Return a cache with the earlier tokens of `past`, then those of `x`, and then zeros."""
    return _launch(x.new((*x.shape[:2], capacity, x.shape[3])), x, past, positions, rotation)


def _launch(
    y: Tensor, x: Tensor, past: Tensor | None, positions: Positions, rotation: Rotation | None
) -> Tensor:
    tape, program, last = y.tape, ATTENTION_CACHE[()], positions.last
    extents = (ceil_div(y.shape[3], tape.run), *y.shape[2::-1])
    scalars = {
        "extents": extents,
        "origins": (x.offset, (past or x).offset, last.offset),
        "y_strides": y.strides[::-1],
        "x_strides": x.strides[::-1],
        "past_strides": (past or x).strides[::-1],
        "run": tape.run,
        "width": y.shape[3],
        "tokens": x.shape[2],
        "has_past": bool(past),
        "pairs": rotation.cosines.shape[1] if rotation else 0,
        "interleaved": bool(rotation and rotation.interleaved),
        "length_stride": last.strides[0],
        "least_last": positions.allowed.start,
        "most_last": positions.allowed.stop - 1,
        "starts_empty": positions.starts_empty,
        "fault": positions.fault,
    }
    read = (x, past or x, *(rotation[:2] if rotation else (x, x)), last)
    arrays = [y.storage, tape.fault_word, *[each.storage for each in read]]
    tape.launch(program, arrays, scalars, tape.workgroups(program, math.prod(extents)))
    return y
