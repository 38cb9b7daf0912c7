"""Operators that read or write elements at indices that are themselves data."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from shadercache.graph.model import Array
from shadercache.graph.views import Numbers, axis_in, integers
from shadercache.planner.elements import ALL_TYPES, BOOL, FLOATS, INT32, INT64, NUMBERS
from shadercache.planner.launches.elementwise import (
    add,
    apply,
    cast,
    div,
    mul,
    programs_for,
    scalar,
    sub,
    where,
)
from shadercache.planner.launches.indexed import put_along, take, take_along
from shadercache.planner.launches.scan import fold, scan
from shadercache.planner.launches.window import slide
from shadercache.planner.operators.registry import Unsupported, Use, always, operator
from shadercache.planner.tensor import Tensor, literal, positions
from shadercache.programs import Program
from shadercache.programs.kernels.elementwise import ARITHMETIC, CAST
from shadercache.programs.kernels.lines import SCAN, SCATTER
from shadercache.programs.kernels.movement import GATHER
from shadercache.uniforms.strides import Shape

Reduction = Literal["none", "add", "mul", "max", "min", "mean"]

# ONNX forbids repeated indices without a reduction, but models count on the last one winning.
_COMBINATIONS = {
    "none": "Last",
    "add": "Sum",
    "mul": "Prod",
    "max": "Max",
    "min": "Min",
    "mean": "Sum",
}
_ON_INDICES = programs_for(INT64, "Add")
_CHOOSING_INDICES = programs_for(INT64, "Add", "Less", "Where")


@operator("Gather", GATHER, types=ALL_TYPES, one_type=False)
def gather(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return take(x, indices, axis_in(axis, x.ndim))


@operator("Pick", types=ALL_TYPES)
def pick(x: Tensor, *, axis: int = 0, first: int, step: int, shape: Sequence[int]) -> Tensor:
    """A Gather as a view. Its indices, of this `shape`, go evenly from the `first`."""
    axis = axis_in(axis, x.ndim)
    extent, stride, count = x.shape[axis], x.strides[axis], math.prod(shape)
    if not all(-extent <= index < extent for index in (first, first + step * (count - 1))):
        raise ValueError(f"it has an index outside the range {-extent} to {extent - 1}")
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    strides = (*x.strides[:axis], stride * step, *x.strides[axis + 1 :])
    picked = x.view((*before, count, *after), strides, first % extent * stride)
    return picked.reshape((*before, *shape, *after))


@operator("GatherElements", GATHER, types=ALL_TYPES, one_type=False)
def gather_elements(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return take_along(x, indices, axis_in(axis, x.ndim))


def _place_values(shape: Shape) -> Array:
    return np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], np.int64)


def _flat_indices(tuples: Tensor, shape: Shape) -> Tensor:
    """From tuples of indices into `shape`, along the last axis, to one index each."""
    if tuples.dtype.kind != "i" or tuples.shape[-1] != len(shape):
        raise ValueError(f"{tuples.dtype} tuples of {tuples.shape[-1]} cannot index {shape}")
    checked = apply("Index", tuples.typed(INT64), literal(tuples.tape, np.array(shape, np.int64)))
    return fold("Sum", mul(checked, literal(tuples.tape, _place_values(shape))), [tuples.ndim - 1])


@operator("GatherND", [*GATHER, *SCAN, *_ON_INDICES], types=ALL_TYPES, one_type=False)
def gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    end = batch_dims + indices.shape[-1]
    batch, indexed, rest = x.shape[:batch_dims], x.shape[batch_dims:end], x.shape[end:]
    if not 0 <= batch_dims < indices.ndim or indices.shape[:batch_dims] != batch:
        raise ValueError(f"the shapes {x.shape} and {indices.shape} share no {batch_dims} axes")
    lookups = (math.prod(batch), math.prod(indices.shape[batch_dims:-1]))
    flat = _flat_indices(indices, indexed).reshape((*lookups, 1))
    slices = x.reshape([math.prod(part) for part in (batch, indexed, rest)])
    y = take_along(slices, flat.broadcast((*lookups, math.prod(rest))), axis=1)
    return y.reshape(indices.shape[:-1] + rest)


def _scatter_programs(use: Use) -> Iterator[Program]:
    reduction, dtype = use.node.attributes.get("reduction"), use.dtypes[0]
    if (reduction == "mean" and dtype not in FLOATS) or (reduction == "add" and dtype == BOOL):
        raise Unsupported(f"reduction={reduction!r} on {dtype}")
    yield from SCATTER
    yield from ARITHMETIC if reduction == "mean" else ()
    yield from (*SCAN, *_ON_INDICES) if use.node.op == "ScatterND" else ()


@operator("ScatterElements", _scatter_programs, types=ALL_TYPES, one_type=False)
def scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: Reduction = "none"
) -> Tensor:
    axis = axis_in(axis, x.ndim)
    y = put_along(x, indices, updates, axis, _COMBINATIONS[reduction])
    if reduction != "mean":
        return y
    one = scalar(x, 1)
    return div(
        y, put_along(one.broadcast(x.shape), indices, one.broadcast(indices.shape), axis, "Sum")
    )


@operator("ScatterND", _scatter_programs, types=ALL_TYPES, one_type=False)
def scatter_nd(
    x: Tensor, indices: Tensor, updates: Tensor, *, reduction: Reduction = "none"
) -> Tensor:
    indexed, rest = x.shape[: indices.shape[-1]], x.shape[indices.shape[-1] :]
    if updates.shape != indices.shape[:-1] + rest:
        raise ValueError(f"its updates have shape {updates.shape}, not {indices.shape[:-1] + rest}")
    count, width = math.prod(indices.shape[:-1]), math.prod(rest)
    flat = _flat_indices(indices, indexed).reshape((count, 1)).broadcast((count, width))
    slices = x.reshape((math.prod(indexed), width))
    y = scatter_elements(slices, flat, updates.reshape(flat.shape), reduction=reduction)
    return y.reshape(x.shape)


@operator("TensorScatter", [*SCATTER, *_ON_INDICES], types=ALL_TYPES, one_type=False)
def tensor_scatter(
    cache: Tensor,
    update: Tensor,
    starts: Tensor | None = None,
    *,
    axis: int = -2,
    mode: Literal["linear", "circular"] = "linear",
) -> Tensor:
    axis = axis_in(axis, cache.ndim)
    places = positions(cache.tape, update.shape[axis], trailing=cache.ndim - 1 - axis)
    if starts:
        places = add(places, starts.reshape((starts.size,) + (1,) * (cache.ndim - 1)))
    if mode == "circular":
        places = apply("Mod", places, cache.shape[axis])
    return put_along(cache, places.broadcast(update.shape), update, axis)


@operator("MaxUnpool", SCATTER, one_type=False)
def max_unpool(
    x: Tensor,
    indices: Tensor,
    output_shape: Numbers | None = None,
    *,
    kernel_shape: Sequence[int],
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    rank = len(kernel_shape)
    strides, pads = strides or (1,) * rank, pads or (0,) * 2 * rank
    shape = x.shape[:2] + tuple(
        (x.shape[2 + axis] - 1) * strides[axis] + taps - pads[axis] - pads[rank + axis]
        for axis, taps in enumerate(kernel_shape)
    )
    if output_shape is not None and tuple(integers(output_shape)) != shape:
        raise ValueError(f"runtimes disagree on what an output_shape other than {shape} means")
    zeros = scalar(x, 0).broadcast((math.prod(shape),))
    return put_along(zeros, indices.reshape((x.size,)), x.reshape((x.size,)), 0).reshape(shape)


@operator("Col2Im", SCATTER)
def fold_columns(
    x: Tensor,
    image_shape: Numbers,
    block_shape: Numbers,
    *,
    dilations: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    image = tuple(integers(image_shape))
    window, blocks, _ = slide(image, integers(block_shape), strides, dilations, pads, "NOTSET")
    images, channels = x.shape[0], x.shape[1] // math.prod(window.taps)
    updates = x.reshape((images, channels, math.prod(window.taps + blocks)))
    # What falls into the padding goes to one spare pixel at the end.
    pixels = math.prod(image)
    zeros = x.new((images, channels, pixels + 1)).assign(scalar(x, 0))
    x.tape.budget.spend_on_table(updates.shape[-1])
    grid, rank = np.indices(window.taps + blocks, sparse=True), len(image)
    flat, inside = np.zeros((), int), np.ones((), bool)
    for axis, (_, stride, dilation, first) in enumerate(zip(*window, strict=True)):
        place = first + grid[axis] * dilation + grid[rank + axis] * stride
        flat, inside = flat * image[axis] + place, inside & (place >= 0) & (place < image[axis])
    targets = literal(x.tape, np.where(inside, flat, pixels).ravel()).broadcast(updates.shape)
    sums = put_along(zeros, targets, updates, 2, "Sum")
    return sums.narrow(2, 0, pixels).reshape((images, channels, *image))


@operator("ReverseSequence", [*GATHER, *_CHOOSING_INDICES], types=ALL_TYPES, one_type=False)
def reverse_sequence(
    x: Tensor, lengths: Tensor, *, batch_axis: Literal[0, 1] = 1, time_axis: Literal[0, 1] = 0
) -> Tensor:
    times = positions(x.tape, x.shape[time_axis], trailing=x.ndim - 1 - time_axis)
    ends = lengths.reshape((x.shape[batch_axis],) + (1,) * (x.ndim - 1 - batch_axis))
    sources = where(apply("Less", times, ends), sub(sub(ends, 1), times), times)
    return take_along(x, sources.broadcast(x.shape), time_axis)


@operator(
    "OneHot",
    [*CAST, *_CHOOSING_INDICES],
    types=NUMBERS,
    one_type=False,
    results=lambda use: use.dtypes[2:],
)
def one_hot(indices: Tensor, depth: Array, values: Tensor, *, axis: int = -1) -> Tensor:
    count, given = int(depth.item()), cast(indices, INT64).reshape((*indices.shape, 1))
    wanted = where(apply("Less", given, 0), add(apply("Min", given, 0), count), given)
    off, on = (values.reshape((2,)).narrow(0, start, start + 1) for start in (0, 1))
    y = where(apply("Equal", wanted, positions(values.tape, count)), on, off)
    return y.move_axis(-1, axis_in(axis, y.ndim))


@operator(
    "Coordinates",
    [*SCAN, *SCATTER, *_CHOOSING_INDICES],
    types=frozenset([INT32]),
    results=always(INT64),
)
def coordinates(flags: Tensor, count: Array) -> Tensor:
    """The heart of NonZero: where the `count` ones are."""
    tape, found = flags.tape, int(count)
    flat = flags.reshape((flags.size,))
    # Each one goes to its rank among the ones, and every zero to a spare place at the end.
    ranks = where(flat, scan("Sum", flat, 0, exclusive=True), found)
    places = positions(tape, flags.size)
    chosen = put_along(scalar(places, 0).broadcast((found + 1,)), ranks, places, 0)
    extents = np.array(flags.shape, np.int64)[:, None]
    steps = div(chosen.narrow(0, 0, found), literal(tape, _place_values(flags.shape)[:, None]))
    return apply("Mod", steps, literal(tape, extents))
