"""Operators that read an image between its pixels, written on GridSample."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, product
from typing import Literal

import numpy as np

from shadercache.graph.model import Array
from shadercache.planner.launches.elementwise import add, mul
from shadercache.planner.operators.grid_sample import grid_sample
from shadercache.planner.operators.matmul import matmul
from shadercache.planner.operators.registry import operator
from shadercache.planner.tensor import Tensor, literal
from shadercache.programs.kernels.elementwise import ARITHMETIC
from shadercache.programs.kernels.movement import GRID_SAMPLE
from shadercache.programs.kernels.windows import MATRIX

_FAR_OUTSIDE = -3.0


def _on_grid(pixels: Array, size: Array | int) -> Array:
    """GridSample puts the image's edges at -1 and 1."""
    return np.asarray((2 * pixels + 1) / size - 1, np.float32)


@operator("DeformConv", [*GRID_SAMPLE, *MATRIX, *ARITHMETIC])
def deformable_conv(
    x: Tensor,
    weights: Tensor,
    offsets: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    dilations: Sequence[int] = (1, 1),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    offset_group: int = 1,
    pads: Sequence[int] = (0, 0, 0, 0),
    strides: Sequence[int] = (1, 1),
) -> Tensor:
    """One tap at a time, since all of them together would outgrow a binding."""
    if x.ndim != 4 or weights.ndim != 4 or 0 in weights.shape:
        raise ValueError(f"it takes two spatial axes, not the shapes {x.shape} and {weights.shape}")
    (images, channels, *size), (features, depth, *kernel) = x.shape, weights.shape
    spans = np.add(pads[:2], pads[2:]) + size - np.multiply(dilations, np.subtract(kernel, 1))
    rows, columns = ((spans - 1) // strides + 1).tolist()
    taps, planes, places = kernel[0] * kernel[1], images * offset_group, rows * columns
    for given, parts in ((offsets, 2), (mask, 1)):
        wanted = (images, offset_group * taps * parts, rows, columns)
        if given and given.shape != wanted:
            raise ValueError(f"its offsets or mask have the shape {given.shape}, not {wanted}")
    if channels != depth * group:
        raise ValueError(f"weights of shape {weights.shape} do not suit the shape {x.shape}")

    x.tape.check_launch_count(4 * taps)
    x.tape.budget.spend_on_table(2 * places)
    # A grid has the column first, and the offsets have the row first.
    extent = np.array(size[::-1])
    corners = (np.indices((rows, columns)).transpose(1, 2, 0) * strides - pads[:2])[..., ::-1]
    regular = literal(x.tape, _on_grid(corners, extent))
    pixel = literal(x.tape, (2 / extent).astype(np.float32))
    offsets = offsets.reshape((planes, taps, 2, rows, columns))[:, :, ::-1].move_axis(2, -1)
    mask = mask and mask.reshape((planes, taps, rows, columns))
    x = x.reshape((planes, channels // offset_group, *size))
    weights = weights.reshape((group, features // group, depth, taps))
    y = bias and bias.reshape((group, features // group, 1))
    for tap, place in enumerate(product(*map(range, kernel))):
        reach = literal(x.tape, np.multiply(place, dilations)[::-1].astype(np.float32))
        moved = add(offsets.narrow(1, tap, tap + 1).reshape((planes, rows, columns, 2)), reach)
        seen = grid_sample(x, add(regular, mul(moved, pixel)))
        seen = mul(seen, mask.narrow(1, tap, tap + 1)) if mask else seen
        factors = weights.narrow(3, tap, tap + 1).reshape(weights.shape[:3])
        term = matmul(factors, seen.reshape((images, group, depth, places)))
        y = add(term, y) if y else term
    assert y
    return y.reshape((images, features, rows, columns))


@operator("RoiAlign", [*GRID_SAMPLE, *ARITHMETIC])
def roi_align(
    x: Tensor,
    rois: Array,
    batch_indices: Array,
    *,
    coordinate_transformation_mode: Literal["half_pixel", "output_half_pixel"] | None = None,
    mode: Literal["avg"] = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
    opset: int,
) -> Tensor:
    """The host has the regions, because the number of samples follows from their sizes."""
    if x.ndim != 4 or batch_indices.ndim != 1 or rois.shape != (len(batch_indices), 4):
        raise ValueError(f"regions of shape {rois.shape} do not suit its images or their indices")
    if not np.isfinite(rois).all() or ((batch_indices < 0) | (batch_indices >= x.shape[0])).any():
        raise ValueError("a region is not finite, or names an image that the batch lacks")
    default = "half_pixel" if opset >= 16 else "output_half_pixel"
    centred = (coordinate_transformation_mode or default) == "half_pixel"
    corners = rois * np.float32(spatial_scale) - np.float32(0.5 * centred)
    starts, extents = corners[:, :2], corners[:, 2:] - corners[:, :2]
    bins = (output_width, output_height)
    widths = (extents if centred else np.maximum(extents, 1)) / np.array(bins, np.float32)
    counts = np.full_like(widths, sampling_ratio) if sampling_ratio > 0 else np.ceil(widths)

    y = x.new((len(rois), x.shape[1], output_height, output_width))
    end = 0
    for image, run in groupby(batch_indices.tolist()):
        start, end = end, end + len(list(run))
        regions = starts[start:end], widths[start:end], counts[start:end]
        means = _bin_means(x.narrow(0, image, image + 1), bins, *regions)
        y.narrow(0, start, end).assign(means)
    return y


def _bin_means(
    image: Tensor, bins: tuple[int, int], starts: Array, widths: Array, counts: Array
) -> Tensor:
    """Each pass takes one sample of every bin. The arrays hold an x and a y for each region."""
    tape, (_, channels, height, width), regions = image.tape, image.shape, len(starts)
    passes = math.prod(max(1, int(most)) for most in counts.max(axis=0))
    tape.check_launch_count(2 * passes)
    tape.budget.spend(2 * passes * regions * math.prod(bins))
    across, down = (
        list(_samples(bins[axis], size, starts[:, [axis]], widths[:, [axis]], counts[:, [axis]]))
        for axis, size in enumerate((width, height))
    )
    total = None
    for xs, ys in product(across, down):
        grid = np.stack(np.broadcast_arrays(xs[:, None, :], ys[:, :, None]), axis=-1)
        seen = grid_sample(image, literal(tape, grid.reshape(1, regions, -1, 2)))
        total = add(total, seen) if total else seen
    assert total
    shares = 1 / np.maximum(counts, 1).prod(axis=1, keepdims=True)
    means = mul(total, literal(tape, shares))
    return means.reshape((channels, regions, bins[1], bins[0])).move_axis(1, 0)


def _samples(bins: int, size: int, starts: Array, widths: Array, counts: Array) -> Iterator[Array]:
    """Along one axis, where each bin's first sample lies, then its second, and so on.

    One within a pixel of the image moves onto it. One further out, or one too many, reads zero.
    """
    edges = starts + np.arange(bins, dtype=np.float32) * widths
    for index in range(max(1, int(counts.max()))):
        pixels = edges + np.float32(index + 0.5) * widths / counts
        counted = (index < counts) & (pixels >= -1) & (pixels <= size)
        yield np.where(counted, _on_grid(pixels.clip(0, size - 1), size), np.float32(_FAR_OUTSIDE))
