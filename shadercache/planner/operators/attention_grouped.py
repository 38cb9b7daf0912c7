"""ONNX Runtime's GroupQueryAttention, which its model builder writes for language models."""

from typing import Literal

from shadercache.graph.model import Array
from shadercache.planner.launches.attention import UNBOUNDED, Operands, Scoring
from shadercache.planner.launches.attention_cache import Positions, Rotation, appended, rotated
from shadercache.planner.operators.attention_heads import (
    attend,
    default_scale,
    merge_heads,
    split_heads,
)
from shadercache.planner.operators.registry import Unsupported, Use, operator
from shadercache.planner.tensor import Tensor
from shadercache.programs import Program
from shadercache.programs.kernels.attention import ATTENTION, ATTENTION_CACHE

_REFUSED_INPUTS = {9: "position_ids", 11: "head_sink", 12: "k_scale", 13: "v_scale"}
_REFUSED_INPUTS |= {14: "q_norm_weight", 15: "k_norm_weight", 16: "query_seqlens"}


def _programs(use: Use) -> list[Program]:
    for position, name in _REFUSED_INPUTS.items():
        if use.node.input(position):
            raise Unsupported(f"the input {name!r}")
    if use.node.attributes.get("local_window_size") == 0:
        raise Unsupported("local_window_size=0")
    return [*ATTENTION, *ATTENTION_CACHE]


@operator(
    "com.microsoft.GroupQueryAttention",
    _programs,
    one_type=False,
    results=lambda use: [use.dtypes[0]] * 3,
)
def group_query_attention(
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    seqlens_k: Tensor | None = None,
    total_sequence_length: Array | None = None,
    cos_cache: Tensor | None = None,
    sin_cache: Tensor | None = None,
    position_ids: Tensor | None = None,
    attention_bias: Tensor | None = None,
    *refused: Tensor | None,
    num_heads: int,
    kv_num_heads: int,
    scale: float = 0.0,
    softcap: float = 0.0,
    local_window_size: int = -1,
    do_rotary: Literal[0, 1] = 0,
    rotary_interleaved: Literal[0, 1] = 0,
    causal: Literal[1] = 1,
    smooth_softmax: Literal[-1, 0] = 0,
    qk_output: Literal[0] = 0,
    sliding_window_cache: Literal[0] = 0,
    k_quant_type: Literal["NONE"] = "NONE",
    v_quant_type: Literal["NONE"] = "NONE",
) -> list[Tensor]:
    if seqlens_k is None or total_sequence_length is None:
        raise ValueError("it lacks seqlens_k or total_sequence_length")
    q, k, v = _by_heads(query, key, value, num_heads, kv_num_heads)
    past_key, past_value = _checked_past(past_key, k), _checked_past(past_value, v)
    if past_key.shape != past_value.shape:
        raise ValueError(f"past_key is {past_key.shape}, but past_value is {past_value.shape}")
    total, held = int(total_sequence_length.item()), past_key.shape[2]
    positions = _positions(seqlens_k, q, total, held)
    rotation = _rotation(cos_cache, sin_cache, q, total, rotary_interleaved) if do_rotary else None

    q = rotated(q, positions, rotation) if rotation else q
    present_key = appended(past_key, k, max(total, held), positions, rotation)
    present_value = appended(past_value, v, max(total, held), positions)
    scoring = Scoring(
        scale or default_scale(q),
        max(softcap, 0.0),
        keys_before=local_window_size - 1 if local_window_size > 0 else UNBOUNDED,
        keys_after=0,
        first_position=0 if positions.starts_empty else None,
        length_addend=1,
        skips=True,
        zeroed_rows="FullyMasked",
    )
    operands = Operands(
        q,
        present_key.narrow(2, 0, total),
        present_value.narrow(2, 0, total),
        attention_bias and attention_bias.narrow(-1, 0, total),
        lengths=positions.last.reshape((q.shape[0], 1, 1, 1)),
    )
    return [merge_heads(attend(operands, scoring)), present_key, present_value]


def _by_heads(
    query: Tensor, key: Tensor | None, value: Tensor | None, heads: int, key_heads: int
) -> tuple[Tensor, Tensor, Tensor]:
    if key and value:
        if key.shape != value.shape or key.shape[:2] != query.shape[:2]:
            raise ValueError(f"the shapes {query.shape}, {key.shape} and {value.shape} do not suit")
        return split_heads(query, heads), split_heads(key, key_heads), split_heads(value, key_heads)
    if key or value:
        raise ValueError("it has only one of key and value")
    middle, end = heads + key_heads, heads + 2 * key_heads
    packed = split_heads(query, end)
    return (
        packed.narrow(1, 0, heads),
        packed.narrow(1, heads, middle),
        packed.narrow(1, middle, end),
    )


def _checked_past(past: Tensor | None, x: Tensor) -> Tensor:
    if past and (past.dtype, past.shape[:2], past.shape[3:]) != (x.dtype, x.shape[:2], x.shape[3:]):
        raise ValueError(f"a past of {past.dtype} {past.shape} does not suit heads of {x.shape}")
    return past or x.narrow(2, 0, 0)


def _positions(seqlens_k: Tensor, q: Tensor, total: int, held: int) -> Positions:
    batch, _, tokens, _ = q.shape
    if seqlens_k.size != batch or seqlens_k.dtype.kind != "i":
        raise ValueError(
            f"seqlens_k is {seqlens_k.dtype} {seqlens_k.shape}, for a batch of {batch}"
        )
    if total < max(tokens, 1):
        raise ValueError(f"total_sequence_length is {total}, but there are {tokens} new tokens")
    starts_empty = total == tokens
    allowed = range(0 if starts_empty else tokens - 1, min(total, held + tokens))
    fault = q.tape.fault("a seqlens_k that does not suit its past and total_sequence_length")
    # Later layers may repeat these launches, and so report a fault under the first one's name.
    q.tape.is_repeatable = True
    return Positions(seqlens_k.reshape((batch,)), allowed, fault, starts_empty)


def _rotation(
    cosines: Tensor | None, sines: Tensor | None, q: Tensor, total: int, interleaved: int
) -> Rotation:
    if not (cosines and sines and cosines.dtype == sines.dtype == q.dtype):
        raise ValueError("do_rotary needs cos_cache and sin_cache, of the queries' type")
    if cosines.ndim != 2 or cosines.shape != sines.shape or 2 * cosines.shape[1] > q.shape[3]:
        raise ValueError(f"angles of shape {cosines.shape} do not suit heads of {q.shape[3]}")
    if total > cosines.shape[0]:
        raise ValueError(f"it has {total} tokens, and angles for {cosines.shape[0]} positions")
    return Rotation(cosines.dense(), sines.dense(), bool(interleaved))
