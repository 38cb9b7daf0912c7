"""ONNX's Attention against its reference, and ONNX Runtime's transformer layers against its CPU."""

import numpy as np
import pytest

import shadercache as sc
from tests.kernels.attention_models import (
    Plain,
    assert_contrib_matches,
    contrib,
    contrib_model,
    drawn_briefly,
)
from tests.operators.building import Input, build, op
from tests.operators.comparing import assert_matches, onnx_reference


@drawn_briefly
def test_onnx_s_attention_matches(backend, draw):
    batch, key_heads, copies = draw.integers(3, 1, 2)
    queries, keys, depth, columns = (draw.size() for _ in range(4))
    heads, merged = key_heads * copies, draw.flag()
    shapes = [(heads, queries, depth), (key_heads, keys, depth), (key_heads, keys, columns)]
    operands = [
        draw.tensor((batch, t, h * c) if merged else (batch, h, t, c)) for h, t, c in shapes
    ]
    past, lengths = [None, None], None
    match draw.choice("neither", "past", "lengths"):
        case "past":
            held = draw.choice(1, 20, 300)
            past = [draw.tensor((batch, key_heads, held, c)) for c in (depth, columns)]
            keys += held
        case "lengths":
            lengths = Input(draw.array((batch,), "int64", 0, keys))
    shape = (*draw.broadcastable((batch, heads)), queries, draw.choice(keys, max(keys - 2, 1)))
    mask = draw.choice(None, draw.array(shape, bool), draw.among([0, 1, -np.inf], shape))
    results = op.Attention(
        *operands,
        None if mask is None else draw.computed(mask),
        *past,
        lengths,
        is_causal=draw.flag(),
        softcap=draw.choice(None, 2.0),
        scale=draw.choice(None, 0.2),
        left_window_size=draw.choice(None, 0, 5),
        **({"q_num_heads": heads, "kv_num_heads": key_heads} if merged else {}),
        outputs=3 if past[0] else 1,
    )
    assert_matches(backend, *results, opset=25, reference=onnx_reference)


