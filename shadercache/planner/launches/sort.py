"""Launches of the merge sort."""

from shadercache.planner.elements import INT64, type_scalars
from shadercache.planner.tensor import Tensor, empty, positions
from shadercache.programs.kernels.lines import MERGE
from shadercache.uniforms.strides import ceil_div, collapse


def best_indices(x: Tensor, k: int, largest: bool) -> Tensor:
    """Where along the last axis the `k` largest or smallest are, in order. Ties keep theirs."""
    tape, (*outer, extent) = x.tape, x.shape
    if not (x.size and k):
        return empty(tape, INT64, (*outer, k))
    runs = positions(tape, 1).broadcast((*outer, 1))
    scalars = {"kind": type_scalars(x.dtype)["kind"], "largest": largest, "k": k}
    scalars |= {"extent": extent, "stride": x.strides[-1]}
    for span in (1 << level for level in range((extent - 1).bit_length())):
        y = empty(tape, INT64, (*outer, _stored(extent, 2 * span, k)))
        axes = [(_stored(extent, span, k), (0, 0, 0, 1))] + [
            (outer[a], (y.strides[a], x.strides[a], runs.strides[a], 0))
            for a in reversed(range(len(outer)))
        ]
        arrays = (y.storage, x.storage, runs.storage)
        tape.walk(MERGE[()], arrays, collapse(axes), (0, x.offset), scalars | {"span": span})
        runs = y
    return runs


def _stored(extent: int, span: int, k: int) -> int:
    """How many indices a line has while each run stands for `span` elements."""
    full_runs = ceil_div(extent, span) - 1
    return full_runs * min(span, k) + min(extent - full_runs * span, k)
