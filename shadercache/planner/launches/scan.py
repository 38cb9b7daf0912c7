"""Launches of the kernel that combines a line's elements in turn: for running results of any type,
and for the reductions of integers.
"""

import math
from collections.abc import Collection

import numpy as np

from shadercache.graph.model import DType
from shadercache.planner.elements import BOOL, type_scalars
from shadercache.planner.launches.elementwise import OVERFLOW, scalar
from shadercache.planner.tensor import Tensor
from shadercache.programs import opcodes
from shadercache.programs.kernels.lines import SCAN
from shadercache.uniforms.strides import ceil_div, collapse

_CHUNK = 256


def scan(op: str, x: Tensor, axis: int, exclusive: bool = False, reverse: bool = False) -> Tensor:
    """The running Sum, Prod, Max or Min."""
    y = x.new(x.shape, x.memory_order())
    direction = (slice(None, None, -1 if reverse else 1),)
    target, source = (each.move_axis(axis, 0)[direction] for each in (y, x))
    if exclusive:
        target.narrow(0, 0, 1).assign(scalar(x, _identity(op, x.dtype)))
        target, source = target.narrow(0, 1, x.shape[axis]), source.narrow(0, 0, -1)
    if source.size:
        totals = scan(op, _totals(op, source), 0) if source.shape[0] > _CHUNK else None
        _launch(op, target, source, totals, running=True)
    return y


def fold(op: str, x: Tensor, axes: Collection[int]) -> Tensor:
    """Sum, Prod, Max or Min. The reduced axes stay, with size 1."""
    shape = tuple(1 if axis in axes else extent for axis, extent in enumerate(x.shape))
    if not x.size:
        return scalar(x, _identity(op, x.dtype) if math.prod(shape) else 0).broadcast(shape)
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    lines = x.transpose([*sorted(axes), *kept])
    y = lines.reshape((x.size // math.prod(shape), *lines.shape[len(axes) :]))
    while y.shape[0] > 1:
        y = _totals(op, y)
    return y.reshape(shape)


def _identity(op: str, dtype: DType) -> int:
    if op in ("Sum", "Prod"):
        return int(op == "Prod")
    low, high = (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return int(low if op == "Max" else high)


def _totals(op: str, x: Tensor) -> Tensor:
    """The result of each chunk of the first axis."""
    y = x.new((ceil_div(x.shape[0], _CHUNK), *x.shape[1:]), x.memory_order())
    _launch(op, y, x, None, running=False)
    return y


def _launch(op: str, y: Tensor, x: Tensor, totals: Tensor | None, running: bool) -> None:
    tape, before = x.tape, totals or x
    y_step = y.strides[0] if running else 0
    y_leap = y_step * _CHUNK if running else y.strides[0]
    axes = [(x.shape[a], (y.strides[a], x.strides[a], 0, before.strides[a])) for a in range(x.ndim)]
    leaps = (y_leap, x.strides[0] * _CHUNK, _CHUNK, before.strides[0])
    chunks = ceil_div(x.shape[0], _CHUNK)
    axes[0] = (chunks, leaps)
    axes.sort(key=lambda axis: abs(axis[1][1]))
    scalars = type_scalars(x.dtype) | {
        "opcode": opcodes("combine")[op],
        "overflow": tape.fault(OVERFLOW),
        "extent": x.shape[0],
        "chunk": _CHUNK,
        "along": (y_step, x.strides[0]),
        "has_totals": totals is not None,
    }
    arrays = (y.storage, tape.fault_word, x.storage, before.storage)
    origin = (y.offset, x.offset, 0, before.offset - before.strides[0])
    tape.walk(SCAN[()], arrays, collapse(axes), origin, scalars)
