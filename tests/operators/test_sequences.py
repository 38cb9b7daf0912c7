"""Sequences within a graph, against ONNX Runtime."""

import numpy as np
import pytest

import shadercache as sc
from tests.operators.building import Input, op
from tests.operators.comparing import assert_matches
from tests.operators.drawing import drawn
from tests.operators.written import assert_agrees, floats, written


@drawn
def test_a_sequence_is_edited_and_joined(backend, draw):
    shape, length = draw.integers(2, 1, 4), draw.integer(0, 3)
    tensors = [Input(floats(*shape)) for _ in range(length)]
    sequence = op.SequenceConstruct(*tensors) if tensors else op.SequenceEmpty()
    for _ in range(draw.integer(1, 5)):
        if length > 1 and draw.flag():
            position = draw.choice(None, draw.integer(-length, length - 1))
            sequence, length = op.SequenceErase(sequence, position), length - 1
        else:
            x = draw.choice(Input(floats(*shape)), floats(*shape), *tensors)
            position = draw.choice(None, draw.integer(-length, length))
            sequence, length = op.SequenceInsert(sequence, x, position), length + 1
    new_axis = draw.flag()
    axis = draw.integer(-2 - new_axis, 1 + new_axis)
    assert_matches(
        backend,
        op.ConcatFromSequence(sequence, axis=axis, new_axis=new_axis),
        op.SequenceAt(sequence, Input(np.array(draw.integer(-length, length - 1)))),
        op.SequenceLength(sequence),
    )


@drawn
def test_a_tensor_is_split_and_joined_again(backend, draw):
    sizes, axis = draw.integers(draw.integer(2, 4), 1, 3), draw.integer(-3, 2)
    x = Input(np.moveaxis(floats(sum(sizes), 2, 3), 0, axis).copy())
    split = draw.choice(None, draw.integer(1, sum(sizes) - 1), sizes)
    keepdims = draw.flag() if split in (None, 1) else 1
    parts = op.SplitToSequence(x, split, axis=axis, keepdims=keepdims)
    rest = op.SequenceErase(parts, draw.choice(0, 1, -1))
    joined = op.ConcatFromSequence(rest, axis=axis, new_axis=1 - keepdims)
    assert_matches(backend, joined, op.SequenceAt(parts, -1), op.SequenceLength(parts))


@pytest.mark.parametrize("condition", ["Identity(go)", "Less(i, stop)"])
def test_a_loop_appends_to_a_sequence(backend, condition):
    model = written(f"""
    (int64 n, int64 stop, float[2,3] x) => (float[2,?] y, int64 length) {{
      first = SequenceConstruct(x)
      last, all = Loop(n, "", x, first) <body = turn
          (int64 i, bool go, float[2,3] old, seq(float) before)
          => (bool again, float[2,3] new, seq(float) after) {{
        again = {condition}
        new = Add(old, x)
        some = ReduceMax<axes = [1]>(old)
        between = SequenceInsert(before, new)
        after = SequenceInsert(between, some)
      }}>
      y = ConcatFromSequence<axis = 1>(all)
      length = SequenceLength(all)
    }}""", opset=17)  # fmt: skip
    feeds = [{"n": n, "stop": 70, "x": floats(2, 3)} for n in (0, 3, 150)]
    assert_agrees(backend, model, *feeds)


def test_a_loop_reads_the_sequence_that_it_builds(backend):
    model = written("""
    (int64 n, bool swap, float[2] a, float[2] b) => (float[?,2] y) {
      first = If(swap) <then_branch = yes () => (seq(float) p) { p = SequenceConstruct(b, a) },
          else_branch = no () => (seq(float) q) { q = SequenceConstruct(a, b) }>
      all = Loop(n, "", first) <body = turn (int64 i, bool go, seq(float) before)
          => (bool again, seq(float) after) {
        again = Identity(go)
        end = Constant<value = int64 {-1}>()
        older = SequenceAt(before, i)
        newer = SequenceAt(before, end)
        next = Sub(newer, older)
        after = SequenceInsert(before, next)
      }>
      y = ConcatFromSequence<axis = 0, new_axis = 1>(all)
    }""")
    feeds = [{"n": n, "swap": n > 5, "a": floats(2), "b": floats(2)} for n in (0, 4, 200)]
    assert_agrees(backend, model, *feeds)


def test_a_map_takes_sequences_by_element_and_tensors_whole(backend):
    model = written("""
    (float[?] x, int64[?] sizes, float[1] shift) => (float[?] y, int64[?] lengths) {
      parts = SplitToSequence(x, sizes)
      made, shapes = SequenceMap(parts, shift, parts) <body = each
          (float[?] a, float[1] b, float[?] c) => (float[?] result, int64[1] shape) {
        soft = Softmax(a)
        result = Sum(soft, b, c)
        shape = Shape(a)
      }>
      y = ConcatFromSequence<axis = 0>(made)
      lengths = ConcatFromSequence<axis = 0>(shapes)
    }""")
    feeds = [{"x": floats(9), "sizes": sizes, "shift": floats(1)} for sizes in ([2, 6, 1], [9])]
    assert_agrees(backend, model, *feeds)


@pytest.mark.parametrize(
    "text",
    [
        "(seq(float) s) => (int64 n) { n = SequenceLength(s) }",
        "(float[1] x) => (seq(float) s) { s = SequenceConstruct(x) }",
        "(float[1] x) => (s) { t = SequenceConstruct(x)  s = Identity(t) }",
    ],
)
def test_a_sequence_is_refused_as_an_input_or_output(text):
    with pytest.raises(sc.UnsupportedModelError, match=r"'s' is .* supported only inside a model"):
        sc.load(written(text), workers=0)


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ("SequenceAt(s, n)", "a sequence of 1 has no position 1"),
        ("SequenceAt(x, n)", "a tensor for a sequence"),
        ("Relu(s)", "a sequence for a tensor"),
    ],
)
def test_a_misused_sequence_is_named(node, cause):
    text = f"(float[1] x, int64 n) => (float[1] y) {{ s = SequenceConstruct(x)  y = {node} }}"
    with sc.load(written(text), workers=0) as model, pytest.raises(sc.InputError, match=cause):
        model.run({"x": floats(1), "n": np.array(1)})
