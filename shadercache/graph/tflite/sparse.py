"""Makes sparse weights dense.

The stored values are the leaves of a tree. Each level of it walks one axis, or the inside of a
block along one axis, and lists either every position or only those that lead to a value.
"""

import math
from typing import Any

import numpy as np
import tflite

from shadercache.graph.model import Array

_INDEX_VECTORS = {1: tflite.Int32Vector, 2: tflite.Uint16Vector, 3: tflite.Uint8Vector}


def densify(values: Array, shape: tuple[int, ...], sparsity: Any) -> Array:
    # Where each branch of the tree so far starts in the dense array.
    offsets: Array = np.zeros(1, np.int64)
    for level, extent, stride in _levels(shape, sparsity):
        if level.Format() == tflite.DimensionType.DENSE:
            if level.DenseSize() != extent:
                raise ValueError(f"sparse weights disagree with their shape {shape}")
            offsets = np.add.outer(offsets, stride * np.arange(extent)).ravel()
            continue
        segments = _integers(level.ArraySegmentsType(), level.ArraySegments())
        indices = _integers(level.ArrayIndicesType(), level.ArrayIndices())
        counts = np.diff(segments)
        if (
            (len(counts), segments[0], segments[-1]) != (len(offsets), 0, len(indices))
            or ((counts < 0) | (counts > extent)).any()
            or ((indices < 0) | (indices >= extent)).any()
        ):
            raise ValueError(f"the indices of sparse weights do not suit their shape {shape}")
        offsets = offsets.repeat(counts) + stride * indices
    if len(values) != len(offsets):
        raise ValueError(f"sparse weights have {len(values):,} values for {len(offsets):,} places")
    dense = np.zeros(shape, values.dtype)
    dense.flat[offsets] = values
    return dense


def _levels(shape: tuple[int, ...], sparsity: Any) -> list[tuple[Any, int, int]]:
    """Each level from the root, with the extent and the stride of what it walks."""
    rank, count = len(shape), len(shape) + sparsity.BlockMapLength()
    stated = {sparsity.TraversalOrderLength(), sparsity.DimMetadataLength()}
    if stated != {count} or count > 2 * rank or 0 in shape:
        raise ValueError(f"sparse weights disagree with their shape {shape}")
    order = [sparsity.TraversalOrder(level) for level in range(count)]
    if sorted(order) != list(range(count)):
        raise ValueError(f"sparse weights have the traversal order {order}")
    levels = [sparsity.DimMetadata(level) for level in range(count)]

    extents, strides = list(shape), [math.prod(shape[axis + 1 :]) for axis in range(rank)]
    for inside in range(rank, count):
        axis, block = sparsity.BlockMap(inside - rank), levels[order.index(inside)].DenseSize()
        if not 0 <= axis < rank or block < 1 or extents[axis] % block:
            raise ValueError(f"the blocks of sparse weights do not suit their shape {shape}")
        extents.append(block)
        strides.append(strides[axis])
        extents[axis] //= block
        strides[axis] *= block
    return [
        (level, extents[axis], strides[axis]) for level, axis in zip(levels, order, strict=True)
    ]


def _integers(kind: int, stored: Any) -> Array:
    if kind not in _INDEX_VECTORS or stored is None:
        raise ValueError("sparse weights lack their indices")
    table = _INDEX_VECTORS[kind]()
    table.Init(stored.Bytes, stored.Pos)
    return np.array(table.ValuesAsNumpy() if table.ValuesLength() else (), np.int64)
