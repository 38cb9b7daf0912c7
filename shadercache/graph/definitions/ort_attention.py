"""The layers that ONNX Runtime's optimiser makes of a transformer, taken apart again."""

from typing import Any

import numpy as np

from shadercache.graph.building import Builder
from shadercache.graph.definitions.general import sum_
from shadercache.graph.definitions.ort_quantised import matmul_to_float
from shadercache.graph.definitions.quantised import dequantize
from shadercache.graph.definitions.registry import Value, cast, definition

_FIRST, _SECOND = np.array([0]), np.array([1])


@definition("com.microsoft.Attention")
def attention(
    g: Builder,
    x: str,
    weights: str,
    bias: str | None = None,
    mask: str | None = None,
    past: str | None = None,
    attention_bias: str | None = None,
    past_sequence_length: str | None = None,
    **attributes: Any,
) -> list[str]:
    if past_sequence_length:
        raise NotImplementedError("the input 'past_sequence_length'")
    product = g("MatMul", x, weights)
    packed = g("Add", product, bias) if bias else product
    return _self_attention(g, packed, mask, past, attention_bias, **attributes)


@definition("com.microsoft.QAttention")
def quantised_attention(
    g: Builder,
    x: Value,
    weights: Value,
    bias: Value,
    x_scale: Value,
    weight_scale: Value,
    mask: Value | None = None,
    x_zero: Value | None = None,
    weight_zero: Value | None = None,
    past: Value | None = None,
    **attributes: Any,
) -> list[str]:
    packed = matmul_to_float(g, x, weights, x_scale, weight_scale, x_zero, weight_zero, bias)
    return _self_attention(g, packed, mask, past, None, **attributes)


def _self_attention(
    g: Builder,
    packed: str,
    mask: str | None,
    past: str | None,
    attention_bias: str | None,
    *,
    qkv_hidden_sizes: tuple[int, ...] = (),
    rotary_embedding_dim: int = 0,
    **attributes: Any,
) -> list[str]:
    """Return the result, and the keys and values in one tensor, as `past` has them."""
    for name in ("do_rotary", "past_present_share_buffer"):
        if attributes.pop(name, 0):
            raise NotImplementedError(f"{name}=1")
    sizes = [np.array(qkv_hidden_sizes)] if qkv_hidden_sizes else []
    parts = g.several("Split", 3, packed, *sizes, axis=2)
    pasts = [g("Gather", past, np.array(index)) for index in (0, 1)] if past else []
    inputs = (*parts, "", mask or "", attention_bias or "", *pasts)
    y, *presents = g.several("com.microsoft.MultiHeadAttention", 3, *inputs, **attributes)
    return [y, g("Concat", *[g("Unsqueeze", each, _FIRST) for each in presents], axis=0)]


@definition("com.microsoft.EmbedLayerNormalization")
def embed_layer_norm(
    g: Builder,
    ids: str,
    segment_ids: str | None,
    words: str,
    positions: str,
    segments: str | None,
    scale: str,
    shift: str,
    mask: str | None = None,
    position_ids: str | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> list[str]:
    if not position_ids:
        tokens = g("Gather", g("Shape", ids), np.array(1))
        position_ids = g("Range", np.array(0), tokens, np.array(1))
    terms = [g("Gather", words, ids), g("Gather", positions, position_ids)]
    if segments and segment_ids:
        terms.append(g("Gather", segments, segment_ids))
    total = sum_(g, *terms)
    if mask:
        kept = cast(g, g("Equal", mask, np.array(1, np.int32)), "f")
        lengths = cast(g, g("ReduceSum", kept, _SECOND, keepdims=0), np.int32)
    else:
        lengths = g("Expand", np.array(0, np.int32), g("Shape", ids, end=1))
    return [g("LayerNormalization", total, scale, shift, epsilon=epsilon), lengths, total]


@definition("com.microsoft.QEmbedLayerNormalization")
def quantised_embed_layer_norm(
    g: Builder, ids: str, segment_ids: str | None, *operands: Any, epsilon: float = 1e-12
) -> list[str]:
    """The operands are five weights, the mask, and then the weights' scales and zero points."""
    triples = zip(operands[:5], operands[6:11], operands[11:], strict=True)
    weights = [x and dequantize(g, x, scale, zero) for x, scale, zero in triples]
    inputs = [x or "" for x in (ids, segment_ids, *weights, operands[5])]
    return g.several("com.microsoft.EmbedLayerNormalization", 2, *inputs, epsilon=epsilon)
