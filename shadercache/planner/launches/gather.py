"""Launches of the kernel that looks elements up by index."""

from shadercache.planner.tensor import Tensor, axes_of
from shadercache.programs.kernels.movement import GATHER


def take(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """Like `numpy.take`."""
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    shape = before + indices.shape + after
    y = x.new(shape, x.memory_order() if indices.ndim == 1 else None)
    if not y.size:
        return y
    extent = x.shape[axis]
    if not extent:
        raise ValueError("it looks up indices along an empty axis")
    source = x.view(shape, x.strides[:axis] + (0,) * indices.ndim + x.strides[axis + 1 :])
    lookup = indices.view(shape, (0,) * len(before) + indices.strides + (0,) * len(after))
    tape = x.tape
    fault = tape.fault(f"an index outside the range {-extent} to {extent - 1}")
    tape.walk(
        GATHER[()],
        (y.storage, tape.fault_word, x.storage, indices.storage),
        axes_of(y, source, lookup),
        (0, x.offset, indices.offset),
        {"fault": fault, "extent": extent, "stride": x.strides[axis]},
        tape.run,
    )
    return y
