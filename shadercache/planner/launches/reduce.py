"""Launches of the reduction kernel."""

import math
from collections.abc import Collection

from shadercache.device import KernelClass
from shadercache.planner.launches.elementwise import scalar
from shadercache.planner.launches.thread_groups import launch_thread_groups, thread_group_size
from shadercache.planner.tensor import Tensor
from shadercache.programs import opcodes
from shadercache.programs.kernels.reductions import REDUCE
from shadercache.uniforms.strides import ceil_div

# Short chunks give a long reduction many threads, and keep its rounding error small.
_STEPS: dict[KernelClass, int] = {"software": 256, "hardware": 16}
# So many quads of neighbouring results, read together, fill the widest memory transaction.
_NEIGHBOURS = 8
_IDENTITIES = {"Sum": 0.0, "Prod": 1.0, "Max": -math.inf, "Min": math.inf}


def reduce(op: str, x: Tensor, axes: Collection[int]) -> Tensor:
    """Sum, Mean, Prod, Max or Min. The reduced axes stay, with size 1."""
    shape = tuple(1 if axis in axes else extent for axis, extent in enumerate(x.shape))
    if not x.size:
        return scalar(x, _IDENTITIES.get(op, math.nan)).broadcast(shape)
    order = x.memory_order()
    kept = [axis for axis in order if shape[axis] > 1]
    outer = [shape[axis] for axis in kept]
    extent = x.size // math.prod(outer)
    lines = x.transpose(kept + [axis for axis in order if axis not in kept]).reshape(
        (*outer, extent)
    )
    op, divisor = ("Sum", extent) if op == "Mean" else (op, 1)

    across_lanes = not (kept and lines.strides[-2] == 1)
    y = (lines if across_lanes else lines.move_axis(-1, -2)).in_rows()
    y = _reduce_chunks(op, y, divisor, across_lanes)
    while y.shape[-2] > 1:
        y = _reduce_chunks(op, y, divisor, across_lanes=False)

    strides = dict(zip(kept, y.strides if across_lanes else (*y.strides[:-2], 1), strict=False))
    return y.view(shape, tuple(strides.get(axis, 0) for axis in range(x.ndim)))


def partial_sums(x: Tensor, most: int) -> Tensor:
    """Sum (images, pixels, channels) in chunks of pixels, until no more than `most` are left."""
    if not (x.size and x.is_in_rows()):
        return reduce("Sum", x, [1]).in_rows()
    while x.shape[1] > most:
        x = _reduce_chunks("Sum", x, 1, across_lanes=False)
    return x


def _reduce_chunks(op: str, x: Tensor, divisor: int, across_lanes: bool) -> Tensor:
    """From (..., extent, width) to (..., chunks, width); across lanes, there is no width in `x`."""
    axis = x.ndim - (1 if across_lanes else 2)
    extent, stride = x.shape[axis], x.strides[axis]
    tape, program = x.tape, REDUCE[()]
    width, at_once = (1, 4) if across_lanes else (x.shape[-1], 1)
    quads = ceil_div(width, 4)
    group_size = thread_group_size(
        tape, program, ceil_div(extent, at_once), min(quads, _NEIGHBOURS)
    )
    chunk = _STEPS[tape.target.kernel_class] * group_size * at_once
    chunks = ceil_div(extent, chunk)
    y = x.new((*x.shape[:axis], chunks, width), row_axes=1)
    axes = [
        (quads, (4, 4, 0)),
        (chunks, (y.strides[axis], chunk * stride, chunk)),
        *((x.shape[a], (y.strides[a], x.strides[a], 0)) for a in reversed(range(axis))),
    ]
    scalars = {
        "opcode": opcodes("reduce")[op],
        "identity": _IDENTITIES[op],
        "divisor": divisor if chunks == 1 else 1,
        "extent": extent,
        "chunk": chunk,
        "stride": 4 if across_lanes else stride,
        "across_lanes": across_lanes,
        # Neighbouring lanes read neighbouring addresses: of one task, or else of several.
        "spacing": 1 if across_lanes else program.kernel.lanes(tape.target) // group_size,
    }
    launch_thread_groups(
        tape, program, (y.storage, x.storage), axes, (0, x.offset), scalars, group_size
    )
    return y
