"""Launches of the kernels that apply an operator to each element."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from shadercache.graph.activations import NO_ACTIVATION, Activation, Link
from shadercache.graph.model import DType
from shadercache.planner.elements import BOOL, FLOAT, type_scalars
from shadercache.planner.tensor import Tensor, broadcast_shapes, empty, literal
from shadercache.programs import Program, opcodes
from shadercache.programs.kernels.elementwise import (
    ARITHMETIC,
    CAST,
    COMPARISON,
    CURVE,
    FUNCTION,
    INTEGER,
    POWER,
    SELECTION,
    TRIGONOMETRY,
)
from shadercache.uniforms.strides import ceil_div, collapse

Operand = Tensor | float
"""A number takes the type of the tensor beside it."""

FLOAT_TABLES = {
    op: kernel[()]
    for kernel in (ARITHMETIC, FUNCTION, CURVE, POWER, TRIGONOMETRY)
    for op in opcodes(kernel.name)
}
OVERFLOW = "a value beyond the 32 bits that hold int64 on a GPU"
_CAUSES = {"Index": "an index out of range", "Div": f"a division by zero, or {OVERFLOW}"}
_CAUSES |= dict.fromkeys(("Mod", "Remainder"), "a division by zero")


def activation_scalars(activation: Activation) -> dict[str, Any]:
    opcode = opcodes("activation")[activation.op] if activation.op else 0
    return {"activation": opcode, "alpha": activation.alpha, "beta": activation.beta}


def program_for(op: str, dtype: DType) -> Program:
    if op in opcodes("comparison"):
        return COMPARISON[()]
    if op in opcodes("selection"):
        return SELECTION[()]
    if dtype.kind != "f":
        return INTEGER["i32" if dtype.kind == "i" else "u32"]
    return FLOAT_TABLES.get(op, ARITHMETIC[()])


def programs_for(dtype: DType, *ops: str) -> list[Program]:
    return [program_for(op, dtype) for op in ops]


def apply(
    op: str, *operands: Operand, activation: Activation = NO_ACTIVATION, **constants: float
) -> Tensor:
    """An operator of the tables in `shaders/`. With no `op`, only the activation."""
    like = next(x for x in operands if isinstance(x, Tensor))
    program = program_for(op, like.dtype)
    scalars = type_scalars(like.dtype) | activation_scalars(activation) | constants
    scalars["opcode"] = opcodes(program.kernel.name)[op] if op else 0
    if program.kernel is INTEGER:
        scalars["fault"] = like.tape.fault(_CAUSES.get(op, OVERFLOW))
    dtype = BOOL if program.kernel is COMPARISON else like.dtype
    return _launch(program, [_as_tensor(x, like) for x in operands], dtype, scalars)


add, sub, mul, div = (partial(apply, op) for op in ("Add", "Sub", "Mul", "Div"))


def run_chain(tensors: Sequence[Tensor], links: Sequence[Link]) -> Tensor:
    """Only the hardware class's arithmetic has links. Its own operation then does nothing."""
    codes = []
    for op, left, right, _, activation in links:
        opcode = opcodes("arithmetic")[op] if op else 0
        codes += [opcode, activation_scalars(activation)["activation"], left, right]
    scalars = {
        "links": len(links),
        "link_codes": codes,
        "link_alphas": [link.activation.alpha for link in links],
        "link_betas": [link.activation.beta for link in links],
        "link_constants": [link.constant for link in links],
        "has_third": len(tensors) > 2,
    }
    return _launch(ARITHMETIC[()], tensors, FLOAT, scalars)


def where(condition: Tensor, then: Tensor, otherwise: Operand) -> Tensor:
    return _select("Where", [condition, then, _as_tensor(otherwise, then)], then.dtype)


def quantise(x: Tensor, scale: Tensor, zero: Tensor, dtype: DType) -> Tensor:
    limits = np.iinfo(dtype)
    return _select("Quantize", [x, scale, zero], dtype, alpha=limits.min, beta=limits.max)


def dequantise(x: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    return _select("Dequantize", [x, scale, zero], FLOAT)


def _select(op: str, operands: Sequence[Tensor], dtype: DType, **constants: float) -> Tensor:
    return _launch(SELECTION[()], operands, dtype, {"opcode": opcodes("selection")[op]} | constants)


def scalar(like: Tensor, value: float) -> Tensor:
    return literal(like.tape, np.array(value, like.dtype))


def _as_tensor(x: Operand, like: Tensor) -> Tensor:
    return x if isinstance(x, Tensor) else scalar(like, x)


def cast(x: Tensor, dtype: DType) -> Tensor:
    if x.dtype == dtype:
        return x
    target = type_scalars(dtype)
    scalars = target | {
        "opcode": opcodes("cast")["Bool"] if dtype == BOOL else target["kind"],
        "kind": type_scalars(x.dtype)["kind"],
        "fault": x.tape.fault(OVERFLOW),
    }
    return _launch(CAST[()], [x], dtype, scalars)


def _launch(
    program: Program, operands: Sequence[Tensor], dtype: DType, scalars: Mapping[str, Any]
) -> Tensor:
    """The result takes the layout of the largest operand, so channels-last data stays so."""
    tape = operands[0].tape
    shape = broadcast_shapes(*[x.shape for x in operands])
    if 0 in shape:
        return empty(tape, dtype, shape)
    views = [x.broadcast(shape) for x in operands]
    most = max(x.size for x in operands)
    # Row-major order sorts first, so it gives way to the layout that some kernel has chosen.
    order = max(
        [axis for axis in view.memory_order() if shape[axis] > 1]
        for x, view in zip(operands, views, strict=True)
        if x.size == most
    )

    # A row is as many of the innermost axes as every operand crosses with one stride.
    row_axes, width = 0, 1
    for axis in reversed(order):
        if any(x.strides[axis] != x.strides[order[-1]] * width for x in views):
            break
        row_axes, width = row_axes + 1, width * shape[axis]
    outer = order[: len(order) - row_axes]
    splat = [not order or x.strides[order[-1]] == 0 for x in views]
    for index, x in enumerate(views):
        if not splat[index] and (
            x.strides[order[-1]] != 1 or x.offset % 4 or any(x.strides[a] % 4 for a in outer)
        ):
            views[index] = _relaid(x, order, row_axes)

    y = empty(tape, dtype, shape, order, row_axes)
    # An operand that is missing has no strides. The last slot then counts along the row.
    missing = 3 - len(views)
    row = (4, *[0 if flat else 4 for flat in splat], *(0, 4)[2 - missing :])
    others = collapse([(shape[a], tuple([x.strides[a] for x in (y, *views)])) for a in outer[::-1]])
    faults = [tape.fault_word] if "fault" in scalars else []
    tape.walk(
        program,
        [y.storage, *faults, *[x.storage for x in views], *[views[0].storage] * missing],
        [(ceil_div(width, 4), row), *others],
        (0, *[x.offset for x in views]),
        {**scalars, "splat": (0, *splat), "width": width},
        tape.run,
    )
    return y


def _relaid(x: Tensor, order: Sequence[int], row_axes: int) -> Tensor:
    """A copy in the given layout, which stays broadcast where `x` is."""
    stored = x[tuple(slice(None if stride else 1) for stride in x.strides)]
    return x.new(stored.shape, order, row_axes).assign(stored).broadcast(x.shape)
