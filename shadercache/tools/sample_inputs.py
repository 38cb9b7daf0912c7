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
# Speech, and a frame of it that is long enough for a Fourier transform.
_SAMPLE_RATE, _SOUND_EXTENT = 16_000, 512


def seeded_inputs(inputs: Sequence[TensorInfo]) -> dict[str, Array]:
    generator, extent = np.random.default_rng(0), example_extent(inputs)
    return {x.name: random_array(x, example_shape(x, {}, extent), generator) for x in inputs}


def example_extent(inputs: Sequence[TensorInfo]) -> int:
    """The size for an open axis. A model that is told a sample rate takes sound."""
    return _SOUND_EXTENT if any(map(_is_sample_rate, inputs)) else _EXAMPLE_EXTENT


def declared_axes(info: TensorInfo) -> tuple[int | str | None, ...]:
    """An input of unknown rank is taken for a matrix, and an axis called "?" has no name."""
    if info.shape is None:
        return (None, None)
    return tuple(None if axis == "?" else axis for axis in info.shape)


def example_shape(
    info: TensorInfo, axes: Mapping[str, int], extent: int = _EXAMPLE_EXTENT
) -> Shape:
    def size(position: int, axis: int | str | None) -> int:
        if isinstance(axis, int):
            return axis
        if axis and axis in axes:
            return axes[axis]
        if re.fullmatch(r"past\w*", axis or ""):  # a key-value cache, which starts empty
            return 0
        return 1 if position == batch or "batch" in (axis or "").lower() else extent

    batch = 1 if _is_recurrent_state(info) else 0
    return tuple(starmap(size, enumerate(declared_axes(info))))


def _is_recurrent_state(info: TensorInfo) -> bool:
    """ONNX lays one out as (layers, batch, width)."""
    match info.shape:
        case (int(layers), _, int()):
            return layers > 1 or bool(re.fullmatch(r"[hc]_?(0|in)?|state", info.name.lower()))
    return False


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
    if _is_sample_rate(info):
        return np.full(shape, _SAMPLE_RATE, info.dtype)
    return generator.integers(*_range_of(info), size=shape).astype(info.dtype, copy=False)


def _is_sample_rate(info: TensorInfo) -> bool:
    named = re.fullmatch(r"sr|sampl(e|ing)_?rate", info.name.lower())
    return bool(named) and info.dtype.itemsize > 1


def _range_of(info: TensorInfo) -> tuple[int, int]:
    """Any integer may be an index, unless its type or its name says that it is a byte."""
    if info.dtype.kind not in "iu":
        return 0, 2
    if info.dtype == np.int8:
        return -128, 128
    is_byte = info.dtype == np.uint8 or re.search(r"bytes$|^(image|pixel)s?$", info.name.lower())
    return 0, 256 if is_byte else 2
