"""Loop and Scan, against ONNX Runtime. Short loops are unrolled, and long ones replayed."""

import numpy as np
import pytest

import shadercache as sc
from shadercache.backends.interface import Backend
from shadercache.planner.values import Values
from tests.operators.comparing import assert_close, onnx_runtime
from tests.operators.drawing import drawn
from tests.operators.written import assert_agrees, floats, written

RECURRENT = written("""
(int64 n, float[?,?] h0, float[?,?,?] x, float[?,?] w) => (float[?,?] h, float[?,?,?] all) {
  h, all = Loop(n, "", h0) <body = turn (int64 i, bool go, float[?,?] old)
      => (bool again, float[?,?] new, float[?,?] kept) {
    again = Identity(go)
    mixed = MatMul(old, w)
    row = Gather(x, i)
    sum = Add(mixed, row)
    new = Tanh(sum)
    kept = Identity(new)
  }>
}""")

HALVING = written("""
(float[?] x, float least) => (float[?] y, int64[?] turns) {
  top = ReduceMax<keepdims = 0>(x)
  begin = Greater(top, least)
  y, turns = Loop("", begin, x) <body = turn (int64 i, bool go, float[?] old)
      => (bool again, float[?] new, int64 number) {
    factor = Constant<value = float {0.5}>()
    new = Mul(old, factor)
    largest = ReduceMax<keepdims = 0>(new)
    again = Greater(largest, least)
    number = Identity(i)
  }>
}""")

GROWING = written("""
(int64 n, float[?] x) => (float[?] y, float[?] sums) <int64[1] zero = {0}, int64[1] one = {1}> {
  empty = Slice(x, zero, zero)
  y, sums = Loop(n, "", empty) <body = turn (int64 i, bool go, float[?] old)
      => (bool again, float[?] new, float sum) {
    again = Identity(go)
    start = Unsqueeze(i, zero)
    stop = Add(start, one)
    next = Slice(x, start, stop)
    number = Cast<to = 1>(i)
    scaled = Mul(next, number)
    new = Concat<axis = 0>(scaled, old)
    sum = ReduceMax<keepdims = 0>(new)
  }>
}""")


def recurrent_feed(turns, batch=2):
    x = floats(max(turns, 1), batch, 5)
    return {"n": np.array(turns), "h0": floats(batch, 5), "x": x, "w": floats(5, 5) / 4}


def test_a_counted_loop_reads_outer_values_and_stacks_its_results(backend):
    feeds = [recurrent_feed(turns, batch) for turns, batch in [(1, 2), (5, 3), (0, 2), (333, 1)]]
    assert_agrees(backend, RECURRENT, *feeds, recurrent_feed(-3))


def test_a_condition_on_data_ends_the_loop(backend):
    x = np.float32([3, 1, -2])
    ends = (5, 2, 1, 1e-3, 3 * 2.0**-17, 3 * 2.0**-18, 1e-30)
    assert_agrees(backend, HALVING, *({"x": x, "least": np.float32(least)} for least in ends))


def test_a_carried_value_may_grow_and_the_turn_may_be_a_shape_operand(backend):
    assert_agrees(backend, GROWING, *({"n": n, "x": floats(n + 1)} for n in (0, 1, 20, 600)))


@drawn
def test_carried_values_are_replaced_all_at_once(backend, draw):
    """Each next value is drawn from views and sums of the old ones, as is the stacked one."""
    forms = ("Identity({})", "Transpose({})", "Slice({}, last, before, zero, last)", "Max({}, x)")
    forms += ("Neg({})", "Sub({}, turn)", "Identity(x)")
    lines = [f"{y} = {draw.choice(*forms).format(draw.choice(*'abc'))}" for y in "pqrs"]
    condition = draw.choice("Identity(go)", "Less(i, stop)", "Identity(flag)")
    model = written(f"""
    (int64 n, int64 stop, float[3,3] x, float[3,3] y) => (float[3,3] d, float[3,3] e, float[3,3] f,
        bool g, float[?,3,3] all)
        <int64[1] zero = {{0}}, int64[1] last = {{-1}}, int64[1] before = {{-9}},
        bool yes = {{1}}> {{
      z = Abs(y)
      d, e, f, g, all = Loop(n, yes, x, y, z, yes) <body = turn
          (int64 i, bool go, float[3,3] a, float[3,3] b, float[3,3] c, bool flag)
          => (bool again, float[3,3] p, float[3,3] q, float[3,3] r, bool early, float[3,3] s) {{
        turn = Cast<to = 1>(i)
        early = Less(i, stop)
        again = {condition}
        {" ".join(lines)}
      }}>
    }}""")
    counts = {"n": draw.choice(0, 1, 2, 7, 150), "stop": draw.choice(0, 1, 2, 3, 17, 18, 40)}
    assert_agrees(backend, model, {**counts, "x": floats(3, 3), "y": floats(3, 3)})


