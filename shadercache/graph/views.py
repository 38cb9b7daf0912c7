"""The operators that only look at a tensor differently, for arrays and device tensors alike."""

import math
from collections.abc import Callable, Sequence, Set
from itertools import accumulate, pairwise
from typing import Any, Protocol, Self, TypeVar, cast

import numpy as np

from shadercache.graph.limits import HIGHEST_RANK, MOST_ELEMENTS, LimitError
from shadercache.graph.model import Array, Node
from shadercache.uniforms.strides import ceil_div

Numbers = Sequence[float] | Array
"""An attribute in one opset, and often an input in a later one."""


class Viewable(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...
    def reshape(self, shape: Sequence[int], /) -> Self: ...
    def transpose(self, axes: Sequence[int], /) -> Self: ...
    def __getitem__(self, key: tuple[slice, ...], /) -> Self: ...


View = TypeVar("View", bound=Viewable)


def integers(values: Numbers, most: int = 2 * HIGHEST_RANK) -> list[int]:
    """Return a shape, axes or pads, which have at most two numbers for each axis."""
    if (count := values.size if isinstance(values, np.ndarray) else len(values)) > most:
        raise LimitError(f"it is given {count:,} axes or sizes, and the limit is {most:,}")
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


def reduced_axes(axes: Numbers, rank: int, noop_with_empty_axes: int) -> list[int]:
    return axes_in(axes, rank) or ([] if noop_with_empty_axes else list(range(rank)))


def broadcast(x: View, shape: Sequence[int]) -> View:
    if min(shape, default=0) < 0:
        raise ValueError(f"the shape {tuple(shape)} has a negative size")
    if math.prod(filter(None, shape)) > MOST_ELEMENTS:
        raise LimitError(
            f"it needs the shape {tuple(shape)}, and the limit is {MOST_ELEMENTS:,} elements"
        )
    spread: Any = np.broadcast_to if isinstance(x, np.ndarray) else type(x).broadcast  # type: ignore[attr-defined]
    return cast(View, spread(x, tuple(shape)))


def narrow(x: View, axis: int, start: int, stop: int) -> View:
    return x[(slice(None),) * axis_in(axis, len(x.shape)) + (slice(start, stop),)]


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


def expand(x: View, shape: Numbers) -> View:
    wanted = integers(shape)
    gap = len(wanted) - len(x.shape)
    pairs = zip((1,) * gap + x.shape, [1] * -gap + wanted, strict=True)
    return broadcast(x, [given if extent == 1 else extent for given, extent in pairs])


def split(
    x: View, split: Numbers | None = None, *, axis: int = 0, num_outputs: int = 0, outputs: int
) -> list[View]:
    extent = x.shape[axis_in(axis, len(x.shape))]
    if split is None or not len(split):
        each = ceil_div(extent, outputs)
        split = [each] * (outputs - 1) + [extent - each * (outputs - 1)]
    sizes = integers(split, most=max(outputs, HIGHEST_RANK))
    if len(sizes) != outputs or sum(sizes) != extent or min(sizes) < 0:
        raise ValueError(f"an axis of {extent} does not split into {outputs} parts of {sizes}")
    return [narrow(x, axis, *ends) for ends in pairwise(accumulate(sizes, initial=0))]


def along(factors: View, x: View, *, axis: int, block_size: int = 0) -> View:
    """Scales or zero points, shaped to broadcast against the tensor `x` that they belong to."""
    shape, rank = factors.shape, len(x.shape)
    if math.prod(shape) == 1:
        return factors.reshape(())
    axis = axis_in(axis, rank)
    if block_size:
        before, blocks, after = shape[:axis], shape[axis], shape[axis + 1 :]
        if blocks != ceil_div(x.shape[axis], block_size):
            raise ValueError(f"the shape {x.shape} does not have {blocks} blocks of {block_size}")
        block = min(block_size, x.shape[axis])
        spread = broadcast(
            factors.reshape((*before, blocks, 1, *after)), (*before, blocks, block, *after)
        )
        return narrow(spread.reshape((*before, blocks * block, *after)), axis, 0, x.shape[axis])
    if len(shape) == 1 and shape[0] != x.shape[axis]:
        raise ValueError(f"{shape[0]} factors do not suit axis {axis} of the shape {x.shape}")
    return factors.reshape(shape + (1,) * (rank - 1 - axis)) if len(shape) == 1 else factors


def is_taken(condition: Array, when: int) -> bool:
    return bool(condition.item()) == bool(when)


def switch(x: View, condition: Array, *, when: int) -> View | None:
    return x if is_taken(condition, when) else None


def merge(then: View | None, otherwise: View | None, condition: Array) -> View | None:
    return then if is_taken(condition, when=1) else otherwise


def is_unreached(node: Node, unreached: Set[str]) -> bool:
    """Whether the node lies in a branch that is not taken."""
    return not unreached.isdisjoint(node.inputs[2:] if node.op == "Merge" else node.inputs)


VIEWS: dict[str, Callable[..., Any]] = {
    "Along": along,
    "Expand": expand,
    "Flatten": flatten,
    "Identity": identity,
    "Merge": merge,
    "Reshape": reshape,
    "Slice": slice_,
    "Split": split,
    "Squeeze": squeeze,
    "Switch": switch,
    "Transpose": transpose,
    "Unsqueeze": unsqueeze,
}
