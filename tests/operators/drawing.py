"""Draws shapes, attributes and operands. `EXAMPLES=1000 pytest ...` searches for longer."""

import os

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.operators.building import Input, op

# Either side of the widths of a vector and of a tile.
ODD_SIZES = (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 40, 65)


def drawn(test, examples=25):
    """Makes a property of a test that takes `draw`."""
    limited = settings(max_examples=int(os.environ.get("EXAMPLES", examples)))
    return limited(given(draw=st.builds(Draw, st.data()))(test))


class Draw:
    def __init__(self, data):
        self._draw = data.draw
        self._random = np.random.default_rng(0)

    def integer(self, low, high):
        return self._draw(st.integers(low, high))

    def integers(self, count, low, high):
        return [self.integer(low, high) for _ in range(count)]

    def choice(self, *choices):
        return choices[self.integer(0, len(choices) - 1)]

    def flag(self):
        return self.integer(0, 1)

    def size(self):
        return self.choice(*ODD_SIZES)

    def shape(self, least_rank=0, most_rank=4):
        """Small sizes, and one that may be larger."""
        rank = self.integer(least_rank, most_rank)
        sizes = [*self.integers(rank - 1, 1, 5), self.size()][:rank]
        return tuple(sizes[axis] for axis in self.order(rank))

    def broadcastable(self, shape):
        """A shape that broadcasts to `shape`."""
        return tuple(self.choice(size, 1) for size in shape[self.integer(0, len(shape)) :])

    def order(self, rank):
        return list(self._draw(st.permutations(range(rank))))

    def axis(self, rank):
        return self.integer(-rank, rank - 1)

    def axes(self, rank):
        """At least one, in any order, counted from either end."""
        return [axis - rank * self.flag() for axis in self.order(rank)[: self.integer(1, rank)]]

    def array(self, shape, dtype="float32", low=-2, high=2):
        """Integers include `high`."""
        if np.dtype(dtype).kind == "f":
            return np.asarray(self._random.uniform(low, high, shape), dtype)
        if np.dtype(dtype).kind == "b":
            return np.asarray(self._random.random(shape) < 0.5)
        return np.asarray(self._random.integers(low, high, shape, endpoint=True), dtype)

    def among(self, values, shape, dtype="float32"):
        return np.asarray(self._random.choice(np.array(values, dtype), shape))

    def tensor(self, *description, **limits):
        """Takes the arguments of `array`. The values are known only when the model runs."""
        return self.computed(self.array(*description, **limits))

    def operand(self, *description, **limits):
        """Like `tensor`, but it may be a constant."""
        array = self.array(*description, **limits)
        return self.computed(array) if self.flag() else array

    def computed(self, array):
        """These values, in one of the layouts in which a node can find them on the device."""
        ways = [Input]
        if array.ndim and array.size:
            ways += [self._transposed, self._sliced]
            if 3 <= array.ndim <= 5 and array.dtype == np.float32 and np.isfinite(array).all():
                ways.append(self._pooled)
        return self.choice(*ways)(array)

    def _transposed(self, array):
        order = self.order(array.ndim)
        return op.Transpose(Input(array.transpose(np.argsort(order))), perm=order)

    def _sliced(self, array):
        """Cut out of a larger tensor, whose other elements would spoil any result."""
        axis, step = self.axis(array.ndim), self.choice(1, 2, -1)
        before, span = self.integer(1, 4), abs(step) * array.shape[axis]
        shape = list(array.shape)
        shape[axis] = before + span + self.integer(0, 3)
        whole = np.full(shape, np.nan if array.dtype.kind == "f" else 111, array.dtype)
        start, end = (before, before + span) if step > 0 else (before + span - 1, before - 1)
        np.moveaxis(whole, axis, 0)[start:end:step] = np.moveaxis(array, axis, 0)
        return op.Slice(Input(whole), [start], [end], [axis], [step])

    def _pooled(self, array):
        """Channels-last with padded rows, as a convolution leaves its result."""
        return op.MaxPool(Input(array), kernel_shape=[1] * (array.ndim - 2))