@drawn
def test_scan_follows_its_axes_and_directions(backend, draw):
    length, shape = draw.choice(1, 2, 5, 120), draw.integers(2, 1, 5)
    in_axes, out_axes = draw.integers(2, -3, 2), draw.integers(2, -3, 2)
    model = written(f"""
    (float[?,?] first, float[?,?,?] x, float[?,?,?] y)
        => (float[?,?] last, float[?,?,?] u, float[?,?,?] v) {{
      last, u, v = Scan(first, x, y) <num_scan_inputs = 2,
          scan_input_axes = {in_axes}, scan_input_directions = {draw.integers(2, 0, 1)},
          scan_output_axes = {out_axes}, scan_output_directions = {draw.integers(2, 0, 1)},
          body = turn (float[?,?] old, float[?,?] a, float[?,?] b)
              => (float[?,?] new, float[?,?] p, float[?,?] q) {{
        new = Add(old, a)
        p = Mul(new, b)
        q = Transpose(old)
      }}>
    }}""")
    x, y = (np.moveaxis(floats(length, *shape), 0, axis).copy() for axis in in_axes)
    assert_agrees(backend, model, {"first": floats(*shape), "x": x, "y": y})


SUMS = written("""
(float[?] first, float[?,?] x, float[?,?] y) => (float[?] last, float[?,?] all) {
  last, all = Scan(first, x, y) <num_scan_inputs = 2, scan_output_axes = [1],
      body = turn (old, a, b) => (new, kept) { new = Sum(old, a, b)  kept = Neg(new) }>
}""")


def test_a_scan_of_nothing_has_results_of_the_right_shape(backend):
    feed = {"first": floats(3), "x": floats(0, 3), "y": floats(0, 3)}
    assert_agrees(backend, SUMS, feed, reference=lambda *_: [feed["first"], floats(3, 0)])


def test_a_scan_of_unequal_lengths_is_refused():
    with sc.load(SUMS, workers=0) as model, pytest.raises(sc.InputError, match=r"Scan.*\[4, 5\]"):
        model.run({"first": floats(3), "x": floats(4, 3), "y": floats(5, 3)})


@pytest.mark.parametrize("direction", [0, 1])
def test_opset_8_scans_each_item_of_a_batch_for_its_own_length(backend, direction):
    text = f"""
    (int64[?] lengths, float[?,2] first, float[?,?,2] x) => (float[?,2] last, float[?,?,2] all) {{
      last, all = Scan(lengths, first, x) <num_scan_inputs = 1, directions = [{direction}],
          body = turn (float[2] old, float[2] a) => (float[2] new, float[2] kept) {{
        new = Add(old, a)
        kept = Identity(new)
      }}>
    }}"""
    feed = {"lengths": [4, 1, 3], "first": floats(3, 2), "x": floats(3, 4, 2)}
    assert_agrees(backend, written(text, opset=8), feed)


def test_loops_and_branches_nest(backend):
    model = written("""
    (bool wanted, int64 n, int64 m, float[3] x) => (float[3] y, float[3] twice) {
      y, twice = If(wanted) <else_branch = no () => (float[3] a, float[3] b) {
        a = Neg(x)
        b = Abs(x)
      }, then_branch = yes () => (float[3] outer, float[3] after) {
        zeros = Constant<value = float[3] {0, 0, 0}>()
        outer = Loop(n, "", zeros) <body = rows (int64 i, bool go, float[3] row)
            => (bool more, float[3] next) {
          more = Identity(go)
          count = Add(i, m)
          inner = Loop(count, "", row) <body = columns (int64 j, bool on, float[3] old)
              => (bool again, float[3] new) {
            again = Identity(on)
            new = Add(old, x)
          }>
          top = ReduceMax<keepdims = 0>(inner)
          limit = Constant<value = float {9}>()
          large = Greater(top, limit)
          next = If(large) <then_branch = shrink () => (float[3] small) { small = Div(inner, top) },
              else_branch = keep () => (float[3] same) { same = Identity(inner) }>
        }>
        after = Add(x, x)
      }>
    }""")
    x = np.float32([1, 0.25, -2])
    counts = [(True, 6, 0), (False, 6, 0), (True, 0, 3), (True, 3, 300)]
    assert_agrees(backend, model, *({"wanted": w, "n": n, "m": m, "x": x} for w, n, m in counts))


