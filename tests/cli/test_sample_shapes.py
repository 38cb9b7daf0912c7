"""The shapes that `run` suggests and `verify` picks suit a decoder, by any names of axes."""

import shlex

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadercache.graph import TensorInfo
from shadercache.tools.sample_shapes import example_shapes, size_of

# The axes of the tokens, the mask, and the cached keys and values, as exporters name them.
NAMINGS = {
    "PyTorch": (("s54", "s70"), ("s43", "s53"), ("s54", "s64"), ("s54", "s81")),
    "PyTorch, with a sum": (("s1", "s51"), ("s1", "s51 + s27"), ("s1", "s27"), ("s1", "s27")),
    "PyTorch, one token": ((1, 1), (1, "s27 + 1"), (1, "s27"), (1, "s27")),
    "Optimum": (("batch", "length"), ("batch", "past + 1"), ("batch", "past"), ("batch", "past")),
    "no names": ((None, None),) * 4,
}


def decoder_inputs(naming):
    tokens, mask, *caches = NAMINGS[naming]
    return [
        TensorInfo("input_ids", np.dtype("int64"), tokens),
        TensorInfo("attention_mask", np.dtype("int64"), mask),
        *(
            TensorInfo(name, np.dtype("float32"), (batch, 1, past, 1))
            for name, (batch, past) in zip("kv", caches, strict=True)
        ),
    ]


def save_decoder(naming):
    """It fails unless the mask is as long as the past and the tokens together."""
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 18]>
        decoder () => (float[?, ?, ?, ?] y) <int64[2] axes = {1, 3}> {
            ids = Cast <to = 1> (input_ids)
            new = Unsqueeze(ids, axes)
            past = Concat <axis = 3> (k, v)
            pair = Concat <axis = 3> (new, new)
            all = Concat <axis = 2> (past, pair)
            mask = Cast <to = 1> (attention_mask)
            column = Unsqueeze(mask, axes)
            y = Concat <axis = 3> (all, column)
        }""")
    for x in decoder_inputs(naming):
        kind = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(x.name, kind, x.shape))
    onnx.save(model, "decoder.onnx")
    return "decoder.onnx"


@pytest.mark.parametrize("naming", NAMINGS)
def test_the_suggested_and_the_picked_shapes_run(cli, naming):
    model = save_decoder(naming)
    options = shlex.split(cli("run", model).stderr.splitlines()[-1])
    assert cli("run", model, "--backend=cpu", *options).status == 0
    assert cli("verify", model, "--workers=0").status == 0


def test_a_sum_follows_from_its_parts(cli):
    options = ["--shape=s1=2", "--shape=s51=3", "--shape=s27=5", "--backend=cpu", "--json"]
    report = cli("run", save_decoder("PyTorch, with a sum"), *options).json
    assert report["inputs"][1]["shape"] == [2, 8]


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.sampled_from([naming for naming in NAMINGS if "one token" not in naming]),
    st.tuples(st.integers(1, 4), st.integers(1, 99), st.integers(0, 99)),
    st.sets(st.sampled_from(["input_ids", "attention_mask", "k"])),
)
def test_the_other_inputs_follow_those_that_are_given(naming, sizes, names):
    batch, tokens, past = sizes
    real = {"input_ids": (batch, tokens), "attention_mask": (batch, past + tokens)}
    real["k"] = (batch, 1, past, 1)
    known = {name: real[name] for name in names}
    shapes = example_shapes(decoder_inputs(naming), known, {})
    ids, mask, keys, values = shapes.values()
    assert shapes.items() >= known.items()
    assert (mask, values) == ((ids[0], keys[2] + ids[1]), keys)


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ([("s0", 3, "3*s1")], [(1, 3, 66)]),
        ([(1, "2*s1 + 1"), (1, "s1")], [(1, 129), (1, 64)]),
        ([(1, "s1"), (1, "(s1//2)"), (1, "Max(1, s1 - 99)")], [(1, 64), (1, 32), (1, 1)]),
        ([("s1",), ("s0", "s1")], [(64,), (1, 64)]),
        ([("dynamic", 3, "dynamic", "dynamic")], [(1, 3, 64, 64)]),
        ([("batch-size", "num-frames")], [(1, 64)]),
    ],
)
def test_names_and_formulas_get_consistent_sizes(declared, expected):
    inputs = [TensorInfo(f"x{i}", np.dtype("float32"), axes) for i, axes in enumerate(declared)]
    assert list(example_shapes(inputs, {}, {}).values()) == expected


@pytest.mark.parametrize("name", ["exit()", "9**9**9", "1/0", "(" * 999, "\0", "a.b", "max()"])
def test_a_name_that_is_no_formula_is_only_a_name(name):
    assert size_of(name, {"a": 1}) is None
