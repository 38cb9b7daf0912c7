"""A tensor on the device, as a strided view of a storage.

Transposing, slicing and broadcasting move nothing. A kernel that needs a layout asks for it, and
gets a copy only if the view does not have it. So a convolution's result stays channels-last in
memory through whatever follows, and the next convolution takes it as it is.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shadercache.graph import views
from shadercache.graph.model import Array, DType
from shadercache.planner.elements import computed_as, for_device
from shadercache.planner.tape import Storage, Tape
from shadercache.programs.kernels.movement import COPY
from shadercache.uniforms.strides import Axis, Shape, collapse, reshaped_strides, round_up


@dataclass(eq=False, slots=True)
class Tensor:
    tape: Tape
    storage: Storage
    dtype: DType
    shape: Shape
    strides: Shape
    offset: int = 0

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def view(self, shape: Shape, strides: Shape, shift: int = 0) -> "Tensor":
        return Tensor(self.tape, self.storage, self.dtype, shape, strides, self.offset + shift)

    def typed(self, dtype: DType) -> "Tensor":
        """The same words, taken for another type."""
        return Tensor(self.tape, self.storage, dtype, self.shape, self.strides, self.offset)

    def transpose(self, axes: Sequence[int], /) -> "Tensor":
        shape, strides = self.shape, self.strides
        return self.view(tuple([shape[a] for a in axes]), tuple([strides[a] for a in axes]))

    def move_axis(self, source: int, destination: int) -> "Tensor":
        axes = list(range(self.ndim))
        axes.insert(destination % self.ndim, axes.pop(source))
        return self.transpose(axes)

    def __getitem__(self, key: tuple[slice, ...], /) -> "Tensor":
        """Slices for the first axes. The others stay whole."""
        shape, strides, shift = list(self.shape), list(self.strides), 0
        for axis, part in enumerate(key):
            places = range(shape[axis])[part]
            shape[axis] = len(places)
            shift += places.start * strides[axis] if places else 0
            strides[axis] *= places.step if len(places) > 1 else 1
        return self.view(tuple(shape), tuple(strides), shift)

    narrow = views.narrow

    def reshape(self, shape: Sequence[int], /) -> "Tensor":
        target = tuple(shape)
        if target == self.shape:
            return self
        if math.prod(target) != self.size:
            raise ValueError(f"the shape {self.shape} cannot become {target}")
        if not self.size:
            return self.view(target, (0,) * len(target))
        strides = reshaped_strides(self.shape, self.strides, target)
        return self.dense().reshape(target) if strides is None else self.view(target, strides)

    def broadcast(self, shape: Shape) -> "Tensor":
        if shape == self.shape:
            return self
        if broadcast_shapes(self.shape, shape) != shape:
            raise ValueError(f"the shape {self.shape} does not broadcast to {shape}")
        strides = [0 if n == 1 else s for n, s in zip(self.shape, self.strides, strict=True)]
        return self.view(shape, (0,) * (len(shape) - self.ndim) + tuple(strides))

    def memory_order(self) -> list[int]:
        """The axes from outermost to innermost. A broadcast view has no order of its own."""
        order = list(range(self.ndim))
        if all(stride or n == 1 for n, stride in zip(self.shape, self.strides, strict=True)):
            order.sort(key=lambda axis: -abs(self.strides[axis]))
        return order

    def new(self, shape: Shape, order: Sequence[int] | None = None, row_axes: int = 0) -> "Tensor":
        return empty(self.tape, self.dtype, shape, order, row_axes)

    def assign(self, source: "Tensor") -> "Tensor":
        """Copy `source` into this view, and return this view."""
        source = source.broadcast(self.shape)
        if self.size:
            arrays, origin = (self.storage, source.storage), (self.offset, source.offset)
            self.tape.walk(COPY[()], arrays, axes_of(self, source), origin, {}, self.tape.run)
        return self

    def is_laid_out_like(self, other: "Tensor") -> bool:
        return self.offset == other.offset and all(
            n == 1 or mine == theirs
            for n, mine, theirs in zip(self.shape, self.strides, other.strides, strict=True)
        )

    def dense(self) -> "Tensor":
        """In row-major order from the start of its storage, as numpy expects."""
        target = self.new(self.shape)
        return self if self.is_laid_out_like(target) else target.assign(self)

    def is_in_rows(self) -> bool:
        """Whether the last axis is contiguous, and every row on a boundary of four elements."""
        misfit = self.offset % 4 or (self.shape[-1] > 1 and self.strides[-1] != 1)
        for extent, stride in zip(self.shape[:-1], self.strides, strict=False):
            misfit = misfit or (extent > 1 and stride % 4)
        return not misfit

    def in_rows(self) -> "Tensor":
        return self if self.is_in_rows() else self.new(self.shape, row_axes=1).assign(self)


def empty(
    tape: Tape, dtype: DType, shape: Shape, order: Sequence[int] | None = None, row_axes: int = 0
) -> Tensor:
    """A new tensor with its axes in memory in `order`, outermost first.

    The `row_axes` innermost axes form a row, which is padded to a multiple of four elements.
    """
    strides, size = [0] * len(shape), 1
    for depth, axis in enumerate(reversed(range(len(shape)) if order is None else order), 1):
        strides[axis] = size
        size *= shape[axis]
        if depth == row_axes:
            size = round_up(size, 4)
    return Tensor(tape, tape.allocate(size, shape), dtype, shape, tuple(strides))


def unbroadcast(array: Array) -> Array:
    """Return the array with each broadcast axis cut to one element."""
    return array[(*(slice(None if stride else 1) for stride in array.strides), ...)]


def literal(tape: Tape, array: Array) -> Tensor:
    """A value that is known while planning, and is uploaded when it changes."""
    stored = unbroadcast(array)
    tensor = empty(tape, computed_as(array.dtype), stored.shape if array.size else array.shape)
    if array.size:
        words = tensor.storage.words = for_device(stored)
        if words.size == 1:
            tensor.storage = tape.scalars.setdefault(words.tobytes(), tensor.storage)
    return tensor.broadcast(array.shape)


def positions(tape: Tape, count: int, trailing: int = 0) -> Tensor:
    """0 to `count` - 1 as int64, followed by so many axes of size 1."""
    tape.budget.spend(count)
    return literal(tape, np.arange(count).reshape((count,) + (1,) * trailing))


def axes_of(*tensors: Tensor) -> list[Axis]:
    """The collapsed axes of tensors of one shape, innermost first by the first one's layout."""
    shape, strides = tensors[0].shape, list(zip(*[t.strides for t in tensors], strict=True))
    return collapse([(shape[axis], strides[axis]) for axis in tensors[0].memory_order()[::-1]])


def broadcast_shapes(first: Shape, *others: Shape) -> Shape:
    result = first
    for other in others:
        if other and other != result:
            gap = len(other) - len(result)
            pairs = list(zip((1,) * gap + result, (1,) * -gap + other, strict=True))
            if any(a != b and a != 1 and b != 1 for a, b in pairs):
                raise ValueError(f"the shapes {result} and {other} do not broadcast together")
            result = tuple([b if a == 1 else a for a, b in pairs])
    return result
