"""Inputs for a model that was given none: the same each time, and of an ordinary size."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import starmap

import numpy as np

from shadercache.errors import InputError
from shadercache.graph import Array, TensorInfo
from shadercache.uniforms.strides import Shape

# A sentence of ordinary length, and a picture that survives being halved six times.
_EXAMPLE_EXTENT = 64
# A gibibyte of floats. Beyond it, a mistyped size would use up the memory before it was refused.
_MOST_RANDOM_ELEMENTS = 2**28


def seeded_inputs(inputs: Sequence[TensorInfo]) -> dict[str, Array]:
    generator = np.random.default_rng(0)
    return {info.name: random_array(info, example_shape(info, {}), generator) for info in inputs}


def declared_axes(info: TensorInfo) -> tuple[int | str | None, ...]:
    """An input of unknown rank is taken for a matrix, and an axis called "?" has no name."""
    if info.shape is None:
        return (None, None)
    return tuple(None if axis == "?" else axis for axis in info.shape)


def example_shape(info: TensorInfo, axes: Mapping[str, int]) -> Shape:
    def size(position: int, axis: int | str | None) -> int:
        if isinstance(axis, int):
            return axis
        if axis and axis in axes:
            return axes[axis]
        if re.fullmatch(r"past\w*", axis or ""):  # a key-value cache, which starts empty
            return 0
        return _EXAMPLE_EXTENT if position else 1  # the first axis is taken for the batch

    return tuple(starmap(size, enumerate(declared_axes(info))))


def random_array(info: TensorInfo, shape: Shape, generator: np.random.Generator) -> Array:
    """Values that suit any model: nothing is masked, and no index is past the end of a table."""
    if math.prod(size or 1 for size in shape) > _MOST_RANDOM_ELEMENTS:
        raise InputError(
            f"input {info.name!r} of shape {shape} is too large: "
            f"a random input has at most {_MOST_RANDOM_ELEMENTS:,} elements"
        )
    name = info.name.lower()
    if "mask" in name and (info.dtype.kind != "f" or "attention" in name):
        return np.ones(shape, info.dtype)
    if info.dtype.kind == "f":
        return generator.random(shape, np.float32).astype(info.dtype, copy=False)
    if "type" in name or "segment" in name:  # some models know one type of token only
        return np.zeros(shape, info.dtype)
    return generator.integers(2, size=shape).astype(info.dtype, copy=False)
