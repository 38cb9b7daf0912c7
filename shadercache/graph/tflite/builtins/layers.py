"""The operators with weights: convolutions and matrix products."""

import struct
from typing import Any

import numpy as np
from tflite import Padding

from shadercache.graph.tflite.builder import Builder, Value, channels_first
from shadercache.graph.tflite.builtins.registry import ChannelsFirst, Unsupported, builtin, constant
from shadercache.graph.tflite.tensors import FLOAT, Tensor

NCHW = channels_first(4)
_FILTERS_FIRST = (3, 0, 1, 2)


def auto_pad(padding: int) -> str:
    if padding not in (Padding.SAME, Padding.VALID):
        raise Unsupported(f"the padding number {padding}")
    return "SAME_UPPER" if padding == Padding.SAME else "VALID"


def refuse_early_hybrid(data: Tensor, weights: Value) -> None:
    """An early converter wrote signed weights as uint8. Nothing in a file tells which it means."""
    if data.dtype.kind == "f" and weights.tensor.dtype == np.uint8:
        raise Unsupported("float data and uint8 weights")


def _weights(g: Builder, x: Value, weights: Value, order: tuple[int, ...]) -> str:
    refuse_early_hybrid(x.tensor, weights)
    return g("Transpose", weights, perm=order)


def _bias(g: Builder, x: Value, weights: Value, bias: Value | None) -> list[Value | str]:
    """An integer bias counts in the units of the products that it is added to."""
    first, second = x.tensor.quantisation, weights.tensor.quantisation
    if bias and first and second and bias.tensor.computed_as != FLOAT:
        return [g("Mul", g.cast(bias, FLOAT), g("Mul", first.scale, second.scale))]
    return [bias] if bias else []


def _unpadded(g: Builder, x: Value, padding: int) -> tuple[Value, dict[str, Any]]:
    """TFLite needs a PAD for any margin but its own two. ONNX's convolution saves that copy."""
    if padding == Padding.VALID and x.name in g.zero_padded:
        source, pairs = g.zero_padded[x.name]
        if pairs.shape == (4, 2) and not pairs[[0, 3]].any() and pairs.min() >= 0:
            return source, {"pads": tuple(pairs[1:3].T.ravel().tolist())}
    return x, {"auto_pad": auto_pad(padding)}


def _convolve(
    g: Builder,
    x: Value,
    filters: Value,
    bias: Value | None,
    order: tuple[int, ...],
    padding: int,
    **attributes: int | tuple[int, int],
) -> ChannelsFirst:
    """`order` takes the filters' axes to ONNX's."""
    image, margins = _unpadded(g, x, padding)
    operands = g.in_order(image, NCHW), _weights(g, x, filters, order), *_bias(g, x, filters, bias)
    return ChannelsFirst(g("Conv", *operands, **margins, **attributes))


@builtin("CONV_2D")
def conv_2d(
    g: Builder,
    x: Value,
    filters: Value,
    bias: Value | None = None,
    *,
    padding: int,
    stride_h: int,
    stride_w: int,
    dilation_h_factor: int,
    dilation_w_factor: int,
) -> ChannelsFirst:
    # Groups show only in the shapes. Were these misstated, the convolution would refuse its input.
    channels, each = (
        value.tensor.shape[3] if value.tensor.shape else None for value in (x, filters)
    )
    return _convolve(
        g,
        x,
        filters,
        bias,
        NCHW,
        padding,
        strides=(stride_h, stride_w),
        dilations=(dilation_h_factor, dilation_w_factor),
        group=channels // each if channels and each else 1,
    )


@builtin("DEPTHWISE_CONV_2D")
def depthwise_conv_2d(
    g: Builder,
    x: Value,
    filters: Value,
    bias: Value | None = None,
    *,
    padding: int,
    stride_h: int,
    stride_w: int,
    dilation_h_factor: int,
    dilation_w_factor: int,
    depth_multiplier: int,
) -> ChannelsFirst:
    # LiteRT too prefers the shapes: some converters leave the multiplier at 0.
    channels, total = x.tensor.shape and x.tensor.shape[3], filters.tensor.shape[3]
    return _convolve(
        g,
        x,
        filters,
        bias,
        _FILTERS_FIRST,
        padding,
        strides=(stride_h, stride_w),
        dilations=(dilation_h_factor, dilation_w_factor),
        group=channels or (total or 0) // max(depth_multiplier, 1),
    )


