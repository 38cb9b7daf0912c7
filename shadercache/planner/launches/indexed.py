"""Launches of the kernels that read or write elements by index."""

import math
from typing import Any

from shadercache.planner.elements import type_scalars
from shadercache.planner.encoding import BITS, PANEL, Layout
from shadercache.planner.launches import LOOP_LIMIT
from shadercache.planner.launches.elementwise import OVERFLOW
from shadercache.planner.tensor import Tensor, axes_of
from shadercache.programs import opcodes
from shadercache.programs.kernels.lines import SCATTER
from shadercache.programs.kernels.movement import GATHER
from shadercache.programs.kernels.packed import LOOKUP
from shadercache.uniforms.strides import ceil_div, walk


def take(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """Like `numpy.take`."""
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    shape = before + indices.shape + after
    y = x.new(shape, x.memory_order() if indices.ndim == 1 else None)
    source = x.view(shape, x.strides[:axis] + (0,) * indices.ndim + x.strides[axis + 1 :])
    lookup = indices.view(shape, (0,) * len(before) + indices.strides + (0,) * len(after))
    return _gather(y, source, lookup, _lookup(x, indices, axis))


def take_packed(
    y: Tensor, words: Tensor, layout: Layout, indices: Tensor, zeros_outside: bool
) -> Tensor:
    """Fill the rows of `y` with those of a packed table."""
    tape, element = y.tape, layout.encoding.element
    scalars: dict[str, Any] = _lookup(words.view(layout.lines, (1, PANEL)), indices, 0)
    still = (0,) * indices.ndim
    if element == "float32":
        scalars["panel_gap"] = math.prod(layout.shape[1:]) - PANEL
        source = words.view(y.shape, (*still, PANEL))
        return _gather(y, source, indices.view(y.shape, (*indices.strides, 0)), scalars)
    del scalars["stride"]
    scalars |= layout.scalars()
    scalars |= {"bits": BITS[element], "bfloat": element == "bfloat16"}
    scalars |= {"integers": y.dtype.kind != "f", "zeros_outside": zeros_outside}
    shape = (*indices.shape, ceil_div(y.shape[-1], 4))
    quads = y.view(shape, (*[stride // 4 for stride in y.strides[:-1]], 1))
    axes = axes_of(quads, y.view(shape, (*still, 4)), y.view(shape, (*indices.strides, 0)))
    if y.size:
        arrays = (y.storage, tape.fault_word, words.storage, indices.storage)
        tape.walk(LOOKUP[()], arrays, axes, (0, 0, indices.offset), scalars)
    return y


def take_along(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """Like `numpy.take_along_axis`, but `indices` may stop short of `x` on the other axes."""
    return _gather(
        x.new(indices.shape), _lines(x, indices, axis), indices, _lookup(x, indices, axis)
    )


def put_along(x: Tensor, indices: Tensor, updates: Tensor, axis: int, op: str = "") -> Tensor:
    """A copy of `x` with `updates` put in: all at once, or in order if an `op` combines them."""
    if indices.shape != updates.shape or updates.dtype != x.dtype:
        raise ValueError(
            f"updates of {updates.dtype} {updates.shape} do not suit "
            f"indices of {indices.shape} and data of {x.dtype}"
        )
    tape, program = x.tape, SCATTER[()]
    y = x.new(x.shape).assign(x)
    operands = (_lines(y, indices, axis), updates, indices)
    scalars = _lookup(y, indices, axis) | type_scalars(x.dtype)
    arrays = (y.storage, tape.fault_word, updates.storage, indices.storage)
    if not indices.size:
        return y
    if not op:
        return overwrite_along(y, indices, updates, axis)
    scalars |= {"opcode": opcodes("combine")[op], "overflow": tape.fault(OVERFLOW)}
    for start in range(0, indices.shape[axis], LOOP_LIMIT):
        firsts = [each.narrow(axis, start, start + 1) for each in operands]
        threads, way = walk([*axes_of(*firsts), (1, ())], [each.offset for each in firsts])
        steps = min(LOOP_LIMIT, indices.shape[axis] - start)
        way |= {"length": steps, "run": steps, "step": [each.strides[axis] for each in operands]}
        tape.launch(program, arrays, way | scalars, tape.workgroups(program, threads))
    return y


def overwrite_along(y: Tensor, indices: Tensor, updates: Tensor, axis: int) -> Tensor:
    """Put `updates` into `y` itself, all at once, and return it."""
    tape, operands = y.tape, (_lines(y, indices, axis), updates, indices)
    scalars = _lookup(y, indices, axis) | type_scalars(y.dtype)
    arrays = (y.storage, tape.fault_word, updates.storage, indices.storage)
    origin = [x.offset for x in operands]
    tape.walk(SCATTER[()], arrays, axes_of(*operands), origin, scalars, tape.run)
    return y


def _lines(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """For each index, the start of the line of `x` that it points into."""
    sizes = enumerate(zip(indices.shape, x.shape, strict=False))
    if indices.ndim != x.ndim or any(
        wanted > size for each, (wanted, size) in sizes if each != axis
    ):
        raise ValueError(f"indices of shape {indices.shape} do not suit data of shape {x.shape}")
    return x.view(indices.shape, (*x.strides[:axis], 0, *x.strides[axis + 1 :]))


def _lookup(x: Tensor, indices: Tensor, axis: int) -> dict[str, int]:
    extent = x.shape[axis]
    if indices.dtype.kind != "i":
        raise ValueError(f"its indices are {indices.dtype}")
    if indices.size and not extent:
        raise ValueError("it has indices into an empty axis")
    fault = x.tape.fault(f"an index outside the range {-extent} to {extent - 1}")
    return {"fault": fault, "extent": extent, "stride": x.strides[axis]}


def _gather(y: Tensor, source: Tensor, indices: Tensor, lookup: dict[str, int]) -> Tensor:
    tape = y.tape
    if y.size:
        arrays = (y.storage, tape.fault_word, source.storage, indices.storage)
        origin = (0, source.offset, indices.offset)
        tape.walk(GATHER[()], arrays, axes_of(y, source, indices), origin, lookup, tape.run)
    return y
