"""Inputs for a model that was given none: the same each time, and of an ordinary size."""

import math
import re
from collections.abc import Sequence

import numpy as np

from shadercache.errors import InputError
from shadercache.graph import Array, TensorInfo
from shadercache.tools.sample_shapes import example_shapes, is_sample_rate
from shadercache.uniforms.strides import Shape

# A gibibyte of floats. Beyond it, a mistyped size would use up the memory before it was refused.
_MOST_RANDOM_ELEMENTS = 2**28
_SAMPLE_RATE = 16_000


def seeded_inputs(inputs: Sequence[TensorInfo]) -> dict[str, Array]:
    generator, shapes = np.random.default_rng(0), example_shapes(inputs, {}, {})
    return {x.name: random_array(x, shapes[x.name], generator) for x in inputs}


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
    if is_sample_rate(info):
        return np.full(shape, _SAMPLE_RATE, info.dtype)
    return generator.integers(*_range_of(info), size=shape).astype(info.dtype, copy=False)


def _range_of(info: TensorInfo) -> tuple[int, int]:
    """Any integer may be an index, unless its type or its name says that it is a byte."""
    if info.dtype.kind not in "iu":
        return 0, 2
    if info.dtype == np.int8:
        return -128, 128
    is_byte = info.dtype == np.uint8 or re.search(r"bytes$|^(image|pixel)s?$", info.name.lower())
    return 0, 256 if is_byte else 2
