"""Slices, gathers and scatters."""

import numpy as np

from shadercache.graph.model import Array
from shadercache.graph.tflite.builder import Builder, Value
from shadercache.graph.tflite.builtins.layers import refuse_early_hybrid
from shadercache.graph.tflite.builtins.registry import FIRST, Unsupported, builtin, constant
from shadercache.graph.tflite.builtins.shapes import END
from shadercache.graph.tflite.tensors import Tensor


@builtin("SLICE", copies=FIRST)
def slice_(g: Builder, x: Value, begin: Value, size: Value) -> str:
    """A size of -1 reaches the end."""
    starts, sizes = g.integers(begin), g.integers(size)
    to_the_end = g("Mul", g("Min", sizes, 0), g("Sub", starts, END))
    return g("Slice", x, starts, g("Add", g("Add", starts, g("Max", sizes, 0)), to_the_end))


@builtin("STRIDED_SLICE", copies=FIRST)
def strided_slice(
    g: Builder,
    x: Value,
    begin: Value,
    end: Value,
    strides: Value,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    offset: bool = False,
) -> str:
    """Numpy's indexing. Each entry is a slice, unless a mask makes it `...`, `None` or an index."""
    steps = constant(strides, "strides").ravel().astype(np.int64)
    if offset:
        raise Unsupported("offset=True")
    entries = np.arange(len(steps))
    from_start, to_end, ellipsis, new, single = (
        (mask >> entries) & 1 == 1
        for mask in (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    )
    new &= ~ellipsis
    sliced = ~(ellipsis | new)
    single &= sliced
    steps[single] = 1
    # With the new axes in place, an entry is an axis. Those after `...` count from the end.
    axes = entries - len(steps) * (ellipsis.cumsum() > 0)
    y = g("Unsqueeze", x, axes[new]) if new.any() else g.name_of(x)
    if not sliced.any():
        return y

    # ONNX clamps a backward slice in its own way, so reverse the axis and slice that forwards.
    backward = sliced & (steps < 0)
    if backward.any():
        y = _reversed(g, y, axes[backward].tolist())

    def bounds(given: Value, masked: Array, default: int) -> str:
        factors = np.where(masked, 0, np.where(backward, -1, 1))
        shifts = np.where(masked, default, np.where(backward, -1, 0))
        return g("Gather", g("Add", g("Mul", g.integers(given), factors), shifts), entries[sliced])

    starts, ends = bounds(begin, from_start, 0), bounds(end, to_end | single, END)
    y = g("Slice", y, starts, ends, axes[sliced], abs(steps[sliced]))
    if not single.any():
        return y
    count = int(single.sum())
    return g("Squeeze", g("Slice", y, [0] * count, [1] * count, axes[single]), axes[single])


@builtin("REVERSE_V2", copies=FIRST)
def reverse_v2(g: Builder, x: Value, axes: Value) -> str:
    return _reversed(g, g.name_of(x), constant(axes, "axes").ravel().tolist())


def _reversed(g: Builder, x: str, axes: list[int]) -> str:
    return g("Slice", x, [-1] * len(axes), [-END] * len(axes), axes, [-1] * len(axes))


@builtin("GATHER", copies=FIRST)
def gather(g: Builder, x: Value, indices: Value, *, axis: int = 0, batch_dims: int = 0) -> str:
    batch_dims += indices.rank * (batch_dims < 0)
    if not batch_dims:
        return g("Gather", x, indices, axis=axis)
    if batch_dims not in (axis, axis + x.rank):
        raise Unsupported("axes between its batch_dims and its axis")
    return g("GatherND", x, g("Unsqueeze", g.cast(indices, np.int64), [-1]), batch_dims=batch_dims)


@builtin("GATHER_ND", copies=FIRST)
def gather_nd(g: Builder, x: Value, indices: Value) -> str:
    return g("GatherND", x, g.cast(indices, np.int64))


@builtin("EMBEDDING_LOOKUP", copies=slice(1, 2))
def embedding_lookup(g: Builder, indices: Value, table: Value, *, result: Tensor) -> str:
    refuse_early_hybrid(result, table)
    return g("Gather", table, indices)


@builtin("SCATTER_ND")
def scatter_nd(g: Builder, indices: Value, updates: Value, shape: Value) -> str:
    zeros = g("Expand", np.zeros((), updates.tensor.computed_as), g.integers(shape))
    return g("ScatterND", zeros, g.cast(indices, np.int64), updates, reduction="add")


@builtin("DYNAMIC_UPDATE_SLICE", copies=slice(2))
def dynamic_update_slice(g: Builder, x: Value, update: Value, starts: Value) -> str:
    """A start is moved so that the update fits. No shape depends on it, so it is not read back."""
    if not x.rank == update.rank == (starts.tensor.shape or (0,))[0]:
        raise ValueError("its operand, its update and its start indices differ in rank")
    extents = zip(update.tensor.shape, x.tensor.shape, strict=False)
    if any(size and extent and size > extent for size, extent in extents):
        raise ValueError(f"an update of shape {update.tensor.shape} exceeds {x.tensor.shape}")
    shape, sizes = g("Shape", x), g("Shape", update)
    first = g("Max", g("Min", g.cast(starts, np.int64), g("Sub", shape, sizes)), 0)
    places = g.name_of(0)
    for axis in range(x.rank):
        extent, size, start = (g("Gather", each, axis) for each in (shape, sizes, first))
        along = g("Add", g("Range", 0, size, 1), start)
        places = g("Add", g("Unsqueeze", g("Mul", places, extent), [-1]), along)
    flat = (g("Reshape", each, [-1]) for each in (x, places, update))
    return g("Reshape", g("ScatterElements", *flat), shape, allowzero=1)


@builtin("ONE_HOT")
def one_hot(
    g: Builder, indices: Value, depth: Value, on: Value, off: Value, *, axis: int = 0
) -> str:
    """Not ONNX's OneHot, in which a negative index counts from the end. Here it matches nothing."""
    places = g.cast(g("Range", 0, g("Reshape", g.integers(depth), []), 1), indices.tensor.dtype)
    y = g("Where", g("Equal", g("Unsqueeze", indices, [-1]), places), on, off)
    if axis == -1:
        return y
    if not 0 <= axis <= indices.rank:
        raise ValueError(f"its axis is {axis}")
    return g("Transpose", y, perm=(*range(axis), indices.rank, *range(axis, indices.rank)))


@builtin("WHERE")
def where(g: Builder, condition: Value) -> str:
    return g("Transpose", g("NonZero", condition), perm=(1, 0))
