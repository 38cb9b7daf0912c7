"""Attention over tensors of shape (batch, heads, tokens, channels), as its operators have them."""

from shadercache.planner.launches.attention import Operands, Scoring, launch_attention
from shadercache.planner.operators.movement import join
from shadercache.planner.tensor import Tensor

TOKENS_FIRST = (0, 2, 1, 3)


def split_heads(x: Tensor, heads: int) -> Tensor:
    """View (batch, tokens, heads * channels) by heads."""
    if x.ndim != 3 or heads < 1 or x.shape[2] % heads:
        raise ValueError(f"an operand of shape {x.shape} does not split into {heads} heads")
    return x.reshape((*x.shape[:2], heads, x.shape[2] // heads)).transpose(TOKENS_FIRST)


def merge_heads(x: Tensor) -> Tensor:
    batch, heads, tokens, channels = x.shape
    return x.transpose(TOKENS_FIRST).reshape((batch, tokens, heads * channels))


def after_past(past: Tensor | None, x: Tensor) -> Tensor:
    return join(past, x, axis=2) if past else x


def default_scale(queries: Tensor) -> float:
    return float(max(queries.shape[-1], 1) ** -0.5)


def attend(operands: Operands, scoring: Scoring) -> Tensor:
    """Return the result by heads, laid out so that merging them moves nothing.

    The keys and values may have fewer heads. Each then serves a run of the queries' heads.
    """
    queries, keys, values = operands[:3]
    if not (
        queries.ndim == keys.ndim == values.ndim == 4
        and keys.shape[:3] == values.shape[:3]
        and keys.shape[::3] == queries.shape[::3]
        and keys.shape[1]
        and queries.shape[1] % keys.shape[1] == 0
    ):
        raise ValueError(
            f"queries of shape {queries.shape}, keys of {keys.shape} and values of "
            f"{values.shape} do not suit each other, as (batch, heads, tokens, channels)"
        )
    (batch, heads, tokens, _), key_heads = queries.shape, keys.shape[1]
    groups = (batch, key_heads, heads // key_heads)
    y = queries.new((batch, heads, tokens, values.shape[3]), TOKENS_FIRST, row_axes=1)
    # One head of the keys and values stands in for all while the others are regrouped.
    others = operands._replace(keys=keys.narrow(1, 0, 1), values=values.narrow(1, 0, 1))
    grouped = others.broadcast((batch, heads), tokens, keys.shape[2]).with_batch(groups)
    grouped = grouped._replace(keys=_shared(keys, groups), values=_shared(values, groups))
    launch_attention(y.reshape(groups + y.shape[2:]), grouped, scoring)
    return y


def _shared(x: Tensor, groups: tuple[int, ...]) -> Tensor:
    return x.view(groups + x.shape[2:], (*x.strides[:2], 0, *x.strides[2:]))
