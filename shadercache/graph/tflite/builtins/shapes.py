"""The operators that reshape, join, split, pad and repeat."""

import numpy as np
from tflite import MirrorPadMode

from shadercache.graph.model import Array
from shadercache.graph.tflite.builder import Builder, Value
from shadercache.graph.tflite.builtins.registry import ALL, FIRST, builtin, constant
from shadercache.graph.tflite.tensors import Tensor

END = 2**31 - 1
"""Past the end of any axis."""


@builtin("RESHAPE", copies=FIRST)
def reshape(
    g: Builder, x: Value, shape: Value | None = None, *, new_shape: Array | None = None
) -> str:
    if shape and (shape.rank == 1 or shape.constant is None or new_shape is None):
        return g("Reshape", x, g.integers(shape), allowzero=1)
    if new_shape is None:
        raise ValueError("it has no shape")
    scalar = new_shape.size == 1 and not new_shape[0]  # as the first converter wrote it
    return g("Reshape", x, [] if scalar else g.integers(new_shape), allowzero=1)


@builtin("SQUEEZE", copies=FIRST)
def squeeze(g: Builder, x: Value, *, squeeze_dims: Array | None = None) -> str:
    every = squeeze_dims is None or not squeeze_dims.size
    return g("Squeeze", x) if every else g("Squeeze", x, g.integers(squeeze_dims))


@builtin("EXPAND_DIMS", copies=FIRST)
def expand_dims(g: Builder, x: Value, axis: Value) -> str:
    return g("Unsqueeze", x, g.integers(axis))


@builtin("TRANSPOSE", copies=FIRST)
def transpose(g: Builder, x: Value, order: Value) -> str:
    axes = constant(order, "axes").ravel().tolist()
    return g("Transpose", x, perm=tuple(axis + len(axes) * (axis < 0) for axis in axes))


@builtin("CONCATENATION", copies=ALL, rescales=True)
def concatenation(g: Builder, first: Value, *others: Value, axis: int = 0) -> str:
    return g("Concat", first, *others, axis=axis)


@builtin("PACK", copies=ALL)
def pack(g: Builder, first: Value, *others: Value, axis: int = 0) -> str:
    return g("Concat", *(g("Unsqueeze", x, [axis]) for x in (first, *others)), axis=axis)


@builtin("UNPACK", copies=FIRST)
def unpack(g: Builder, x: Value, *, axis: int = 0, outputs: tuple[Tensor, ...]) -> list[str]:
    parts = g.several("Split", len(outputs), x, [1] * len(outputs), axis=axis)
    return [g("Squeeze", part, [axis]) for part in parts]


@builtin("SPLIT", copies=slice(1, 2))
def split(g: Builder, axis: Value, x: Value, *, outputs: tuple[Tensor, ...]) -> list[str]:
    along, count = int(constant(axis, "axis").item()), len(outputs)
    return g.several("Split", count, x, axis=along, num_outputs=count)


@builtin("SPLIT_V", copies=FIRST)
def split_v(
    g: Builder, x: Value, sizes: Value, axis: Value, *, outputs: tuple[Tensor, ...]
) -> list[str]:
    along, lengths = int(constant(axis, "axis").item()), g.integers(sizes)
    # A size of -1 takes what the others leave.
    if sizes.constant is None or (sizes.constant < 0).any():
        stated = g("Max", lengths, 0)
        total = (
            g("ReduceSum", stated) if sizes.constant is None else int(sizes.constant.clip(0).sum())
        )
        rest = g("Sub", g("Gather", g("Shape", x), along), total)
        lengths = g("Add", stated, g("Mul", g("Sub", stated, lengths), rest))
    return g.several("Split", len(outputs), x, lengths, axis=along)


def onnx_pads(g: Builder, paddings: Value) -> str:
    """From a pair for each axis to all the leading pads, then all the trailing ones."""
    return g.integers(g("Transpose", paddings, perm=(1, 0)))


@builtin("PAD", copies=FIRST)
@builtin("PADV2", copies=slice(0, 3, 2))
def pad(g: Builder, x: Value, paddings: Value, fill: Value | None = None) -> str:
    if fill:
        return g("Pad", x, onnx_pads(g, paddings), g("Reshape", fill, []))
    y = g("Pad", x, onnx_pads(g, paddings))
    if paddings.constant is not None:
        g.zero_padded[y] = x, paddings.constant
    return y


@builtin("MIRROR_PAD", copies=FIRST)
def mirror_pad(g: Builder, x: Value, paddings: Value, *, mode: int = MirrorPadMode.REFLECT) -> str:
    if mode == MirrorPadMode.REFLECT:
        return g("Pad", x, onnx_pads(g, paddings), mode="reflect")
    y, pairs = g.name_of(x), constant(paddings, "symmetric paddings")
    if mode != MirrorPadMode.SYMMETRIC or (pairs < 0).any():
        raise ValueError("its mode or its paddings make no sense")
    for axis, (before, after) in enumerate(pairs.tolist()):
        if before or after:
            mirrored = g("Slice", y, [-1], [-END], [axis], [-1])
            leading = g("Slice", mirrored, [-before or END], [END], [axis])
            y = g("Concat", leading, y, g("Slice", mirrored, [0], [after], [axis]), axis=axis)
    return y


@builtin("TILE", copies=FIRST)
def tile(g: Builder, x: Value, multiples: Value) -> str:
    return g("Tile", x, g.integers(multiples))


@builtin("BROADCAST_TO", copies=FIRST)
def broadcast_to(g: Builder, x: Value, shape: Value) -> str:
    return g("Expand", x, g.integers(shape))


@builtin("FILL", copies=slice(1, 2))
def fill(g: Builder, shape: Value, value: Value) -> str:
    return g("Expand", value, g.integers(shape))


@builtin("RANGE")
def range_(g: Builder, start: Value, limit: Value, step: Value) -> str:
    return g("Range", *(g("Reshape", x, []) for x in (start, limit, step)))


@builtin("SHAPE")
def shape_(g: Builder, x: Value, *, result: Tensor) -> str:
    return g.cast(g("Shape", x), result.dtype)


@builtin("RANK")
def rank(g: Builder, x: Value) -> str:
    return g.cast(g("Gather", g("Shape", g("Shape", x)), 0), np.int32)
