"""Softmax, and normalisation by layer and by batch."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

from shadercache.graph.views import axis_in, flatten
from shadercache.planner.elements import FLOAT
from shadercache.planner.launches.elementwise import apply, scalar
from shadercache.planner.launches.reduce import reduce
from shadercache.planner.launches.rows import rewrite_rows
from shadercache.planner.operators.registry import Use, operator
from shadercache.planner.tensor import Tensor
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
    axis = axis_in(axis, x.ndim)
    row = x.shape[axis:]
    # The kernel applies a scale and a bias that have the shape of a row. Others follow it.
    in_kernel = all(each is None or each.shape == row for each in (scale, bias))
    arrays = [each.dense().storage if each and in_kernel else None for each in (scale, bias)]
    scalars = {"epsilon": epsilon, "has_scale": bool(arrays[0]), "has_bias": bool(arrays[1])}
    y = rewrite_rows(LAYER_NORM[()], flatten(x, axis=axis), scalars, arrays).reshape(x.shape)
    for op, operand in (("Mul", scale), ("Add", bias)):
        if operand and not in_kernel:
            y = apply(op, y, operand)
    if outputs == 1:
        return [y]
    mean = reduce("Mean", x, range(axis, x.ndim))
    centred = apply("Sub", x, mean)
    variance = reduce("Mean", apply("Mul", centred, centred), range(axis, x.ndim))
    return [y, mean, apply("Div", scalar(x, 1), _deviation(variance, epsilon))]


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

    factor = apply("Div", scale, _deviation(variance, epsilon))
    shift = apply("Sub", bias, apply("Mul", mean, factor))
    return apply("Add", apply("Mul", x, from_channels(factor)), from_channels(shift))


def _deviation(variance: Tensor, epsilon: float) -> Tensor:
    return apply("Sqrt", apply("Add", variance, scalar(variance, epsilon)))
