"""Softmax, and the normalisations."""

import math
from collections.abc import Collection, Iterator
from functools import partial
from typing import Literal

from shadercache.graph.views import Numbers, axes_in, axis_in, flatten
from shadercache.planner.elements import FLOAT
from shadercache.planner.launches.elementwise import add, apply, div, mul, programs_for, sub, where
from shadercache.planner.launches.rows import CHUNK, rewrite_rows
from shadercache.planner.operators.movement import pad
from shadercache.planner.operators.reduction import norm, over
from shadercache.planner.operators.registry import Use, operator
from shadercache.planner.tensor import Tensor, broadcast_shapes
from shadercache.programs import Program
from shadercache.programs.kernels.elementwise import ARITHMETIC, FUNCTION
from shadercache.programs.kernels.reductions import LAYER_NORM, REDUCE, SOFTMAX


def _softmax(logarithm: bool, x: Tensor, *, axis: int | None = None, opset: int) -> Tensor:
    along_rows = partial(rewrite_rows, SOFTMAX[()], scalars={"logarithm": logarithm})
    if opset < 13:  # A row was everything from the axis on.
        return along_rows(flatten(x, axis=1 if axis is None else axis)).reshape(x.shape)
    axis = axis_in(-1 if axis is None else axis, x.ndim)
    return along_rows(x.move_axis(axis, -1)).move_axis(-1, axis)


operator("Softmax", SOFTMAX)(partial(_softmax, False))
operator("LogSoftmax", SOFTMAX)(partial(_softmax, True))


def _layer_norm_programs(use: Use) -> Iterator[Program]:
    yield from (*LAYER_NORM, *ARITHMETIC)
    if len(use.node.outputs) > 1:
        yield from (*REDUCE, *FUNCTION)


@operator(
    "LayerNormalization", _layer_norm_programs, results=lambda use: [use.dtypes[0], FLOAT, FLOAT]
)
def layer_norm(
    x: Tensor,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: Literal[1] = 1,
    outputs: int,
) -> list[Tensor]:
    y = _normalise_rows(x, scale, bias, axis, epsilon)
    if outputs == 1:
        return [y]
    mean, variance = _moments(x, range(axis_in(axis, x.ndim), x.ndim))
    return [y, mean, div(1, _deviation(variance, epsilon))]


@operator("RMSNormalization", [*LAYER_NORM, *ARITHMETIC])
def rms_norm(
    x: Tensor,
    scale: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: Literal[1] = 1,
) -> Tensor:
    return _normalise_rows(x, scale, None, axis, epsilon, uncentred=True)


@operator("NormaliseSum", [*LAYER_NORM, *ARITHMETIC], results=lambda use: use.dtypes[:2])
def normalise_sum(
    a: Tensor,
    b: Tensor,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: Literal[1] = 1,
    uncentred: bool,
    outputs: int,
) -> list[Tensor]:
    """A layer norm or an RMS norm of `a + b`, and that sum. Only the hardware class has it."""
    shape = broadcast_shapes(a.shape, b.shape)
    x, addend = a.broadcast(shape), b.broadcast(shape)
    is_last = axis_in(axis, len(shape)) == len(shape) - 1
    if not (is_last and shape[-1] <= CHUNK and x.is_in_rows() and addend.is_in_rows()):
        total = add(a, b)
        return [_normalise_rows(total, scale, bias, axis, epsilon, uncentred), total]
    sums = [x.new(shape, row_axes=1)] if outputs > 1 else []
    return [_normalise_rows(x, scale, bias, axis, epsilon, uncentred, addend, *sums), *sums]


