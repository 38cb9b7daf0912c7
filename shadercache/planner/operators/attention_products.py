"""Chooses between the attention kernel and the matrix kernels, for attention that was spelled out.

A software driver is faster with two products and a softmax, and compiles them sooner. It stores the
scores of one piece of the batch at a time, so that no binding limits their number.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from shadercache.planner.elements import FLOAT
from shadercache.planner.launches.attention import Operands, Scoring, launch_attention
from shadercache.planner.launches.elementwise import add, apply, mul, programs_for, scalar, where
from shadercache.planner.launches.rows import rewrite_rows
from shadercache.planner.operators.matmul import matmul
from shadercache.planner.tensor import Tensor
from shadercache.programs import Program
from shadercache.programs.kernel import only_for
from shadercache.programs.kernels.attention import ATTENTION
from shadercache.programs.kernels.reductions import SOFTMAX
from shadercache.programs.kernels.windows import MATRIX
from shadercache.uniforms.strides import round_up

_DEEPEST_HEAD = 256
"""The kernel sums its scores again for each tile of columns, which deeper heads cannot afford."""
_MOST_SCORES = 2**22
"""In one piece, on a software driver."""


def attention_programs(*, soft_cap: bool, condition: bool, guard: bool) -> Iterator[Program]:
    ops = ("Tanh", "Mul") * soft_cap + ("Where", "Add") * condition + ("Same", "Where") * guard
    yield from MATRIX
    yield from only_for("hardware", ATTENTION)
    yield from only_for("software", [*SOFTMAX, *programs_for(FLOAT, *ops)])


def compute_attention(y: Tensor, operands: Operands, scoring: Scoring) -> None:
    """Fill `y` from broadcast operands. Every query sees every key, but for the two masks."""
    if y.tape.target.kernel_class == "software":
        _in_pieces(y, operands, scoring)
    else:
        launch_attention(y, *_shallow(operands, scoring))


def _score_count(operands: Operands) -> int:
    return math.prod(operands.queries.shape[:-1]) * round_up(operands.keys.shape[-2], 4)


def _adds_bias_first(operands: Operands, scoring: Scoring) -> bool:
    """Whether the first product can add the bias itself."""
    fills_first = operands.bias and operands.condition and scoring.filling == "BeforeBias"
    return not (scoring.soft_cap or fills_first)


def _shallow(operands: Operands, scoring: Scoring) -> tuple[Operands, Scoring]:
    """Return the same attention, with the products of very deep heads as its bias."""
    q, k = operands[:2]
    fits = 0 < 4 * _score_count(operands) <= q.tape.target.limits.binding_bytes
    if q.shape[-1] <= _DEEPEST_HEAD or not (fits and _adds_bias_first(operands, scoring)):
        return operands, scoring
    scores = matmul(q, _stored(k).move_axis(-1, -2), None, operands.bias, scale=scoring.scale)
    operands = operands._replace(queries=q.narrow(-1, 0, 0), keys=k.narrow(-1, 0, 0), bias=scores)
    return operands, replace(scoring, scale=1.0, filling="AfterBias")


def _in_pieces(y: Tensor, operands: Operands, scoring: Scoring) -> None:
    axis = next((axis for axis, extent in enumerate(y.shape[:-1]) if extent > 1), None)
    if axis is None or (count := _score_count(operands)) <= _MOST_SCORES:
        y.assign(matmul(_weights(operands, scoring), _stored(operands.values)))
        return
    step = max(1, _MOST_SCORES * y.shape[axis] // count)
    for start in range(0, y.shape[axis], step):
        piece = Operands._make(x and x.narrow(axis, start, start + step) for x in operands)
        if axis == y.ndim - 2:
            piece = piece._replace(keys=operands.keys, values=operands.values)
        _in_pieces(y.narrow(axis, start, start + step), piece, scoring)


def _weights(operands: Operands, scoring: Scoring) -> Tensor:
    q, k, _, bias, condition, _ = operands
    early = bias if _adds_bias_first(operands, scoring) else None
    scale = scoring.scale / (scoring.soft_cap or 1)
    scores = matmul(q, _stored(k).move_axis(-1, -2), None, early, scale=scale)
    if scoring.soft_cap:
        scores = mul(apply("Tanh", scores), scoring.soft_cap)
    if bias and not early and scoring.filling == "AfterBias":
        scores = add(scores, bias)
    if condition:
        sides = (scalar(scores, scoring.fill), scores)
        scores = where(condition, *sides[:: 1 if scoring.fill_where else -1])
    if bias and not early and scoring.filling == "BeforeBias":
        scores = add(scores, bias)
    weights = rewrite_rows(SOFTMAX[()], scores, {})
    if scoring.zeroed_rows:
        return where(apply("Same", weights, math.nan), scalar(weights, 0), weights)
    return weights


def _stored(x: Tensor) -> Tensor:
    """Return `x` with one entry along each axis of the batch where it is broadcast."""
    return x[tuple(slice(None if stride else 1) for stride in x.strides[:-2])]
