"""Shapes and strides, and the walk that takes one thread through several tensors at once."""

from collections.abc import Iterable, Sequence
from typing import Any

from shadercache.uniforms.parameters import I32, IVEC4, array_of

Shape = tuple[int, ...]
Axis = tuple[int, tuple[int, ...]]
"""An extent, and the stride of each operand along it."""

_MOST_AXES = 10
_OPERANDS = 4

WALK = {
    "origin": IVEC4,
    "axes": I32,
    "extents": array_of(I32, _MOST_AXES),
    "strides": array_of(IVEC4, _MOST_AXES),
    "length": I32,
    "run": I32,
    "step": IVEC4,
}
"""The parameters that `walk.wgsl` reads."""


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(a: int, multiple: int) -> int:
    return a + -a % multiple


def collapse(axes: Iterable[Axis]) -> list[Axis]:
    """Drop axes of extent 1, and merge neighbours that every operand crosses without a gap.

    The innermost axis comes first, here and in the result.
    """
    merged: list[Axis] = []
    for axis in axes:
        extent, strides = axis
        if extent == 1:
            continue
        if merged:
            inner, inner_strides = merged[-1]
            if strides == tuple([stride * inner for stride in inner_strides]):
                merged[-1] = (inner * extent, inner_strides)
                continue
        merged.append(axis)
    return merged


def walk(axes: Sequence[Axis], origin: Sequence[int], run: int = 1) -> tuple[int, dict[str, Any]]:
    """The number of threads that cover `axes`, and their parameters.

    A thread finds its place by division once, then takes up to `run` steps along the longest axis.
    """
    others = list(axes) or [(1, ())]
    longest = max(others, key=lambda axis: axis[0]) if run > 1 else others[-1]
    others.remove(longest)
    if len(others) > _MOST_AXES:
        limit = _MOST_AXES + 1
        raise ValueError(f"it has {len(axes)} axes that cannot merge; the limit is {limit}")
    length, step = longest
    threads = ceil_div(length, run)
    extents: list[int] = []
    strides: list[int] = []
    for extent, along in others:
        threads *= extent
        extents.append(extent)
        strides += along
        strides += (0,) * (_OPERANDS - len(along))
    return threads, {
        "origin": origin,
        "axes": len(others),
        "extents": extents,
        "strides": strides,
        "length": length,
        "run": run,
        "step": step,
    }


def reshaped_strides(shape: Shape, strides: Shape, target: Shape) -> Shape | None:
    """Strides that show the same elements in the shape `target`, if there are any."""
    blocks = collapse(zip(reversed(shape), zip(reversed(strides)), strict=True))
    result = []
    left, stride = 1, 1
    for extent in reversed(target):
        if left == 1 and extent != 1:
            left, (stride,) = blocks.pop(0)
        if left % extent:
            return None
        result.append(stride)
        left //= extent
        stride *= extent
    return tuple(reversed(result))