def padding_mask(draw, batch, queries, keys, *more):
    """Every sequence keeps its first key, or rounding at -10,000 would swamp the comparison."""
    match draw.choice("none", "ends", "flags", "flags for each query", *more):
        case "none":
            return None
        case "ends":
            return Input(draw.array((batch,), "int32", 1, keys))
        case "ends and starts":
            ends = draw.array((batch,), "int32", 1, keys)
            return Input(np.concatenate([ends, ends // 2]))
        case kind:
            shape = (batch, keys) if kind == "flags" else (batch, queries, keys)
            return Input(draw.array(shape, "int32", 0, 1) | (np.arange(keys) == 0))


@drawn_briefly
def test_multi_head_attention_matches(backend, draw):
    batch, heads, queries, depth = draw.integer(1, 2), draw.integer(1, 3), draw.size(), draw.size()
    causal, held = draw.flag(), draw.choice(0, 7)
    keys = queries if causal or held else draw.size()
    columns, by_heads = (depth, False) if held else draw.choice((draw.size(), False), (depth, True))
    k, v = (
        draw.tensor((batch, heads, keys, c) if by_heads else (batch, keys, heads * c))
        for c in (depth, columns)
    )
    results = contrib.MultiHeadAttention(
        draw.tensor((batch, queries, heads * depth)),
        k,
        v,
        draw.choice(None, draw.array((heads * (2 * depth + columns),))),
        padding_mask(draw, batch, queries, keys + held),
        draw.choice(None, draw.tensor((1, heads, queries, keys + held))),
        *[draw.tensor((batch, heads, held, depth)) for _ in "kv" if held],
        num_heads=heads,
        unidirectional=causal,
        scale=draw.choice(None, 0.2),
        mask_filter_value=draw.choice(None, -2.0),
        outputs=3 if held else 1,
    )
    assert_contrib_matches(backend, *results)


@drawn_briefly
def test_attention_with_its_own_weights_matches(backend, draw):
    batch, heads, tokens, depth = draw.integer(1, 2), draw.integer(1, 3), draw.size(), draw.size()
    held, causal, quantised = draw.choice(0, 7), draw.flag(), draw.flag()
    sizes = [heads * depth] * 2 + [heads * (depth if held or quantised else draw.size())]
    mask = padding_mask(draw, batch, tokens, tokens + held, *["ends and starts"] * (not causal))
    past = draw.tensor((2, batch, heads, held, depth)) if held else None
    attributes = {"num_heads": heads, "unidirectional": causal, "outputs": 2 if held else 1}
    x, weights, bias = (batch, tokens, 12), (12, sum(sizes)), draw.array((sum(sizes),))
    if quantised:
        # Without VNNI, ONNX Runtime's product of unsigned and signed bytes may saturate.
        levels = draw.tensor(x, "uint8", 0, 255), draw.array(weights, "int8", -63, 63)
        scales = np.float32(0.01), draw.array(draw.choice((), bias.shape), low=0.004, high=0.008)
        zeros = np.uint8(120), np.zeros(scales[1].shape, np.int8)
        results = contrib.QAttention(*levels, bias, *scales, mask, *zeros, past, **attributes)
    else:
        operands = draw.tensor(x), draw.array(weights, low=-0.3, high=0.3), bias, mask, past
        results = contrib.Attention(*operands, qkv_hidden_sizes=sizes, **attributes)
    assert_contrib_matches(backend, *results)


@pytest.mark.parametrize("shape", [(2, 5, 24), (2, 3, 5, 8)])
def test_rotary_embedding_matches(shape):
    draw = Plain()
    results = [
        contrib.RotaryEmbedding(
            draw.tensor(shape), Input(ids), *draw.array((2, 9, pairs)), **attributes
        )
        for ids in (np.array([3]), draw.array((2, 5), "int64", 0, 8))
        for pairs, attributes in (
            (4, {}),
            (2, {"interleaved": 1, "num_heads": 3, "rotary_embedding_dim": 4}),
        )
    ]
    assert_contrib_matches("wgpu", *results)


@pytest.mark.parametrize("optional", [False, True])
def test_embedding_and_normalisation_match(optional):
    draw = Plain()
    ids, segment_ids, position_ids = (draw.tensor((2, 5), "int32", 0, n) for n in (8, 1, 6))
    words, positions, segments = (draw.array((n, 12)) for n in (9, 7, 2))
    mask = Input(np.array([[1, 1, 1, 0, 0], [1] * 5], np.int32))
    if not optional:
        segment_ids = segments = mask = position_ids = None
    operands = (
        ids,
        segment_ids,
        words,
        positions,
        segments,
        *draw.array((2, 12)),
        mask,
        position_ids,
    )
    assert_contrib_matches("wgpu", *contrib.EmbedLayerNormalization(*operands, outputs=3))


@pytest.mark.parametrize("optional", [False, True])
def test_quantised_embedding_and_normalisation_match(optional):
    draw = Plain()
    ids, segment_ids, mask = (draw.tensor((2, 5), "int32", 0, n) for n in (8, 1, 1))
    weights = [draw.array((*rows, 12), "uint8", 0, 255) for rows in ([9], [7], [2], [], [])]
    scales = [np.float32(0.01 * n) for n in range(1, 6)]
    zeros = [np.uint8(100 + 10 * n) for n in range(5)]
    if not optional:
        segment_ids = mask = weights[2] = scales[2] = zeros[2] = None
    operands = ids, segment_ids, *weights, mask, *scales, *zeros
    assert_contrib_matches("wgpu", *contrib.QEmbedLayerNormalization(*operands, outputs=2))


def test_causal_attention_over_more_new_keys_than_queries_is_refused():
    queries, keys = (Plain().tensor((1, tokens, 8)) for tokens in (2, 5))
    result = contrib.MultiHeadAttention(queries, keys, keys, num_heads=1, unidirectional=1)
    with (
        sc.load(contrib_model(result), workers=0) as model,
        pytest.raises(sc.InputError, match="unidirectional, with 5 keys for 2 queries"),
    ):
        model.run(build(result)[1])


def test_what_is_not_computed_is_refused_by_name():
    x, weights, ids = Plain().tensor((1, 2, 8)), Plain().array((8, 24)), np.zeros(1, np.int32)
    refused = {
        "Attention with do_rotary=1": contrib.Attention(x, weights, num_heads=2, do_rotary=1),
        "MultiHeadAttention with a packed query": contrib.MultiHeadAttention(x, num_heads=2),
        "with the input 'past_sequence_length'": contrib.MultiHeadAttention(
            x, x, x, *[None] * 5, ids, num_heads=2
        ),
        "RotaryEmbedding with scale=2.0": contrib.RotaryEmbedding(x, ids, x, x, scale=2.0),
    }
    for cause, result in refused.items():
        with pytest.raises(sc.UnsupportedModelError, match=cause):
            sc.load(contrib_model(result))
