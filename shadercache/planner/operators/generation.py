"""Operators that make a pattern or noise in the shape of their input."""

import numpy as np

from shadercache.graph.element_types import dtype_of
from shadercache.graph.model import Array, DType
from shadercache.planner.elements import ALL_TYPES, FLOAT, FLOATS, INT64, computed_as
from shadercache.planner.launches.elementwise import apply, cast, programs_for, where
from shadercache.planner.operators.registry import Unsupported, Use, operator
from shadercache.planner.tensor import Tensor, empty, literal, positions
from shadercache.programs import Program
from shadercache.programs.kernels.elementwise import CAST, NOISE
from shadercache.uniforms.strides import ceil_div


def _diagonal(op: str, x: Tensor, k: int) -> Tensor:
    """Compares each element's column with that of the `k`th diagonal in its row."""
    *_, rows, columns = x.shape
    x.tape.budget.spend(2 * rows)
    diagonal = np.arange(rows)[:, None] + min(max(k, -rows), columns)
    return apply(op, positions(x.tape, columns), literal(x.tape, diagonal))


@operator("Trilu", programs_for(INT64, "Less", "Where"), types=ALL_TYPES)
def triangle(x: Tensor, k: Array | None = None, *, upper: int = 1) -> Tensor:
    op = "GreaterOrEqual" if upper else "LessOrEqual"
    return where(_diagonal(op, x, 0 if k is None else k.item()), x, 0)


def _chosen_type(use: Use) -> list[DType]:
    code = use.node.attributes.get("dtype")
    return [dtype_of(code, f"the result of the {use.node}") if code else use.dtypes[0]]


@operator("EyeLike", [*programs_for(INT64, "Equal"), *CAST], types=ALL_TYPES, results=_chosen_type)
def eye_like(x: Tensor, *, dtype: int = 0, k: int = 0) -> Tensor:
    wanted = computed_as(dtype_of(dtype, "the result")) if dtype else x.dtype
    return cast(_diagonal("Equal", x, k).broadcast(x.shape), wanted)


def _noise_programs(use: Use) -> list[Program]:
    if computed_as(dtype := _chosen_type(use)[0]) not in FLOATS:
        raise Unsupported(f"a result of {dtype}")
    return [*NOISE]


@operator("RandomNormalLike", _noise_programs, types=ALL_TYPES, results=_chosen_type)
def normal_noise(
    x: Tensor, *, dtype: int = 0, mean: float = 0.0, scale: float = 1.0, seed: float | None = None
) -> Tensor:
    return _noise(x, seed, is_uniform=0, mean=mean, scale=scale)


@operator("UniformNoise", _noise_programs, types=ALL_TYPES, results=_chosen_type)
def uniform_noise(
    x: Tensor, *, dtype: int = 0, low: float = 0.0, high: float = 1.0, seed: float | None = None
) -> Tensor:
    return _noise(x, seed, is_uniform=1, mean=low, scale=high - low)


def _noise(x: Tensor, seed: float | None, **distribution: float) -> Tensor:
    """Without a seed, every run draws new numbers."""
    tape, program, quads = x.tape, NOISE[()], ceil_div(x.size, 4)
    y = empty(tape, FLOAT, x.shape)
    if seed is None:
        words = tape.new_seed()
    else:
        words = literal(tape, np.array([seed], np.float64).view(np.uint32)).storage
    scalars = {"quads": quads, **distribution}
    tape.launch(program, (y.storage, words), scalars, tape.workgroups(program, quads))
    return y
