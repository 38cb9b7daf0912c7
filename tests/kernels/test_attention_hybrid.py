"""ONNX Runtime's layers for hybrid decoders, against its CPU provider."""

import pytest

import shadercache as sc
from tests.kernels.attention_models import Plain, assert_contrib_matches, contrib, contrib_model


@pytest.mark.parametrize(("heads", "key_heads"), [(8, 4), (2, 2), (4, 1)])
def test_linear_attention_matches_with_its_gates(backend, heads, key_heads):
    draw = Plain()
    new = [draw.tensor((2, 5, n), low=-0.5, high=0.5) for n in (4 * heads, 4 * key_heads, 24)]
    rates, a, b = draw.array((4,), low=-2, high=0), draw.tensor((2, 5, 4)), draw.tensor((2, 5, 4))
    gates = contrib.LinearAttentionGate(a, draw.array((4,)), rates, b, outputs=2)
    attributes = {"q_num_heads": heads, "kv_num_heads": 4, "state_window": 0, "outputs": 2}
    state = draw.tensor((2, 4, 4, 6))
    assert_contrib_matches(backend, *contrib.LinearAttention(*new, state, *gates, **attributes))


def test_a_causal_convolution_matches(backend):
    draw = Plain()
    operands = draw.tensor((2, 5, 8)), draw.array((5, 1, 3)), None, draw.tensor((2, 5, 4))
    attributes = {"activation": "silu", "dilation": 2, "ndim": 1, "state_window": 0, "outputs": 2}
    assert_contrib_matches(backend, *contrib.CausalConvWithState(*operands, **attributes))


def test_a_gated_norm_matches(backend):
    draw = Plain()
    # Small values make epsilon count.
    x = draw.tensor((2, 5, 12), low=-0.01, high=0.01)
    operands = x, draw.array((6,)), draw.tensor((2, 5, 12))
    sigmoid = contrib.GatedRMSNorm(*operands, activation="sigmoid", epsilon=1e-3)
    assert_contrib_matches(backend, contrib.GatedRMSNorm(*operands), sigmoid)


def test_a_rotary_embedding_by_three_positions_matches(backend):
    draw = Plain()
    ids, tables = draw.tensor((3, 2, 5), "int64", 0, 8), draw.array((2, 9, 8))
    shared = {"num_heads": 3, "rotary_embedding_dim": 16, "mrope_section": [5, 2, 1]}
    results = [
        contrib.MRotaryEmbedding(
            draw.tensor(shape), ids, *tables, mrope_layout=layout, interleaved=layout, **shared
        )
        for shape in ((2, 5, 72), (2, 3, 5, 16))
        for layout in (0, 1)
    ]
    assert_contrib_matches(backend, *results)


def test_what_is_not_computed_is_refused_by_name():
    x, heads = Plain().tensor((1, 2, 8)), {"q_num_heads": 1, "kv_num_heads": 1}
    refused = {
        "CausalConvWithState with ndim=2": contrib.CausalConvWithState(x, x, ndim=2),
        "with state_window=2": contrib.LinearAttention(x, x, x, state_window=2, **heads),
    }
    for cause, result in refused.items():
        with pytest.raises(sc.UnsupportedModelError, match=cause):
            sc.load(contrib_model(result))