@builtin("CONV_3D")
def conv_3d(
    g: Builder,
    x: Value,
    filters: Value,
    bias: Value | None = None,
    *,
    padding: int,
    stride_d: int,
    stride_h: int,
    stride_w: int,
    dilation_d_factor: int,
    dilation_h_factor: int,
    dilation_w_factor: int,
) -> ChannelsFirst:
    y = g(
        "Conv",
        g.in_order(x, channels_first(5)),
        _weights(g, x, filters, (4, 3, 0, 1, 2)),
        *_bias(g, x, filters, bias),
        auto_pad=auto_pad(padding),
        strides=(stride_d, stride_h, stride_w),
        dilations=(dilation_d_factor, dilation_h_factor, dilation_w_factor),
    )
    return ChannelsFirst(y, rank=5)


@builtin("TRANSPOSE_CONV")
def transpose_conv(
    g: Builder,
    shape: Value,
    filters: Value,
    x: Value,
    bias: Value | None = None,
    *,
    padding: int,
    stride_h: int,
    stride_w: int,
) -> ChannelsFirst:
    strides = (stride_h, stride_w)
    if shape.constant is not None:
        _, *stated, _ = constant(shape, "a result").tolist()
        return _transposed(g, x, filters, bias, padding, strides, stated)
    # The size is known only at run time: compute the largest that there can be, and crop that.
    y = _transposed(g, x, filters, bias, Padding.VALID, strides, None).name
    size, first = g("Slice", g.integers(shape), [1], [3]), g.name_of([0, 0])
    if auto_pad(padding) != "VALID":
        last_input = g("Mul", g("Div", g("Sub", size, 1), strides), strides)
        excess = g("Sub", g("Add", last_input, g("Shape", filters, start=1, end=3)), size)
        first = g("Div", g("Max", excess, 0), 2)
    return ChannelsFirst(g("Slice", y, first, g("Add", first, size), [2, 3]))


@builtin("Convolution2DTransposeBias", custom=True)
def mediapipe_transpose_conv(
    g: Builder, x: Value, filters: Value, bias: Value, *, custom_options: bytes, result: Tensor
) -> ChannelsFirst:
    """Its options are a C struct, in which the paddings count from 1."""
    padding, stride_w, stride_h = struct.unpack_from("<3i", custom_options)
    size = [extent for extent in result.shape[1:3] if extent is not None]
    if len(size) != 2:
        raise Unsupported("an open height or width")
    return _transposed(g, x, filters, bias, padding - 1, (stride_h, stride_w), size)


def _transposed(
    g: Builder,
    x: Value,
    filters: Value,
    bias: Value | None,
    padding: int,
    strides: tuple[int, int],
    size: list[int] | None,
) -> ChannelsFirst:
    spare = tuple(stride - 1 for stride in strides)
    extent = {"output_shape": tuple(size)} if size else {"output_padding": spare}
    y = g(
        "ConvTranspose",
        g.in_order(x, NCHW),
        _weights(g, x, filters, _FILTERS_FIRST),
        *_bias(g, x, filters, bias),
        auto_pad=auto_pad(padding),
        strides=strides,
        **extent,
    )
    return ChannelsFirst(y)


@builtin("FULLY_CONNECTED")
def fully_connected(
    g: Builder,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    keep_num_dims: bool = False,
    weights_format: int = 0,
) -> str:
    if weights_format:
        raise Unsupported("shuffled weights")
    rows: Value | str = x
    if not keep_num_dims:
        rows = g("Reshape", x, g("Concat", [-1], g("Shape", weights, start=1), axis=0))
    y = g("MatMul", rows, _weights(g, x, weights, (1, 0)))
    return g("Add", y, *_bias(g, x, weights, bias)) if bias else y


@builtin("BATCH_MATMUL")
def batch_matmul(
    g: Builder, a: Value, b: Value, *, adj_x: bool = False, adj_y: bool = False
) -> str:
    def swapped(x: Value) -> str:
        return g("Transpose", x, perm=(*range(x.rank - 2), x.rank - 1, x.rank - 2))

    return g("MatMul", swapped(a) if adj_x else a, swapped(b) if adj_y else b)
