"""The layers that ONNX Runtime's model builder writes for hybrid decoders, in ONNX's terms."""

from typing import Any

import numpy as np

from shadercache.graph.building import Builder
from shadercache.graph.definitions.registry import Value, cast, definition

_MOST_PAIRS = 4096


@definition("com.microsoft.CausalConvWithState")
def causal_conv(g: Builder, *operands: str | None, **attributes: Any) -> list[str]:
    _drop_defaults(attributes, ndim=1, state_window=0, channels_last=0)
    return g.several("CausalConvWithState", 2, *[x or "" for x in operands], **attributes)


@definition("com.microsoft.LinearAttention")
def linear_attention(
    g: Builder,
    query: str,
    key: str,
    *others: str | None,
    q_num_heads: int,
    kv_num_heads: int,
    update_rule: str = "gated_delta",
    scale: float = 0.0,
    chunk_size: int = 0,
    state_window: int = 0,
) -> list[str]:
    """Unlike in ONNX's, the queries and the keys may have fewer heads than the values."""
    if state_window:
        raise NotImplementedError(f"state_window={state_window}")
    depth = g("Div", g("Shape", query, start=2), np.array([q_num_heads]))
    heads = max(q_num_heads, kv_num_heads)
    return g.several(
        "LinearAttention",
        2,
        _with_heads(g, query, heads, depth),
        _with_heads(g, key, kv_num_heads, depth),
        *[x or "" for x in others],
        q_num_heads=heads,
        kv_num_heads=kv_num_heads,
        update_rule=update_rule,
        scale=scale,
    )


def _with_heads(g: Builder, x: str, heads: int, depth: str) -> str:
    """Repeat each head of (batch, tokens, heads * depth) until there are so many."""
    width = g("Mul", depth, np.array([heads]))
    copies = g("Div", width, g("Shape", x, start=2))
    split = g("Reshape", x, g("Concat", np.array([0, 0, -1, 1]), depth, axis=0))
    repeated = g("Expand", split, g("Concat", copies, depth, axis=0))
    return g("Reshape", repeated, g("Concat", np.array([0, 0]), width, axis=0))


@definition("com.microsoft.LinearAttentionGate")
def linear_attention_gate(
    g: Builder, a: Value, bias: str, scale: str, b: str | None = None
) -> list[str]:
    decay = cast(g, g("Mul", g("Softplus", g("Add", cast(g, a, "f"), bias)), scale), a.dtype)
    return [decay, g("Sigmoid", b)] if b else [decay]


@definition("com.microsoft.GatedRMSNorm")
def gated_rms_norm(
    g: Builder, x: str, scale: str, gate: str, *, activation: str = "silu", epsilon: float = 1e-5
) -> str:
    if activation not in ("sigmoid", "silu", "swish"):
        raise NotImplementedError(f"the activation {activation!r}")
    rows = g("Reshape", x, g("Concat", np.array([-1]), g("Shape", scale), axis=0))
    y = g("Reshape", g("RMSNormalization", rows, scale, epsilon=epsilon), g("Shape", x))
    return g("Mul", y, g("Sigmoid" if activation == "sigmoid" else "Swish", gate))


@definition("com.microsoft.MRotaryEmbedding")
def multimodal_rotary_embedding(
    g: Builder,
    x: str,
    position_ids: str,
    cosines: str,
    sines: str,
    *,
    num_heads: int = 0,
    mrope_section: tuple[int, ...],
    mrope_layout: int = 0,
    **attributes: Any,
) -> str:
    """A token has three positions, and each pair of channels turns by one of them."""
    _drop_defaults(attributes, scale=1, is_packed_batching=0)
    if not num_heads or mrope_layout not in (0, 1):
        raise NotImplementedError(f"mrope_layout={mrope_layout}" if num_heads else "num_heads=0")
    if not all(0 <= count <= _MOST_PAIRS for count in mrope_section):
        raise ValueError(f"its mrope_section is {mrope_section}")
    times, rows, columns = mrope_section
    pairs = np.arange(times + rows + columns)
    if mrope_layout:
        by_row = (pairs % 3 == 1) & (pairs < 3 * rows)
        by_column = (pairs % 3 == 2) & (pairs < 3 * columns)
    else:
        by_row, by_column = pairs >= times, pairs >= times + rows
    ids = [g("Gather", position_ids, np.array(index)) for index in range(3)]

    def chosen(table: str) -> str:
        time, row, column = (g("Gather", table, each) for each in ids)
        return g("Where", by_column, column, g("Where", by_row, row, time))

    angles = chosen(cosines), chosen(sines)
    return g("RotaryEmbedding", x, *angles, num_heads=num_heads, **attributes)


def _drop_defaults(attributes: dict[str, Any], **defaults: int) -> None:
    """Remove the attributes that ONNX's operator lacks, which must have these values."""
    for name, default in defaults.items():
        if (value := attributes.pop(name, default)) != default:
            raise NotImplementedError(f"{name}={value}")
