"""ONNX's Attention, and ONNX Runtime's MultiHeadAttention."""

import math
from collections.abc import Iterator
from typing import Literal

from shadercache.graph.model import DType
from shadercache.planner.elements import BOOL, FLOAT, INT64
from shadercache.planner.launches.attention import UNBOUNDED, Operands, Scoring
from shadercache.planner.launches.elementwise import add, apply, cast, programs_for, scalar, where
from shadercache.planner.operators.attention_heads import (
    after_past,
    attend,
    default_scale,
    merge_heads,
    split_heads,
)
from shadercache.planner.operators.movement import pad
from shadercache.planner.operators.registry import Unsupported, Use, operator
from shadercache.planner.tensor import Tensor, positions
from shadercache.programs import Program
from shadercache.programs.kernels.attention import ATTENTION
from shadercache.programs.kernels.elementwise import ARITHMETIC, CAST
from shadercache.programs.kernels.movement import JOIN


def _attention_programs(use: Use) -> Iterator[Program]:
    if any(use.node.outputs[3:]):
        raise Unsupported("the output 'qk_matmul_output'")
    yield from ATTENTION
    if use.node.input(4):
        yield from JOIN
    if use.node.input(3) and use.dtypes[3].kind in "iu":
        yield from CAST


def _attention_results(use: Use) -> list[DType]:
    return [use.dtypes[0], use.dtypes[0], use.dtypes[2], use.dtypes[0]]


@operator("Attention", _attention_programs, one_type=False, results=_attention_results)
def attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    attn_mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    nonpad_kv_seqlen: Tensor | None = None,
    *,
    is_causal: int = 0,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
    scale: float | None = None,
    softcap: float = 0.0,
    left_window_size: int = -1,
    right_window_size: int = -1,
    softmax_precision: Literal[1, 10, 16] = 1,
    qk_matmul_output_mode: int = 0,
    opset: int,
) -> list[Tensor]:
    """A node that also gives its scores is written out as ONNX's function body instead."""
    q, k, v = queries, keys, values
    if queries.ndim == 3:
        q, k, v = map(split_heads, (q, k, v), (q_num_heads, kv_num_heads, kv_num_heads))
    if past_key and nonpad_kv_seqlen:
        raise ValueError("it has both a past and nonpad_kv_seqlen")
    k, v = after_past(past_key, k), after_past(past_value, v)
    bias = condition = lengths = None
    if attn_mask and attn_mask.dtype == BOOL:
        condition = _for_all_keys(attn_mask, k.shape[-2], 0, opset)
    elif attn_mask:
        bias = _for_all_keys(cast(attn_mask, FLOAT), k.shape[-2], -math.inf, opset)
    if nonpad_kv_seqlen:
        lengths = nonpad_kv_seqlen.reshape((nonpad_kv_seqlen.size, 1, 1, 1))
    keys_after = right_window_size if right_window_size >= 0 else UNBOUNDED
    scoring = Scoring(
        default_scale(q) if scale is None else scale,
        max(softcap, 0.0),
        keys_before=left_window_size if left_window_size >= 0 else UNBOUNDED,
        keys_after=0 if is_causal else keys_after,
        first_position=None if lengths else past_key.shape[2] if past_key else 0,
        zeroed_rows="FullyMasked",
    )
    y = attend(Operands(q, k, v, bias, condition, lengths), scoring)
    return [merge_heads(y) if queries.ndim == 3 else y, k, v]


def _for_all_keys(mask: Tensor, keys: int, hidden: float, opset: int) -> Tensor:
    """A mask that is too short hides the other keys. In opset 23, one of length 1 broadcasts."""
    length = mask.shape[-1] if mask.ndim else keys
    if length >= keys or (length == 1 and opset < 24):
        return mask
    return pad(mask, (0, keys - length), hidden, axes=[-1])


def _multi_head_programs(use: Use) -> Iterator[Program]:
    for position, name in ((8, "past_sequence_length"), (9, "cache_indirection")):
        if use.node.input(position):
            raise Unsupported(f"the input {name!r}")
    if not (use.node.input(1) and use.node.input(2)):
        raise Unsupported("a packed query, key and value")
    if any(use.node.outputs[3:]):
        raise Unsupported("the output 'qk'")
    yield from ATTENTION
    if use.node.input(6):
        yield from JOIN
    if use.node.input(3):
        yield from ARITHMETIC
    if use.node.input(4):
        yield from programs_for(INT64, "Less", "Where")


@operator(
    "com.microsoft.MultiHeadAttention",
    _multi_head_programs,
    one_type=False,
    results=lambda use: [use.dtypes[0]] * 4,
)
def multi_head_attention(
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    bias: Tensor | None = None,
    key_padding_mask: Tensor | None = None,
    attention_bias: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    *refused: Tensor | None,
    num_heads: int,
    scale: float = 0.0,
    mask_filter_value: float = -10_000.0,
    unidirectional: Literal[0, 1] = 0,
) -> list[Tensor]:
    assert key
    assert value
    # Keys and values that come by heads, as a decoder keeps its encoder's, have had their bias.
    projected, start = [], 0
    for x in (query,) if key.ndim == 4 else (query, key, value):
        end = start + math.prod(x.shape[-1:])
        projected.append(split_heads(add(x, bias.narrow(0, start, end)) if bias else x, num_heads))
        start = end
    q, k, v = (*projected, key, value)[:3]
    # ONNX Runtime would show the last query every key, and the others only the first few.
    if unidirectional and 1 < q.shape[2] < k.shape[2]:
        raise ValueError(f"it is unidirectional, with {k.shape[2]} keys for {q.shape[2]} queries")
    k, v = after_past(past_key, k), after_past(past_value, v)
    scoring = Scoring(
        scale or default_scale(q),
        fill=mask_filter_value,
        keys_after=0 if unidirectional and q.shape[2] > 1 else UNBOUNDED,
        first_position=past_key.shape[2] if past_key else 0,
        skips=True,
    )
    seen = key_padding_mask and _seen_keys(key_padding_mask, q.shape[0], k.shape[2])
    return [merge_heads(attend(Operands(q, k, v, attention_bias, seen), scoring)), k, v]


def _seen_keys(mask: Tensor, batch: int, keys: int) -> Tensor:
    """The mask has a flag for each key, or each sequence's end, or its ends and then its starts."""
    if mask.ndim in (2, 3) and mask.shape[-1] == keys:
        return mask.reshape((mask.shape[0], 1, math.prod(mask.shape[1:-1]), keys))
    if mask.shape not in ((batch,), (2 * batch,)):
        raise ValueError(f"a mask of shape {mask.shape}, for {keys} keys, is not supported")
    bounds, places = mask.reshape((mask.size, 1, 1, 1)), positions(mask.tape, keys)
    before = apply("Less", places, bounds.typed(INT64))
    if mask.size == batch:
        return before
    early = before.narrow(0, batch, 2 * batch)
    return where(early, scalar(before, 0), before.narrow(0, 0, batch))
