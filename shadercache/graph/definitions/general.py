"""Definitions of operators that are short compositions."""

from functools import reduce
from typing import Any

import numpy as np

from shadercache.graph.building import Builder
from shadercache.graph.definitions.registry import Value, cast, definition


@definition("CastLike")
def cast_like(g: Builder, x: Value, like: Value, *, saturate: int = 1, round_mode: str = "") -> str:
    return x if x.dtype == like.dtype else cast(g, x, like.dtype)


@definition("Sum")
def sum_(g: Builder, first: str, *others: str) -> str:
    return reduce(lambda total, x: g("Add", total, x), others, first)


@definition("Mean")
def mean(g: Builder, *operands: Value) -> str:
    return g("Div", sum_(g, *operands), np.array(len(operands), operands[0].dtype))


@definition("Upsample")
def upsample(g: Builder, x: str, scales: Any, *, mode: str = "nearest") -> str:
    scales = scales if isinstance(scales, str) else np.array(scales, np.float32)
    old_ways = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return g("Resize", x, "", scales, mode=mode.replace("bilinear", "linear"), **old_ways)


@definition("Scatter")
def scatter(g: Builder, x: str, indices: str, updates: str, *, axis: int = 0) -> str:
    return g("ScatterElements", x, indices, updates, axis=axis)


@definition("NonZero")
def non_zero(g: Builder, x: str) -> str:
    """The count is a shape operand, so it is read back before the rest is planned."""
    flags = cast(g, cast(g, x, bool), np.int32)
    return g("Coordinates", flags, g("ReduceSum", flags, keepdims=0))


@definition("Compress")
def compress(g: Builder, x: str, condition: str, *, axis: int | None = None) -> str:
    flat = np.array([-1])
    kept = g("Reshape", non_zero(g, condition), flat)
    return g("Gather", g("Reshape", x, flat) if axis is None else x, kept, axis=axis or 0)


@definition("OptionalHasElement")
def has_element(g: Builder, x: str | None = None) -> str:
    """Optional values are refused, so an operand is a tensor or is left out."""
    return g.constant(bool(x))


@definition("OptionalGetElement")
def get_element(g: Builder, x: str) -> str:
    return x
