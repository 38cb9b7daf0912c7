"""Operators on sequences. A sequence is a tuple of tensors that exists only while planning."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Literal

import numpy as np

from shadercache.graph.element_types import dtype_of
from shadercache.graph.model import Array, DType
from shadercache.graph.views import axis_in
from shadercache.planner.elements import ALL_TYPES, INT64
from shadercache.planner.operators.movement import concat
from shadercache.planner.operators.registry import Use, always, operator
from shadercache.planner.tensor import Tensor

Tensors = tuple[Tensor, ...]

_ITEM_COST = 64
"""Making a view takes as long as so many elements on the host."""


def _declared_type(use: Use) -> list[DType]:
    return [dtype_of(use.node.attributes.get("dtype", 1), f"the {use.node}")]


@operator("SequenceEmpty", results=_declared_type)
def sequence_empty(*, dtype: int = 1) -> Tensors:
    return ()


@operator("SequenceConstruct", types=ALL_TYPES)
def sequence_construct(first: Tensor, *others: Tensor) -> Tensors:
    return first, *others


@operator("SequenceInsert", types=ALL_TYPES)
def sequence_insert(sequence: Tensors, x: Tensor, position: Array | None = None) -> Tensors:
    index = len(sequence) if position is None else _index(position, sequence, beyond=1)
    return *sequence[:index], x, *sequence[index:]


@operator("SequenceErase", types=ALL_TYPES)
def sequence_erase(sequence: Tensors, position: Array | None = None) -> Tensors:
    index = _index(np.array(-1) if position is None else position, sequence)
    return sequence[:index] + sequence[index + 1 :]


@operator("SequenceAt", types=ALL_TYPES)
def sequence_at(sequence: Tensors, position: Array) -> Tensor:
    return sequence[_index(position, sequence)]


@operator("SequenceLength", types=ALL_TYPES, results=always(INT64))
def sequence_length(sequence: Tensors) -> Array:
    return np.array(len(sequence), INT64)


@operator("MappedItem", types=ALL_TYPES)
def mapped_item(x: Tensor | Tensors, position: Array, length: Array) -> Tensor:
    """What a `SequenceMap` gives its body: an element of a sequence, but all of a tensor."""
    if isinstance(x, Tensor):
        return x
    if len(x) != length:
        raise ValueError(f"its sequences have the lengths {length} and {len(x)}")
    return sequence_at(x, position)


@operator("SplitToSequence", types=ALL_TYPES)
def split_to_sequence(
    x: Tensor, split: Array | None = None, *, axis: int = 0, keepdims: Literal[0, 1] = 1
) -> Tensors:
    axis = axis_in(axis, x.ndim)
    extent = x.shape[axis]
    if split is None or not split.ndim:
        if (step := 1 if split is None else int(split)) < 1:
            raise ValueError(f"it splits into parts of {step}")
        x.tape.budget.spend(_ITEM_COST * (extent // step))
        # By the standard, any `split` keeps the axis. PyTorch's `unbind` relies on a 1 dropping it.
        if step == 1 and not keepdims:
            return unstacked(x.move_axis(axis, 0))
        return tuple(x.narrow(axis, start, start + step) for start in range(0, extent, step))
    x.tape.budget.spend(_ITEM_COST * split.size)
    sizes = split.tolist()
    if split.ndim > 1 or sum(sizes) != extent or min(sizes, default=0) < 0:
        raise ValueError(f"an axis of {extent} does not split into parts of {split}")
    return tuple(x.narrow(axis, *ends) for ends in pairwise(accumulate(sizes, initial=0)))


@operator("ConcatFromSequence", types=ALL_TYPES)
def concat_from_sequence(sequence: Tensors, *, axis: int, new_axis: Literal[0, 1] = 0) -> Tensor:
    if not sequence:
        raise ValueError("its sequence is empty")
    axis = axis_in(axis, sequence[0].ndim + new_axis)
    parts = [run.move_axis(0, axis) for run in _runs(sequence)]
    if not new_axis:
        shapes = [x.shape for x in parts]
        merged = [(*x[:axis], x[axis] * x[axis + 1], *x[axis + 2 :]) for x in shapes]
        parts = list(map(Tensor.reshape, parts, merged))
    return concat_runs(parts, axis)


def concat_runs(parts: Sequence[Tensor], axis: int) -> Tensor:
    return concat(*parts, axis=axis) if len(parts) > 1 else parts[0]


def unstacked(x: Tensor) -> Tensors:
    """Return the slices along the first axis, as views."""
    return tuple(x.view(x.shape[1:], x.strides[1:], i * x.strides[0]) for i in range(x.shape[0]))


def _runs(sequence: Tensors) -> Iterator[Tensor]:
    """Yield each run of evenly spaced slices of a storage as a view, which one launch copies."""
    first, count, step = sequence[0], 1, 0
    for x in sequence[1:]:
        alike = (x.storage, x.shape, x.strides) == (first.storage, first.shape, first.strides)
        if alike and (count == 1 or x.offset == first.offset + count * step):
            count, step = count + 1, (x.offset - first.offset) // count
        else:
            yield first.view((count, *first.shape), (step, *first.strides))
            first, count, step = x, 1, 0
    yield first.view((count, *first.shape), (step, *first.strides))


def _index(position: Array, sequence: Tensors, beyond: int = 0) -> int:
    index, length = int(position.item()), len(sequence)
    if not -length <= index < length + beyond:
        raise ValueError(f"a sequence of {length} has no position {index}")
    return index + length if index < 0 else index
