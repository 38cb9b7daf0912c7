"""Launches of the kernel that resizes one axis by a table of sources and weights."""

import numpy as np

from shadercache.graph import Array
from shadercache.planner.launches import LOOP_LIMIT
from shadercache.planner.launches.elementwise import apply
from shadercache.planner.tensor import Tensor, literal
from shadercache.programs.kernels.movement import RESAMPLE
from shadercache.uniforms.strides import ceil_div, collapse


def resample(x: Tensor, axis: int, sources: Array, weights: Array) -> Tensor:
    """Both tables have a row for each output along `axis`, and a column for each tap."""
    outputs, taps = sources.shape
    if taps > LOOP_LIMIT:
        halves = (slice(taps // 2), slice(taps // 2, None))
        return apply("Add", *(resample(x, axis, sources[:, h], weights[:, h]) for h in halves))
    if x.ndim == 1:
        return resample(x.reshape((x.size, 1)), 0, sources, weights).reshape((outputs,))

    # The four lanes go along the innermost of the other axes that has anything to offer.
    others = [each for each in x.memory_order() if each != axis]
    others.sort(key=lambda each: x.shape[each] > 1)
    order = [*others[:-1], axis, others[-1]]
    x, tape = x.transpose(order).in_rows(), x.tape
    y = x.new((*x.shape[:-2], outputs, x.shape[-1]), row_axes=1)
    axes = [
        (ceil_div(x.shape[-1], 4), (4, 4, 0)),
        (outputs, (y.strides[-2], 0, taps)),
        *((x.shape[a], (y.strides[a], x.strides[a], 0)) for a in reversed(range(x.ndim - 2))),
    ]
    tables = literal(tape, sources.astype(np.int32)), literal(tape, weights.astype(np.float32))
    tape.walk(
        RESAMPLE[()],
        (y.storage, x.storage, *(table.storage for table in tables)),
        collapse(axes),
        (0, x.offset),
        {"taps": taps, "stride": x.strides[-2]},
        min(tape.run, LOOP_LIMIT // taps),
    )
    return y.transpose(np.argsort(order).tolist())
