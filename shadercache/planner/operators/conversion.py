"""Operators that change the element type."""

from collections.abc import Iterator

from shadercache.graph.element_types import dtype_of
from shadercache.graph.model import DType
from shadercache.planner.elements import ALL_TYPES, FLOAT, HALF, INTEGERS, NUMBERS, computed_as
from shadercache.planner.launches.elementwise import apply, cast, dequantise, quantise
from shadercache.planner.operators.registry import Unsupported, Use, always, operator
from shadercache.planner.tensor import Tensor
from shadercache.programs import Program
from shadercache.programs.kernels.elementwise import CAST, FUNCTION, SELECTION


def _target(use: Use) -> list[DType]:
    return [dtype_of(use.node.attributes["to"], f"the result of the {use.node}")]


def _cast_programs(use: Use) -> Iterator[Program]:
    (target,) = _target(use)
    if computed_as(target) != use.dtypes[0]:
        yield from CAST
    if target == HALF:
        yield from FUNCTION


@operator("Cast", _cast_programs, types=ALL_TYPES, results=_target)
def cast_(x: Tensor, *, to: int, saturate: int = 1, round_mode: str = "up") -> Tensor:
    """The last two attributes concern only 8-bit floats."""
    dtype = dtype_of(to, "the result")
    return apply("RoundToHalf", cast(x, FLOAT)) if dtype == HALF else cast(x, dtype)


def _bit_cast_programs(use: Use) -> Iterator[Program]:
    source, (target,) = use.dtypes[0], _target(use)
    if source.itemsize != target.itemsize or target not in NUMBERS or target.itemsize > 4:
        raise Unsupported(f"{source} to {target}")
    yield from CAST


@operator("BitCast", _bit_cast_programs, types=ALL_TYPES, results=_target)
def bit_cast(x: Tensor, *, to: int) -> Tensor:
    dtype = dtype_of(to, "the result")
    return x.typed(dtype) if dtype.itemsize == 4 else cast(x, dtype)


def _quantise_programs(use: Use) -> Iterator[Program]:
    if (target := _target(use)[0]) not in INTEGERS or target.itemsize > 2:
        raise Unsupported(f"a result of {target}")
    yield from SELECTION


@operator("Quantize", _quantise_programs, results=_target)
def quantize(x: Tensor, scale: Tensor, zero: Tensor, *, to: int) -> Tensor:
    return quantise(x, scale, zero, dtype_of(to, "the result"))


_QUANTISED = frozenset(dtype for dtype in INTEGERS if dtype != "uint32")
operator("Dequantize", SELECTION, types=_QUANTISED, one_type=False, results=always(FLOAT))(
    dequantise
)
