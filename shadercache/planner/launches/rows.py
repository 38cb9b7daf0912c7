"""Launches of the kernels that summarise each row and then rewrite it."""

from collections.abc import Mapping, Sequence
from typing import Any

from shadercache.planner.launches import LOOP_LIMIT
from shadercache.planner.launches.thread_groups import launch_thread_groups, thread_group_size
from shadercache.planner.tape import Storage
from shadercache.planner.tensor import Tensor
from shadercache.programs import Program
from shadercache.uniforms.strides import ceil_div

CHUNK = LOOP_LIMIT // 2
"""A longer row is first summarised in chunks."""


def rewrite_rows(
    program: Program,
    x: Tensor,
    scalars: Mapping[str, Any],
    writes: Sequence[Storage] = (),
    reads: Sequence[Storage | None] = (),
    beside: Tensor | None = None,
) -> Tensor:
    """A row is the last axis of `x`. A kernel's own arrays follow those that all have.

    Rows of one chunk have no summaries, whose offsets can then follow an operand `beside` x.
    """
    y = x.new(x.shape, row_axes=1)
    if not x.size:
        return y
    x = x.in_rows()
    width = x.shape[-1]
    chunks = ceil_div(width, CHUNK)
    group_size = thread_group_size(x.tape, program, ceil_div(min(width, CHUNK), 4))
    own = [each or x.storage for each in reads]

    def launch(target: Tensor, chunk_stride: int, summaries: Tensor, only_summarise: bool) -> None:
        axes = [(chunks, (chunk_stride, CHUNK, CHUNK, 0))] + [
            (x.shape[a], (target.strides[a], x.strides[a], 0, summaries.strides[a]))
            for a in reversed(range(x.ndim - 1))
        ]
        launch_thread_groups(
            x.tape,
            program,
            (target.storage, *writes, x.storage, summaries.storage, *own),
            axes,
            (0, x.offset, 0, summaries.offset),
            {"width": width, "chunk": CHUNK, "chunks": chunks, "only_summarise": only_summarise}
            | dict(scalars),
            group_size,
        )

    summaries = beside or x
    if chunks > 1:
        summaries = x.new((*x.shape[:-1], chunks, 4))
        launch(summaries, 4, x, only_summarise=True)
    launch(y, CHUNK, summaries, only_summarise=False)
    return y