def _normalise_rows(
    x: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    axis: int,
    epsilon: float,
    uncentred: bool = False,
    addend: Tensor | None = None,
    sums: Tensor | None = None,
) -> Tensor:
    axis = axis_in(axis, x.ndim)
    # The kernel applies a scale and a bias that have the shape of a row. Others follow it.
    in_kernel = all(each is None or each.shape == x.shape[axis:] for each in (scale, bias))
    reads = [each.dense().storage if each and in_kernel else None for each in (scale, bias)]
    reads.append(addend.storage if addend else None)
    flags = zip(("has_scale", "has_bias", "has_addend", "keeps_sums"), (*reads, sums), strict=True)
    scalars = {"epsilon": epsilon, "uncentred": uncentred} | {name: bool(x) for name, x in flags}
    rows = x.reshape((*x.shape[:axis], math.prod(x.shape[axis:])))
    writes = [(sums or x.new(())).storage]
    y = rewrite_rows(LAYER_NORM[()], rows, scalars, writes, reads, addend).reshape(x.shape)
    for op, operand in (("Mul", scale), ("Add", bias)):
        if operand and not in_kernel:
            y = apply(op, y, operand)
    return y


@operator("GroupNormalization", [*LAYER_NORM, *ARITHMETIC])
def group_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: Literal[1] = 1,
    opset: int,
) -> Tensor:
    images, channels, *size = x.shape
    groups = x.reshape((images, num_groups, channels // num_groups, math.prod(size)))
    # Before opset 21, a group's channels shared one scale and one bias.
    factors = (num_groups, channels // num_groups if opset >= 21 else 1, 1)
    y = _normalise_rows(groups, scale.reshape(factors), bias.reshape(factors), 2, epsilon)
    return y.reshape(x.shape)


@operator("InstanceNormalization", [*LAYER_NORM, *ARITHMETIC])
def instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5) -> Tensor:
    return group_norm(x, scale, bias, num_groups=x.shape[1], epsilon=epsilon, opset=21)


@operator("MeanVarianceNormalization", [*REDUCE, *ARITHMETIC, *FUNCTION])
def mean_variance_norm(x: Tensor, *, axes: Numbers = (0, 2, 3), epsilon: float = 1e-9) -> Tensor:
    mean, variance = _moments(x, axes_in(axes, x.ndim) or range(x.ndim))
    return div(sub(x, mean), add(apply("Sqrt", variance), epsilon))


@operator("LpNormalization", [*REDUCE, *programs_for(FLOAT, "Div", "Abs", "Equal", "Where")])
def lp_norm(x: Tensor, *, axis: int = -1, p: Literal[1, 2] = 2) -> Tensor:
    length = norm(x, [axis_in(axis, x.ndim)], p)
    return where(apply("Equal", length, 0), length, div(x, length))


@operator("LRN", programs_for(FLOAT, "Mul", "Pow"))
def local_response_norm(
    x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Tensor:
    channels = x.shape[1]
    before, after = min((size - 1) // 2, channels), min(size // 2, channels)
    x.tape.check_launch_count(before + after)
    squares = pad(mul(x, x), (before, after), axes=[1])
    total = squares.narrow(1, 0, channels)
    for shift in range(1, before + after + 1):
        total = add(total, squares.narrow(1, shift, shift + channels))
    return mul(x, apply("Pow", add(mul(total, alpha / size), bias), -beta))


@operator("BatchNormalization", [*ARITHMETIC, *FUNCTION])
def batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: Literal[0] = 0,
) -> Tensor:
    def from_channels(value: Tensor) -> Tensor:
        return value.reshape(value.shape + (1,) * (x.ndim - 1 - value.ndim)).broadcast(x.shape)

    factor = div(scale, _deviation(variance, epsilon))
    return add(mul(sub(x, from_channels(mean)), from_channels(factor)), from_channels(bias))


def _moments(x: Tensor, axes: Collection[int]) -> tuple[Tensor, Tensor]:
    mean = over("Mean", x, axes)
    centred = sub(x, mean)
    return mean, over("Mean", mul(centred, centred), axes)


def _deviation(variance: Tensor, epsilon: float) -> Tensor:
    return apply("Sqrt", add(variance, epsilon))
