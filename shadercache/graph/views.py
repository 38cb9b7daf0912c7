"""The operators that only look at a tensor differently, for arrays and device tensors alike."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from shadercache.graph.model import Array

Numbers = Sequence[float] | Array
"""An attribute in one opset, and often an input in a later one."""


class Viewable(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...
    def reshape(self, shape: Sequence[int], /) -> Self: ...
    def transpose(self, axes: Sequence[int], /) -> Self: ...
    def __getitem__(self, key: tuple[slice, ...], /) -> Self: ...


View = TypeVar("View", bound=Viewable)


def integers(values: Numbers) -> list[int]:
    return [int(value) for value in (values.flat if isinstance(values, np.ndarray) else values)]


def axis_in(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"a tensor of rank {rank} has no axis {axis}")
    return axis % rank


def axes_in(axes: Numbers, rank: int) -> list[int]:
    result = [axis_in(axis, rank) for axis in integers(axes)]
    if len(set(result)) < len(result):
        raise ValueError(f"the axes {result} repeat")
    return result


def identity(x: View) -> View:
    return x


def reshape(x: View, shape: Numbers, *, allowzero: int = 0) -> View:
    target = integers(shape)
    if not allowzero:
        target = [extent or x.shape[axis] for axis, extent in enumerate(target)]
    size = math.prod(x.shape)
    if target.count(-1) == 1 and (known := -math.prod(target)) > 0 and size % known == 0:
        target[target.index(-1)] = size // known
    if math.prod(target) != size or min(target, default=0) < 0:
        raise ValueError(f"the shape {x.shape} cannot become {tuple(target)}")
    return x.reshape(target)


def flatten(x: View, *, axis: int = 1) -> View:
    if abs(axis) > len(x.shape):
        raise ValueError(f"a tensor of rank {len(x.shape)} cannot be split at axis {axis}")
    return x.reshape((math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


def squeeze(x: View, axes: Numbers = ()) -> View:
    ones = [axis for axis, extent in enumerate(x.shape) if extent == 1]
    dropped = axes_in(axes, len(x.shape)) or ones
    if any(axis not in ones for axis in dropped):
        raise ValueError(f"the axes {dropped} of the shape {x.shape} are not all of size 1")
    return x.reshape([extent for axis, extent in enumerate(x.shape) if axis not in dropped])


def unsqueeze(x: View, axes: Numbers) -> View:
    shape, added = list(x.shape), integers(axes)
    for axis in sorted(axes_in(added, len(shape) + len(added))):
        shape.insert(axis, 1)
    return x.reshape(shape)


def transpose(x: View, *, perm: Numbers | None = None) -> View:
    rank = len(x.shape)
    order = axes_in(range(rank)[::-1] if perm is None else perm, rank)
    if len(order) != rank:
        raise ValueError(f"the order {order} does not suit the shape {x.shape}")
    return x.transpose(order)


def slice_(
    x: View,
    starts: Numbers,
    ends: Numbers,
    axes: Numbers | None = None,
    steps: Numbers | None = None,
) -> View:
    first = integers(starts)
    key = [slice(None)] * len(x.shape)
    for axis, start, end, step in zip(
        axes_in(range(len(first)) if axes is None else axes, len(key)),
        first,
        integers(ends),
        [1] * len(first) if steps is None else integers(steps),
        strict=True,
    ):
        # Going backwards from before the start, ONNX takes the first element and Python none.
        key[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[tuple(key)] if key else x


VIEWS: dict[str, Callable[..., Any]] = {
    "Flatten": flatten,
    "Identity": identity,
    "Reshape": reshape,
    "Slice": slice_,
    "Squeeze": squeeze,
    "Transpose": transpose,
    "Unsqueeze": unsqueeze,
}
