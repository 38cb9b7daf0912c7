"""Any ONNX file as a model to measure, with inputs guessed from what it declares."""

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from bench.models.inputs import Shape, astronaut
from bench.models.named import RealModel
from bench.models.reference import Reference, Tensors

_SHAPES = 30
# Most networks that take any picture still need its sides to be multiples of 32.
_PICTURE_STEP = 32
_SEQUENCE_STEP = 4
_TIMED_STEPS = 7


def model_at(path: Path) -> RealModel:
    """Its shapes are those of its first input. Open axes at the same position share a size."""
    declared = Reference(path).inputs
    axes = declared[0].shape
    step = _PICTURE_STEP if _channel_axis(axes) else _SEQUENCE_STEP
    open_axes = sum(not isinstance(size, int) for size in axes)

    def sizes(axis: int, steps: Sequence[int]) -> list[int]:
        if isinstance(axes[axis], int):
            return [axes[axis]]
        return [count * (step if axis else 1) for count in steps]

    def shape_at(batch: int, steps: int) -> Shape:
        return tuple(sizes(axis, [steps if axis else batch])[0] for axis in range(len(axes)))

    def inputs(shape: Shape) -> Tensors:
        return {each.name: _tensor(each.type, _filled(each.shape, shape)) for each in declared}

    counts = range(1, math.ceil(_SHAPES ** (1 / max(open_axes, 1))) + 1)
    shapes = tuple(product(*(sizes(axis, counts) for axis in range(len(axes)))))[:_SHAPES]
    timed = dict.fromkeys([shape_at(1, _TIMED_STEPS), shape_at(2, _TIMED_STEPS + 1)])
    vision = len(declared) == 1 and _channel_axis(axes) == 1
    return RealModel(path.name, path.resolve, inputs, (tuple(timed),), shapes, vision=vision)


def _filled(axes: Sequence[int | str | None], shape: Shape) -> Shape:
    sizes = dict(enumerate(shape))
    return tuple(n if isinstance(n, int) else sizes.get(axis, 1) for axis, n in enumerate(axes))


def _channel_axis(axes: Sequence[int | str | None]) -> int | None:
    """Where the colours are, if this is the shape of a batch of pictures."""
    return next((axis for axis in (1, 3) if len(axes) == 4 and axes[axis] == 3), None)


def _tensor(declared_type: str, shape: Shape) -> NDArray[Any]:
    element = declared_type.removeprefix("tensor(").removesuffix(")").upper()
    dtype = helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(element))
    if channels := _channel_axis(shape):
        height, width = shape[2:] if channels == 1 else shape[1:3]
        pictures = np.moveaxis(astronaut((shape[0], 3, height, width)), 1, channels)
        return (pictures if dtype.kind == "f" else pictures * 255).astype(dtype, order="C")
    if dtype.kind == "f":
        return np.random.default_rng(0).standard_normal(shape).astype(dtype)
    return np.ones(shape, dtype)  # valid as an index and as a mask