def test_a_short_loop_is_unrolled_within_one_that_is_replayed(backend):
    model = written("""
    (int64 n, int64 m, float[3] x) => (float[3] y, float[?,?,3] all) {
      y, all = Loop(n, "", x) <body = rows (int64 i, bool go, float[3] row)
          => (bool more, float[3] next, float[?,3] some) {
        more = Identity(go)
        next, some = Loop(m, "", row) <body = columns (int64 j, bool on, float[3] old)
            => (bool again, float[3] new, float[3] kept) {
          again = Identity(on)
          new = Add(old, x)
          kept = Neg(old)
        }>
      }>
    }""")
    x = np.float32([1, 0.25, -2])
    assert_agrees(backend, model, *({"n": n, "m": m, "x": x} for n, m in [(90, 3), (3, 200)]))


def test_a_body_that_takes_no_turn_does_not_fail(backend):
    model = written("""
    (int64 n, float[?] x, float[2] first) => (float[2] y) <int64[1] shape = {2}> {
      y = Loop(n, "", first) <body = turn (int64 i, bool go, float[2] old)
          => (bool again, float[2] new) {
        again = Identity(go)
        pair = Reshape(x, shape)
        new = Add(old, pair)
      }>
    }""")
    feeds = [{"n": n, "x": floats(size), "first": floats(2)} for n, size in [(0, 5), (3, 2)]]
    assert_agrees(backend, model, *feeds)


def test_a_file_may_list_a_loop_before_what_it_reads(backend):
    model = written("""
    (int64 n, float[2] x) => (float[2] y, float[2] other) {
      y = Loop(n, "", x) <body = turn (int64 i, bool go, float[2] old)
          => (bool again, float[2] new) {
        again = Identity(go)
        new = Add(old, late)
      }>
      other = Abs(x)
      late = Neg(other)
    }""")
    x = floats(2)
    for n in (0, 3):
        assert_agrees(
            backend, model, {"n": n, "x": x}, reference=lambda *_, n=n: [x - n * abs(x), abs(x)]
        )


NOISY = """
(int64 n, float[4] x) => (float[?,4] all) {
  all = Loop(n, "") <body = turn (int64 i, bool go) => (bool again, float[4] noise) {
    again = Identity(go)
    noise = RandomNormalLike(x)
  }>
}"""


def test_a_seed_that_would_repeat_its_noise_at_each_turn_is_refused():
    with pytest.raises(sc.UnsupportedModelError, match="RandomNormalLike with a seed inside a"):
        sc.load(written(NOISY.replace("Like", "Like<seed = 1.0>")), workers=0)


def test_each_turn_draws_new_noise(backend):
    with sc.load(written(NOISY), backend=backend, workers=0) as loaded:
        for n in (5, 300):
            noise = loaded.run({"n": np.array(n), "x": floats(4)})["all"]
            assert len(np.unique(noise, axis=0)) == n


def test_an_index_that_goes_out_of_range_in_a_late_turn_is_reported(backend):
    with sc.load(RECURRENT, backend=backend, workers=0) as model:
        feed = recurrent_feed(200)
        with pytest.raises(sc.InputError, match="Gather node 'row' met an index outside"):
            model.run(feed | {"n": np.array(201)})
        assert_close(model.run(feed)["h"], onnx_runtime(RECURRENT, feed)[0])


def counted(monkeypatch, owner, method):
    calls, original = [], getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *x: calls.append(None) or original(*x))
    return calls


def test_thousands_of_turns_take_no_more_planning_or_buffers_than_hundreds(monkeypatch):
    steps, buffers = (
        counted(monkeypatch, Values, "compute"),
        counted(monkeypatch, Backend, "allocate"),
    )
    costs = []
    for turns in (200, 3000):
        with sc.load(RECURRENT, workers=0) as model:
            steps.clear(), buffers.clear()
            model.run(recurrent_feed(turns))
            costs.append((len(steps), len(buffers)))
    assert costs[0] == costs[1] > (0, 0)


