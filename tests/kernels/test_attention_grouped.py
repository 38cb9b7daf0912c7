"""ONNX Runtime's GroupQueryAttention, against its CPU provider."""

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
from tests.operators.building import Input, build


def grouped(draw, batch, tokens, held, lengths, depth=16, packed=False, bias=False, **attributes):
    """`held` is the size of the past's buffer, and `lengths` count the new tokens too."""
    heads, key_heads = attributes["num_heads"], attributes["kv_num_heads"]
    counts = [heads + 2 * key_heads] if packed else [heads, key_heads, key_heads]
    new = [draw.tensor((batch, tokens, count * depth)) for count in counts]
    past = [None if held is None else draw.tensor((batch, key_heads, held, depth)) for _ in "kv"]
    total = attributes.pop("total", max(lengths))
    angles = draw.array((total + 2, attributes.pop("pairs", depth // 2)), high=6)
    return contrib.GroupQueryAttention(
        *[*new, None, None][:3],
        *past,
        Input(np.array(lengths, np.int32) - 1, "seqlens_k"),
        Input(np.array(total, np.int32)),
        *([np.cos(angles), np.sin(angles)] if attributes.get("do_rotary") else [None, None]),
        *([None, draw.tensor((batch, draw.choice(1, heads), tokens, total))] if bias else []),
        outputs=3,
        **attributes,
    )


@drawn_briefly
def test_a_prompt_or_a_step_matches(backend, draw):
    key_heads, spare = draw.integer(1, 2), draw.choice(0, 5)
    window = draw.choice(-1, 1, 3, 20)
    match draw.choice("step", "prompt", "padded prompt", "later prompt"):
        case "step":
            batch, tokens = draw.integer(1, 2), 1
            lengths = [draw.choice(2, 17, 70, 330) for _ in range(batch)]
        case "prompt":
            batch, tokens = draw.integer(1, 2), draw.size()
            lengths = [tokens] * batch
        case "padded prompt":
            # With a window, ONNX Runtime's own code paths disagree about the rows of padding.
            batch, tokens, window = 2, draw.size(), -1
            lengths = [tokens, draw.integer(1, tokens)]
        case _:
            batch, tokens = 1, draw.size()
            lengths = [tokens + draw.size()]
    held = max(lengths) - tokens + (tokens + spare if spare else 0)
    results = grouped(
        draw,
        batch,
        tokens,
        held or draw.choice(0, None),
        lengths,
        depth=draw.choice(16, 32, 80),
        packed=draw.flag(),
        bias=draw.flag(),
        pairs=8,
        num_heads=key_heads * draw.integer(1, 3),
        kv_num_heads=key_heads,
        do_rotary=draw.flag(),
        rotary_interleaved=draw.flag(),
        local_window_size=window,
        softcap=draw.choice(0.0, 1.5),
        scale=draw.choice(0.0, 0.3),
    )
    assert_contrib_matches(backend, *results)


def test_a_past_that_one_thread_may_not_loop_over_is_cut(backend):
    results = grouped(Plain(), 1, 1, 24_000, [24_001], num_heads=2, kv_num_heads=1)
    assert_contrib_matches(backend, results[0])


def test_a_step_takes_four_launches_and_checks_its_lengths_on_the_device(backend):
    results = grouped(Plain(), 1, 1, 9, [10], packed=True, num_heads=6, kv_num_heads=2, do_rotary=1)
    feeds = build(*results)[1]
    with sc.load(contrib_model(*results), backend=backend, workers=0) as model:
        assert len(model.profile(feeds).kernels) == 4
        for last in (-1, 10, 2**31 - 1):
            with pytest.raises(sc.InputError, match=r"GroupQueryAttention node .* a seqlens_k"):
                model.run(feeds | {"seqlens_k": np.array([last], np.int32)})


@pytest.mark.parametrize(
    ("more", "attributes", "cause"),
    [
        ([None, None, np.ones(2, np.float32)], {}, "the input 'head_sink'"),
        ([np.zeros((1, 1), np.int64)], {}, "the input 'position_ids'"),
        ([], {"local_window_size": 0}, "local_window_size=0"),
        ([], {"smooth_softmax": 1}, "smooth_softmax=1"),
        ([], {"k_quant_type": "PER_TENSOR"}, "k_quant_type='PER_TENSOR'"),
    ],
)
def test_what_is_not_computed_is_refused_by_name(more, attributes, cause):
    call = grouped(Plain(), 1, 1, 2, [3], num_heads=2, kv_num_heads=1)[0].call
    result = contrib.GroupQueryAttention(*call.operands, *more, **call.attributes, **attributes)
    with pytest.raises(sc.UnsupportedModelError, match=f"GroupQueryAttention with {cause}"):
        sc.load(contrib_model(result))
