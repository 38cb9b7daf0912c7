"""The operators that combine the elements along an axis."""

from functools import partial

import numpy as np

from shadercache.graph.tflite.builder import Builder, Value
from shadercache.graph.tflite.builtins.layers import NCHW
from shadercache.graph.tflite.builtins.registry import (
    FIRST,
    ChannelsFirst,
    Unsupported,
    builtin,
    constant,
)
from shadercache.graph.tflite.tensors import FLOAT, Tensor

_LEAST_NORM = 1e-6


def _reduce(op: str, g: Builder, x: Value, axes: Value, *, keep_dims: bool = False) -> str:
    listed = g.integers(axes)
    if axes.constant is not None:  # TFLite lets an axis be listed twice, and from either end.
        given = set(constant(axes, "axes").ravel().tolist())
        twins = {axis - x.rank for axis in given if 0 <= axis < x.rank}
        listed = g.name_of(sorted(given - twins))
    reduce = partial(g, op, keepdims=int(keep_dims), noop_with_empty_axes=1)
    if x.tensor.dtype == np.bool:
        return g.cast(reduce(g.cast(x, FLOAT), listed), x.tensor.dtype)
    return reduce(x, listed)


for _name, _op in {"MEAN": "Mean", "SUM": "Sum", "REDUCE_PROD": "Prod"}.items():
    builtin(_name)(partial(_reduce, f"Reduce{_op}"))
for _name, _op in {"MAX": "Max", "MIN": "Min", "ANY": "Max", "ALL": "Min"}.items():
    builtin(f"REDUCE_{_name}", copies=FIRST)(partial(_reduce, f"Reduce{_op}"))


@builtin("UNSORTED_SEGMENT_PROD")
def unsorted_segment_prod(g: Builder, x: Value, segments: Value, count: Value) -> str:
    """The converter works out the shapes of an einsum with this, so it keeps to host operators."""
    if segments.rank > 1:
        raise Unsupported("segments over several axes")
    rest, results = g("Shape", x, start=1), g.integers(count)
    numbers = g("Reshape", g("Range", 0, g("Reshape", results, []), 1), [-1, 1, 1])
    members = g("Equal", numbers, g("Unsqueeze", g.integers(segments), [1]))
    factors = g("Where", members, g("Flatten", x), np.ones((), x.tensor.computed_as))
    return g("Reshape", g("ReduceProd", factors, [1]), g("Concat", results, rest, axis=0))


def _locate(op: str, g: Builder, x: Value, axis: Value, *, result: Tensor) -> str:
    return g.cast(g(op, x, axis=int(constant(axis, "axis").item()), keepdims=0), result.dtype)


builtin("ARG_MAX")(partial(_locate, "ArgMax"))
builtin("ARG_MIN")(partial(_locate, "ArgMin"))


@builtin("TOPK_V2", copies=FIRST)
def top_k(g: Builder, x: Value, k: Value, *, outputs: tuple[Tensor, ...]) -> list[str]:
    values, indices = g.several("TopK", 2, x, g.integers(k))
    return [values, g.cast(indices, outputs[1].dtype)]


@builtin("CUMSUM")
def cumsum(
    g: Builder, x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False
) -> str:
    return g("CumSum", x, axis, exclusive=int(exclusive), reverse=int(reverse))


@builtin("SOFTMAX")
def softmax(g: Builder, x: Value, *, beta: float) -> str:
    return g("Softmax", x if beta == 1 else g("Mul", x, beta), axis=-1)


@builtin("LOG_SOFTMAX")
def log_softmax(g: Builder, x: Value) -> str:
    return g("LogSoftmax", x, axis=-1)


@builtin("L2_NORMALIZATION")
def l2_normalization(g: Builder, x: Value) -> str:
    norm = g("Sqrt", g("ReduceSum", g("Mul", x, x), [-1]))
    return g("Div", x, g("Max", norm, _LEAST_NORM))


@builtin("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(
    g: Builder, x: Value, *, radius: int, bias: float, alpha: float, beta: float
) -> ChannelsFirst:
    size = 2 * radius + 1  # ONNX scales the mean of the squares, and TFLite their sum.
    y = g("LRN", g.in_order(x, NCHW), size=size, bias=bias, alpha=alpha * size, beta=beta)
    return ChannelsFirst(y)