def test_the_work_budget_grows_with_the_turns_of_a_long_body():
    layers = " ".join(f"h{n + 1} = Neg(h{n})" for n in range(200))
    model = written(f"""
    (int64 n, float[1] x) => (float[?] y) {{
      y = Loop(n, "", x) <body = turn (int64 i, bool go, float[?] h0)
          => (bool again, float[?] new) {{
        again = Identity(go)
        {layers}
        new = Concat<axis = 0>(h200, x)
      }}>
    }}""")
    with sc.load(model, workers=0) as loaded:
        y = loaded.run({"n": np.array(200), "x": np.float32([3])})["y"]
    assert y.tolist() == [3] * 201


def endless(condition):
    return written(f"""
    (float x) => (float y) {{
      y = Loop("", "", x) <body = turn (int64 i, bool go, float old) => (bool again, float new) {{
        new = Neg(old)
        again = {condition}
      }}>
    }}""")


def test_a_loop_that_nothing_could_end_is_refused_at_once():
    with (
        sc.load(endless("Identity(go)"), workers=0) as model,
        pytest.raises(
            sc.InputError, match=r"Loop node 'y'.* within 100,000 turns, which is the limit"
        ),
    ):
        model.run({"x": floats()})


def test_a_condition_that_never_fails_meets_the_limit(monkeypatch):
    monkeypatch.setattr("shadercache.planner.loops.MOST_TURNS", 500)
    with (
        sc.load(endless("Equal(new, new)"), workers=0) as model,
        pytest.raises(sc.InputError, match=r"Loop node 'y'.* within 500 turns"),
    ):
        model.run({"x": floats()})


def test_a_stacked_result_may_not_change_its_shape():
    model = written("""
    (int64 n, float[?] x) => (float[?] y, float[?,?] all) {
      y, all = Loop(n, "", x) <body = turn (int64 i, bool go, float[?] old)
          => (bool again, float[?] new, float[?] kept) {
        again = Identity(go)
        new = Concat<axis = 0>(old, x)
        kept = Identity(old)
      }>
    }""")
    with (
        sc.load(model, workers=0) as loaded,
        pytest.raises(sc.InputError, match="changes its shape"),
    ):
        loaded.run({"n": np.array(2), "x": floats(1)})


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ('Loop(n, "", x)', "lacks a body"),
        ('Loop(n, "", x) <body = b (i, go) => (go, x) {}>', "takes 2 inputs, and is given 3"),
        ('Loop(n, "", x) <body = b (i, go, a) => (go) {}>', "lacks a carried value"),
        ('Loop(n, "", x) <body = b (i, go, a) => (go, i) {}>', "carries float32 in and int64 out"),
        ('Loop(n, "", x) <body = b (i, go, a) => (a, a) {}>', "its condition is float32"),
        ('Loop(x, "", x) <body = b (i, go, a) => (go, a) {}>', "counts its turns in float32"),
        ('Loop(n, "", x) <body = b (i, go, a) => (go, lost) {}>', "'lost', which nothing defines"),
        ('Loop(n, "", x) <body = b (i, go, a) => (go, y) {}>', "cycle"),
        ("Scan(x) <num_scan_inputs = 2, body = b (a) => (a) {}>", "scans 2 of 1 inputs"),
        ("Scan(x) <body = b (a) => (a) {}>", "num_scan_inputs"),
    ],
)
def test_a_malformed_loop_is_refused_on_loading(node, cause):
    with pytest.raises(sc.ModelError, match=cause):
        sc.load(written(f"(int64 n, float[1] x) => (float[1] y) {{ y = {node} }}"), workers=0)


def test_explain_profile_and_verify_see_into_a_body():
    feed = recurrent_feed(100)
    with sc.load(RECURRENT, workers=0) as model:
        roles = {node.op: node.role for node in model.explain().nodes}
        profile = model.profile(feed)
    assert [roles[op] for op in ("Loop", "MatMul", "Gather", "Tanh")] == ["device"] * 4
    assert sum("Gather" in kernel.ops for kernel in profile.kernels) == 100
    assert_close(profile.outputs["all"], onnx_runtime(RECURRENT, feed)[1])
    assert all(output.matches for output in sc.verify(RECURRENT, feed, workers=0).outputs)
    assert "Loop" in sc.verify(RECURRENT, feed, workers=0, tolerance=0).divergence.ops
