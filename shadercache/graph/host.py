"""The operators that can run on the host, to fold constants and to work out shapes."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from shadercache.graph.model import Array
from shadercache.graph.onnx_tensors import dtype_of
from shadercache.graph.views import VIEWS, View

MALFORMED = (ArithmeticError, LookupError, TypeError, ValueError)
"""What an operator raises when its operands or attributes make no sense."""


def shape(x: View, *, start: int = 0, end: int | None = None) -> Array:
    return np.array(x.shape[start:end], np.int64)


def cast(x: Array, *, to: int, saturate: int = 1, round_mode: str = "up") -> Array:
    return x.astype(dtype_of(to, "the result of a Cast"))


def divide(a: Array, b: Array) -> Any:
    if a.dtype.kind == "f":
        return a / b
    if not b.all():
        raise ZeroDivisionError("an integer is divided by zero")
    return (a - np.fmod(a, b)) // b


HOST_OPERATORS: dict[str, Callable[..., Any]] = {
    **VIEWS,
    "Add": lambda a, b: a + b,
    "Cast": cast,
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Div": divide,
    "Gather": lambda x, indices, axis=0: x.take(indices, axis),
    "Max": lambda *operands: reduce(np.maximum, operands),
    "Min": lambda *operands: reduce(np.minimum, operands),
    "Mul": lambda a, b: a * b,
    "Pow": lambda a, b: np.float_power(a, b).astype(a.dtype),
    "Shape": shape,
    "Sqrt": lambda x: np.sqrt(x),
    "Sub": lambda a, b: a - b,
}
