"""Pooling, resizing, and moving pixels between space and the other axes."""

from functools import partial

import numpy as np

from shadercache.graph.tflite.builder import Builder, Value
from shadercache.graph.tflite.builtins.layers import NCHW, auto_pad
from shadercache.graph.tflite.builtins.registry import (
    FIRST,
    ChannelsFirst,
    Unsupported,
    builtin,
    constant,
)
from shadercache.graph.tflite.builtins.shapes import onnx_pads
from shadercache.graph.tflite.tensors import FLOAT

_LONGEST_TABLE = 2**12


def _pool(
    op: str,
    g: Builder,
    x: Value,
    *,
    padding: int,
    stride_h: int,
    stride_w: int,
    filter_height: int,
    filter_width: int,
) -> ChannelsFirst:
    pool = partial(
        g,
        auto_pad=auto_pad(padding).removesuffix("_UPPER"),  # ONNX's own may crop.
        kernel_shape=(filter_height, filter_width),
        strides=(stride_h, stride_w),
    )
    image = g.in_order(x, NCHW)
    if op == "RootMeanSquare":
        return ChannelsFirst(g("Sqrt", pool("AveragePool", g("Mul", image, image))))
    return ChannelsFirst(pool(op, image))


builtin("AVERAGE_POOL_2D", copies=FIRST)(partial(_pool, "AveragePool"))
builtin("MAX_POOL_2D", copies=FIRST)(partial(_pool, "MaxPool"))
builtin("L2_POOL_2D")(partial(_pool, "RootMeanSquare"))


@builtin("RESIZE_BILINEAR", copies=FIRST)
def resize_bilinear(
    g: Builder,
    x: Value,
    size: Value,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> str:
    return _resize(g, x, size, _transformation(align_corners, half_pixel_centers), mode="linear")


@builtin("RESIZE_NEAREST_NEIGHBOR", copies=FIRST)
def resize_nearest_neighbor(
    g: Builder,
    x: Value,
    size: Value,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> str:
    transformation = _transformation(align_corners, half_pixel_centers)
    extents = [extent for extent in x.tensor.shape[1:3] if extent]
    counts = [] if size.constant is None else constant(size, "sizes").tolist()
    if len(extents) != 2 or not counts or max(counts) > _LONGEST_TABLE:
        rounding = "floor" if transformation == "asymmetric" else "round_prefer_ceil"
        return _resize(g, x, size, transformation, mode="nearest", nearest_mode=rounding)
    # Midway between two pixels, rounding errors choose. Making LiteRT's own gives its choice.
    y = g("Reshape", x, [0, *extents, -1])
    for axis, extent, count in zip((1, 2), extents, counts, strict=True):
        ends = int(align_corners and count > 1)
        step = np.float32(extent - ends) / np.float32(count - ends)
        places = step * (np.arange(count, dtype=FLOAT) + half_pixel_centers / 2)
        sources = np.floor(places.astype(np.float64) + align_corners / 2).clip(0, extent - 1)
        y = g("Gather", y, sources.astype(np.int64), axis=axis)
    return y


def _transformation(align_corners: bool, half_pixel_centers: bool) -> str:
    if align_corners and half_pixel_centers:
        raise Unsupported("both align_corners and half_pixel_centers")
    if align_corners:
        return "align_corners"
    return "half_pixel" if half_pixel_centers else "asymmetric"


def _resize(g: Builder, x: Value, size: Value, transformation: str, **method: str) -> str:
    return g(
        "Resize",
        *(x, None, None, g.integers(size)),
        axes=(1, 2),
        coordinate_transformation_mode=transformation,
        **method,
    )


@builtin("DEPTH_TO_SPACE", copies=FIRST)
def depth_to_space(g: Builder, x: Value, *, block_size: int) -> ChannelsFirst:
    return ChannelsFirst(g("DepthToSpace", g.in_order(x, NCHW), blocksize=block_size))


@builtin("SPACE_TO_DEPTH", copies=FIRST)
def space_to_depth(g: Builder, x: Value, *, block_size: int) -> ChannelsFirst:
    return ChannelsFirst(g("SpaceToDepth", g.in_order(x, NCHW), blocksize=block_size))


@builtin("SPACE_TO_BATCH_ND", copies=FIRST)
def space_to_batch_nd(g: Builder, x: Value, block: Value, paddings: Value) -> str:
    blocks = _blocks(block)
    y = g("Pad", x, onnx_pads(g, paddings), None, range(1, len(blocks) + 1))
    for axis, count in reversed(blocks):
        before, after = g("Shape", y, end=axis), g("Shape", y, start=axis + 1)
        split = g("Reshape", y, g("Concat", before, [-1, count], after, axis=0))
        order = (axis + 1, *range(axis + 1), *range(axis + 2, len(blocks) + 3))
        y = _merged(g, g("Transpose", split, perm=order), 0)
    return y


@builtin("BATCH_TO_SPACE_ND", copies=FIRST)
def batch_to_space_nd(g: Builder, x: Value, block: Value, crops: Value) -> str:
    blocks, y = _blocks(block), g.name_of(x)
    for axis, count in blocks:
        split = g("Reshape", y, g("Concat", [count, -1], g("Shape", y, start=1), axis=0))
        order = (*range(1, axis + 2), 0, *range(axis + 2, len(blocks) + 3))
        y = _merged(g, g("Transpose", split, perm=order), axis)
    margins = g("Reshape", g.integers(crops), [-1, 2])
    starts, trailing = (g("Gather", margins, side, axis=1) for side in (0, 1))
    ends = g("Sub", g("Shape", y, start=1, end=-1), trailing)
    return g("Slice", y, starts, ends, range(1, len(blocks) + 1))


def _blocks(block: Value) -> list[tuple[int, int]]:
    """Each spatial axis, and the extent of a block along it."""
    extents = constant(block, "blocks")
    if extents.shape not in ((1,), (2,)):
        raise Unsupported(f"a block of {extents.size} axes")
    return list(enumerate(extents.tolist(), 1))


def _merged(g: Builder, x: str, axis: int) -> str:
    """With this axis and the next as one."""
    before, after = g("Shape", x, end=axis), g("Shape", x, start=axis + 2)
    return g("Reshape", x, g("Concat", before, [-1], after, axis=0))
