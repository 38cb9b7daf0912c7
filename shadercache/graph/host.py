"""The operators that can run on the host, to fold constants and to work out shapes."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from shadercache.graph.element_types import dtype_of, widened
from shadercache.graph.model import Array, DType, Node
from shadercache.graph.views import VIEWS, Numbers, View, broadcast, integers, reduced_axes

MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What an operator raises when its operands or attributes make no sense."""


def _shape(x: View, *, start: int = 0, end: int | None = None) -> Array:
    return np.array(x.shape[start:end], np.int64)


def _size(x: View) -> Array:
    return np.array(math.prod(x.shape), np.int64)


def _constant_of_shape(shape: Numbers, *, value: Array | None = None) -> Array:
    fill = np.zeros((), "f") if value is None else widened(np.reshape(value, ()))
    return broadcast(fill, integers(shape))


def _range_length(start: Array, limit: Array, delta: Array) -> int:
    first, end, step = start.item(), limit.item(), delta.item()
    return max(
        0, math.ceil((end - first) / step) if start.dtype.kind == "f" else -((first - end) // step)
    )


def _range(start: Array, limit: Array, delta: Array, *, stash_type: int = 1) -> Array:
    steps = np.arange(_range_length(start, limit, delta))
    values: Array = start.item() + steps * delta.item()
    return values.astype(start.dtype)


def _cast(x: Array, *, to: int, saturate: int = 1, round_mode: str = "up") -> Array:
    return widened(x.astype(dtype_of(to, "the result of a Cast"), copy=False))


def _remainder(a: Array, b: Array, *, fmod: int = 0) -> Any:
    if a.dtype.kind != "f" and not b.all():
        raise ZeroDivisionError("an integer is divided by zero")
    return np.fmod(a, b) if fmod else np.mod(a, b)


def _divide(a: Array, b: Array) -> Any:
    return a / b if a.dtype.kind == "f" else (a - _remainder(a, b, fmod=1)) // b


def _power(a: Array, b: Array) -> Any:
    exact = a.dtype.kind != "f" and b.dtype.kind != "f" and (b >= 0).all()
    return (a ** b.astype(a.dtype) if exact else np.float_power(a, b)).astype(a.dtype)


def _reduce(
    combine: np.ufunc,
    x: Array,
    axes: Numbers = (),
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Any:
    along = tuple(reduced_axes(axes, x.ndim, noop_with_empty_axes))
    start = _identity(combine, x.dtype)
    y = combine.reduce(x, along, _accumulator(x), keepdims=bool(keepdims), initial=start)
    return y.astype(x.dtype)


def _identity(combine: np.ufunc, dtype: DType) -> Any:
    """Return what a reduction of no elements gives."""
    if combine.identity is not None:
        return combine.identity
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if combine is np.maximum else np.iinfo(dtype).max
    low, high = (False, True) if dtype.kind == "b" else (-math.inf, math.inf)
    return low if combine is np.maximum else high


def _accumulator(x: Array) -> DType:
    """Numpy adds one term after another, which in float32 loses far more than the device does."""
    return np.dtype(np.float64) if x.dtype.kind == "f" else x.dtype


def _einsum(first: Array, *others: Array, equation: str) -> Any:
    left, arrow, right = equation.replace(" ", "").partition("->")
    # Numpy will not sum over the axes of an ellipsis, so they are kept and summed afterwards.
    hidden = "..." * bool(arrow and "..." in left and "..." not in right)
    y = np.einsum(left + arrow + hidden + right, first, *others, dtype=_accumulator(first))
    extra = range(y.ndim - len(right) if hidden else 0)
    return y.sum(tuple(extra), _accumulator(first)).astype(first.dtype)


def _of_two(function: Callable[..., Any]) -> Callable[..., Any]:
    """A ufunc would take one operand too many as the place for its result."""
    return lambda a, b: function(a, b)


def _of_one(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: function(x)


_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Abs": _of_one(np.abs),
    "Add": _of_two(np.add),
    "And": _of_two(np.logical_and),
    "Cast": _cast,
    "Ceil": _of_one(np.ceil),
    "Cos": _of_one(np.cos),
    "Dequantize": lambda x, scale, zero: (x.astype("f") - zero) * scale,
    "Div": _divide,
    "Equal": _of_two(np.equal),
    "Exp": _of_one(np.exp),
    "Floor": _of_one(np.floor),
    "Greater": _of_two(np.greater),
    "GreaterOrEqual": _of_two(np.greater_equal),
    "Less": _of_two(np.less),
    "LessOrEqual": _of_two(np.less_equal),
    "Log": _of_one(np.log),
    "Max": lambda *operands: reduce(np.maximum, operands),
    "Min": lambda *operands: reduce(np.minimum, operands),
    "Mod": _remainder,
    "Mul": _of_two(np.multiply),
    "Neg": _of_one(np.negative),
    "Not": _of_one(np.logical_not),
    "Or": _of_two(np.logical_or),
    "Pow": _power,
    "Reciprocal": _of_one(np.reciprocal),
    "Round": _of_one(np.rint),
    "Sin": _of_one(np.sin),
    "Sqrt": _of_one(np.sqrt),
    "Sub": _of_two(np.subtract),
    "Where": lambda condition, a, b: np.where(condition, a, b),
}

_SLOW_PASSES = 4
"""A remainder or a power takes many times as long as a sum."""

MEASURES: dict[str, Callable[..., Any]] = {"Shape": _shape, "Size": _size}
"""These need only their operand's shape, wherever its values are."""

GROWING = frozenset(("ConstantOfShape", "Expand", "Range"))
"""Small operands may give these a large result."""

SHRINKING = frozenset(
    (
        "Einsum",
        "Gather",
        "MatMul",
        "ReduceMax",
        "ReduceMin",
        "ReduceProd",
        "ReduceSum",
        "Slice",
        "Split",
    )
)
"""Large operands may give these a small result."""

HOST_OPERATORS: dict[str, Callable[..., Any]] = {
    **VIEWS,
    **MEASURES,
    **_ELEMENTWISE,
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "ConstantOfShape": _constant_of_shape,
    "Einsum": _einsum,
    "Gather": lambda x, indices, axis=0: x.take(indices, axis),
    "MatMul": _of_two(np.matmul),
    "Range": _range,
    "ReduceMax": partial(_reduce, np.maximum),
    "ReduceMin": partial(_reduce, np.minimum),
    "ReduceProd": partial(_reduce, np.multiply),
    "ReduceSum": partial(_reduce, np.add),
}


def cost(node: Node, operands: Sequence[Any]) -> int:
    """Return how many elements evaluating a node would make or read, without evaluating it.

    An operand may be a broadcast view, which is far larger than its memory.
    """
    match node.op:
        case "Along":
            return _extent(operands[1].shape) if node.attributes.get("block_size") else 0
        case "Concat":
            return sum(x.size for x in operands)
        case "Einsum" | "MatMul":
            return math.prod(_extent(x.shape) for x in operands)
        case "Flatten" | "Reshape":
            return _copied(operands[0])
        case "Gather":
            x, indices = operands
            line = max(x.shape[node.attributes.get("axis", 0)], 1)
            return _copied(x) + _extent(x.shape) // line * _extent(indices.shape)
        case "Range":
            return _range_length(*operands)
        case "ReduceMax" | "ReduceMin" | "ReduceProd" | "ReduceSum":
            return _extent(operands[0].shape)
        case "Max" | "Min":  # These may have more operands than `np.broadcast` takes.
            return (len(operands) - 1) * math.prod(
                np.broadcast_shapes(*[x.shape for x in operands])
            )
        case "Mod" | "Pow":
            return _SLOW_PASSES * np.broadcast(*operands).size
        case op if op in _ELEMENTWISE:
            return np.broadcast(*operands).size
    return 0


def _extent(shape: Sequence[int]) -> int:
    """Return the size without empty axes, since a sum over one leaves the others."""
    return math.prod(filter(None, shape))


def _copied(x: Array) -> int:
    return 0 if x.flags.c_contiguous else x.size


def evaluate(node: Node, operands: Sequence[Any]) -> list[Array | None]:
    """Return the node's results, or `None` for a `Switch` into a branch that is not taken.

    As on the device, float16 is held in float32, and rounded only by a `Cast`.
    """
    context = {"outputs": len(node.outputs)} if node.op == "Split" else {}
    result = HOST_OPERATORS[node.op](*operands, **node.attributes, **context)
    results = result if isinstance(result, list) else [result]
    return [None if each is None else np.asarray(each) for each in results]
