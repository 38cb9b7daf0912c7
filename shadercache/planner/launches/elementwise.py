"""Launches of the kernels that apply an operator to each element."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from shadercache.graph.activations import NO_ACTIVATION, Activation
from shadercache.graph.model import DType
from shadercache.planner.elements import INT64, spare_bits
from shadercache.planner.tensor import Tensor, broadcast_shapes, empty, literal
from shadercache.programs import Program, opcodes
from shadercache.programs.kernels.elementwise import ARITHMETIC, CAST, FUNCTION, INTEGER
from shadercache.uniforms.strides import ceil_div, collapse


def activation_scalars(activation: Activation) -> dict[str, Any]:
    opcode = opcodes("activation")[activation.op] if activation.op else 0
    return {"activation": opcode, "alpha": activation.alpha, "beta": activation.beta}


def program_for(op: str, dtype: DType) -> Program:
    if dtype.kind != "f":
        return INTEGER["i32" if dtype.kind == "i" else "u32"]
    return FUNCTION[()] if op in opcodes("function") else ARITHMETIC[()]


def apply(op: str, *operands: Tensor, activation: Activation = NO_ACTIVATION) -> Tensor:
    """An operator of the tables in `shaders/`. With no `op`, only the activation."""
    dtype, tape = operands[0].dtype, operands[0].tape
    program = program_for(op, dtype)
    scalars: dict[str, Any] = {"opcode": opcodes(program.kernel.name)[op] if op else 0}
    if program.kernel is ARITHMETIC:
        scalars |= activation_scalars(activation)
    elif program.kernel is INTEGER:
        cause = "a division by zero, or an int64 result beyond the 32 bits that hold it on a GPU"
        scalars |= {"fault": tape.fault(cause), "spare_bits": spare_bits(dtype)}
        scalars["wide"] = dtype == INT64
    return launch_elementwise(program, operands, dtype, scalars)


def scalar(like: Tensor, value: float) -> Tensor:
    return literal(like.tape, np.array(value, like.dtype))


def cast(x: Tensor, dtype: DType) -> Tensor:
    if x.dtype == dtype:
        return x
    codes = opcodes("cast")
    kinds = {"f": "Float", "i": "Signed", "u": "Unsigned", "b": "Bool"}
    scalars = {
        "opcode": codes["Wide" if dtype == INT64 else kinds[dtype.kind]],
        "source": codes[kinds[x.dtype.kind]],
        "spare_bits": spare_bits(dtype),
        "fault": x.tape.fault("a value beyond the 32 bits that hold int64 on a GPU"),
    }
    return launch_elementwise(CAST[()], [x], dtype, scalars)


def launch_elementwise(
    program: Program, operands: Sequence[Tensor], dtype: DType, scalars: Mapping[str, Any]
) -> Tensor:
    """The result takes the layout of the largest operand, so channels-last data stays so."""
    tape = operands[0].tape
    shape = broadcast_shapes(*[x.shape for x in operands])
    if 0 in shape:
        return empty(tape, dtype, shape)
    views = [x.broadcast(shape) for x in operands]
    largest = max(zip(operands, views, strict=True), key=lambda pair: pair[0].size)[1]
    order = [axis for axis in largest.memory_order() if shape[axis] > 1]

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
