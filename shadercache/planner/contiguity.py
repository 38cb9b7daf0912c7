"""Copies views of weights into row-major order, which is most of the work of packing them."""

from collections.abc import Sequence

import numpy as np

from shadercache.graph.model import Array
from shadercache.uniforms.strides import round_up

_ALIGNMENT = 64


def contiguous(arrays: Sequence[Array]) -> list[Array]:
    """The copies share one block, which gets huge pages where each alone would be too small."""
    room = [0 if x.flags.c_contiguous else round_up(x.nbytes, _ALIGNMENT) for x in arrays]
    block, start = np.empty(sum(room), np.uint8), 0
    results = []
    for x, nbytes in zip(arrays, room, strict=True):
        results.append(_copied(x, block[start:]) if nbytes else x)
        start += nbytes
    return results


def _copied(x: Array, memory: Array) -> Array:
    y = memory[: x.nbytes].view(x.dtype).reshape(x.shape)
    # Short rows move several times as fast if numpy takes each for one element.
    unit = f"V{x.shape[-1] * x.itemsize}" if x.strides[-1] == x.itemsize else x.dtype
    y.view(unit)[...] = x.view(unit)
    return y
