"""Writes weights in TFLite's sparse format, by walking them one element at a time."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema


def sparse_constant(n, dense, order, compressed, blocks=(), index_type="Int32"):
    """`blocks` pairs an axis with a block's extent. `compressed` lists the sparse levels."""
    blocks, split = dict(blocks), dense
    for axis, extent in blocks.items():
        shape = (*split.shape[:axis], -1, extent, *split.shape[axis + 1 :])
        split = np.moveaxis(split.reshape(shape), axis + 1, -1)
    tree = split.transpose(order)
    branches, levels = [tree], []
    for level, extent in enumerate(tree.shape):
        if level not in compressed:
            levels.append(schema.DimensionMetadataT(schema.DimensionType.DENSE, extent))
            branches = [child for branch in branches for child in branch]
            continue
        kept = [[at for at in range(extent) if branch[at].any()] for branch in branches]
        segments = np.cumsum([0, *map(len, kept)]).tolist()
        code = getattr(schema.SparseIndexVector, f"{index_type}Vector")
        vector = getattr(schema, f"{index_type}VectorT")
        indices = vector([at for each in kept for at in each])
        levels.append(
            schema.DimensionMetadataT(
                schema.DimensionType.SPARSE_CSR, 0, code, vector(segments), code, indices
            )
        )
        branches = [branch[at] for branch, each in zip(branches, kept, strict=True) for at in each]
    ref = n.tensor(dense.dtype, dense.shape, np.array(branches, dense.dtype).tobytes())
    n[ref].sparsity = schema.SparsityParametersT(list(order), list(blocks) or None, levels)
    return ref
