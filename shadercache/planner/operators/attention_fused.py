"""The node that graph/attention.py makes of attention that an exporter spelled out."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from shadercache.graph import views
from shadercache.graph.model import Array
from shadercache.planner.launches.attention import Operands, Scoring
from shadercache.planner.launches.elementwise import add, mul
from shadercache.planner.operators.attention_products import attention_programs, compute_attention
from shadercache.planner.operators.registry import Use, operator
from shadercache.planner.tensor import Tensor, broadcast_shapes, literal
from shadercache.programs import Program
from shadercache.programs.kernels.elementwise import ARITHMETIC
from shadercache.uniforms.strides import Shape, reshaped_strides


class _Regrouped(NamedTuple):
    """Matrices whose batch has been reshaped, which for repeated heads would take a copy."""

    source: Tensor
    shape: Shape

    def whole(self) -> Tensor:
        return self.source.reshape(self.shape)

    def reshape(self, shape: Sequence[int], /) -> "_Regrouped":
        return _Regrouped(self.source, tuple(shape))

    def transpose(self, axes: Sequence[int], /) -> "_Regrouped":
        rank, shape = len(axes), tuple([self.shape[axis] for axis in axes])
        if self.keeps_matrices() and list(axes) == [*range(rank - 2), rank - 1, rank - 2]:
            return _Regrouped(self.source.move_axis(-1, -2), shape)
        return _Regrouped(self.whole().transpose(axes), shape)

    def keeps_matrices(self) -> bool:
        return len(self.shape) > 1 and self.shape[-2:] == self.source.shape[-2:]

    def stand_in(self) -> Tensor:
        """Return a view with the right shape, and the wrong values."""
        return self.source.view(self.shape, (0,) * len(self.shape))


def _programs(use: Use) -> Iterator[Program]:
    attributes = use.node.attributes
    yield from attention_programs(
        soft_cap="soft_cap" in attributes,
        condition=bool(use.node.input(4)),
        guard="zeroed_rows" in attributes,
    )
    if any(map(use.node.input, (5, 6, 12))):
        yield from ARITHMETIC


@operator("FusedAttention", _programs, one_type=False)
def fused_attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    bias: Tensor | None = None,
    condition: Tensor | None = None,
    query_factor: Array | None = None,
    key_factor: Array | None = None,
    score_factor: Array | None = None,
    repeated_key_shape: Array | None = None,
    key_shape: Array | None = None,
    transposed_key_shape: Array | None = None,
    value_shape: Array | None = None,
    inner_bias: Tensor | None = None,
    *,
    scale: float = 1.0,
    divides: int = 0,
    soft_cap: float = 0.0,
    fill: float = 0.0,
    fill_where: int = 0,
    filling: Literal["BeforeBias", "AfterBias"] = "AfterBias",
    zeroed_rows: Literal["", "Undefined"] = "",
    key_perm: Sequence[int] = (),
    allowzero: Sequence[str] = (),
    order: Sequence[int] = (),
) -> Tensor:
    """The keys are reshaped twice, transposed and reshaped again, to give (depth, keys)."""

    def reshaped(x: _Regrouped, shape: Array | None, role: str) -> _Regrouped:
        if shape is None:
            return x
        return x.reshape(views.reshape(x.stand_in(), shape, allowzero=role in allowzero).shape)

    k = reshaped(_Regrouped(keys, keys.shape), repeated_key_shape, "repeated_key_shape")
    k = reshaped(k, key_shape, "key_shape")
    if key_perm:
        views.transpose(k.stand_in(), perm=key_perm)  # Refuses an order that does not suit.
        k = k.transpose(views.axes_in(key_perm, len(k.shape)))
    k = reshaped(k, transposed_key_shape, "transposed_key_shape")
    v = reshaped(_Regrouped(values, values.shape), value_shape, "value_shape")

    if bias and inner_bias:
        bias = add(inner_bias, bias)
    if query_factor is not None and not _is_plain(query_factor):
        queries, query_factor = mul(queries, literal(queries.tape, query_factor)), None
    if key_factor is not None and not _is_plain(key_factor):
        keys, key_factor = mul(k.whole(), literal(keys.tape, key_factor)), None
        k = _Regrouped(keys, keys.shape)
    with np.errstate(all="ignore"):
        if divides and score_factor is not None:
            score_factor = np.reciprocal(score_factor)
    scale *= math.prod(x.item() for x in (query_factor, key_factor, score_factor) if x is not None)
    scoring = Scoring(scale, soft_cap, fill, bool(fill_where), filling, zeroed_rows=zeroed_rows)

    if not (queries.ndim and k.shape and v.shape) or queries.shape[-1] != k.shape[-2:][0]:
        raise ValueError(f"the shapes {queries.shape} and {k.shape} cannot be multiplied")
    if min(queries.ndim, len(k.shape), len(v.shape)) == 1:
        return _of_vectors(Operands(queries, k.whole(), v.whole(), bias, condition), scoring)
    return _of_matrices(queries, k, v, (bias, condition), scoring, order)


def _is_plain(factor: Array) -> bool:
    return factor.shape in ((), (1,)) and bool(2**-12 < abs(factor.item()) < 2**12)


def _of_matrices(
    q: Tensor,
    k: _Regrouped,
    v: _Regrouped,
    masks: tuple[Tensor | None, Tensor | None],
    scoring: Scoring,
    order: Sequence[int] = (),
) -> Tensor:
    products = (*broadcast_shapes(q.shape[:-2], k.shape[:-2]), q.shape[-2], k.shape[-1])
    scores = broadcast_shapes(products, *[mask.shape for mask in masks if mask])
    if scores[-1] != v.shape[-2]:
        raise ValueError(f"the shapes {scores} and {v.shape} cannot be multiplied")
    batch = broadcast_shapes(scores[:-2], v.shape[:-2])
    rank = len(batch) + 2
    usable = sorted(order) == list(range(rank)) and order[-1] == rank - 1
    y = q.new((*batch, scores[-2], v.shape[-1]), order if usable else None, row_axes=1)
    if not y.size:
        return y

    # The kernel takes the batch as the keys' source has it, if that only splits the result's axes.
    groups = k.source.shape[:-2]
    if k.shape[:-2] != batch or not k.keeps_matrices() or not _can_view(y, groups):
        groups = batch

    def grouped(x: _Regrouped) -> Tensor:
        if x.keeps_matrices() and x.shape[:-2] == batch:
            return x.source.reshape(groups + x.shape[-2:])
        return x.whole().broadcast(batch + x.shape[-2:]).reshape(groups + x.shape[-2:])

    operands = Operands(q, k.stand_in().move_axis(-1, -2), v.stand_in(), *masks)
    operands = operands.broadcast(batch, *scores[-2:]).with_batch(groups)
    keys = grouped(k).move_axis(-1, -2).broadcast(operands.keys.shape)
    operands = operands._replace(keys=keys, values=grouped(v))
    compute_attention(y.reshape(groups + y.shape[-2:]), operands, scoring)
    return y


def _can_view(y: Tensor, batch: Shape) -> bool:
    return reshaped_strides(y.shape, y.strides, batch + y.shape[-2:]) is not None


def _of_vectors(operands: Operands, scoring: Scoring) -> Tensor:
    """A product drops the axis that a vector lacks, so each row of scores becomes a batch entry."""
    (q, k, v), masks = operands[:3], operands[3:5]
    if k.ndim == 1:  # The softmax then runs along the rows of the other operand.
        q, k = k, q.reshape((q.shape[0], 1)) if q.ndim == 1 else q.move_axis(-1, -2)
    elif q.ndim > 1:
        k = k.reshape((*k.shape[:-2], 1, *k.shape[-2:]))
    q = q.reshape((*q.shape[:-1], 1, q.shape[-1]))
    bias, condition = (x and x.reshape((*x.shape[:-1], 1, math.prod(x.shape[-1:]))) for x in masks)
    has_rows = any(x and x.ndim > 2 for x in (q, k, bias, condition))
    matrix = v.shape[-2:] if v.ndim > 1 else (*v.shape, 1)
    values = v.reshape(v.shape[:-2] + (1,) * has_rows + matrix)
    y = _of_matrices(
        q, _Regrouped(k, k.shape), _Regrouped(values, values.shape), (bias, condition), scoring
    )
    return y.reshape(y.shape[:-2] + v.shape[-2:][1:])
