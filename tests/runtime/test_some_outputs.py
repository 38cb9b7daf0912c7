"""Asking a model for only some of its outputs."""

from itertools import combinations
from unittest import mock

import numpy as np
import pytest

import shadercache as sc
import shadercache.onnxruntime as ort
from shadercache.backends import Backend
from tests.operators.building import Input, op, typed_model
from tests.operators.written import written

X = np.float32([[1, 0, 3], [-4, 5, 0]])


def several_heads():
    """One output feeds others, one is only a shape, and one needs a read-back."""
    x = Input(X, "x", ("rows", 3))
    trunk = op.Relu(op.MatMul(x, np.float32(np.eye(3) + 1)))
    found = op.Cast(op.NonZero(x), to=1)
    size = op.Cast(op.Shape(trunk), to=1)
    return typed_model(trunk, op.Softmax(trunk), op.Add(found, op.ReduceSum(trunk)), size)


def control_flow():
    """A loop whose length depends on the data, a branch, and an output that needs neither."""
    return written("""(float[n, 3] x) => (float[n, 3] last, float[t] sums, float[n, 3] picked,
        float[n, 3] plain) {
        most = Constant<value_int = 5>()
        go = Constant<value = bool {1}>()
        bound = Constant<value_float = 9.0>()
        last, sums = Loop(most, go, x) <body = turn(int64 i, bool on, float[n, 3] v)
            => (bool again, float[n, 3] twice, float sum) {
            twice = Add(v, v)
            sum = ReduceSum<keepdims = 0>(twice)
            again = Less(sum, bound)
        }>
        total = ReduceSum<keepdims = 0>(x)
        is_large = Greater(total, bound)
        picked = If(is_large) <then_branch = a() => (float[n, 3] p) { p = Relu(x) },
            else_branch = b() => (float[n, 3] q) { q = Abs(x) }>
        plain = Neg(x)
    }""")


@pytest.mark.parametrize("source", [several_heads, control_flow])
def test_every_choice_of_outputs_matches_the_cpu_and_builds_nothing(backend, source):
    model, cpu = (sc.load(source(), backend=each) for each in (backend, "cpu"))
    names = [y.name for y in model.outputs]
    choices = [c[::-1] for count in (1, 2, 3, 4) for c in combinations(names, count)]
    with mock.patch.object(Backend, "build", side_effect=AssertionError):
        for x in (X, 3 * X[:1], -X):
            expected = cpu.run(x)
            for choice in choices:
                outputs = model.run(x, outputs=choice)
                assert (*outputs,) == (*cpu.run(x, outputs=choice),) == choice
                for name, y in outputs.items():
                    np.testing.assert_allclose(y, expected[name], rtol=1e-5, strict=True)


def _work(run):
    """Return the launches and the bytes read back, for all the device's runs in `run()`."""
    with mock.patch.object(Backend, "run", autospec=True, side_effect=Backend.run) as spy:
        run()
    calls = [call.args for call in spy.call_args_list]
    return sum(len(args[1].steps) for args in calls), sum(n for args in calls for _, n in args[3])


def test_the_others_work_and_download_are_skipped(backend):
    x = Input(X, "x", ("rows", 3))
    alone = sc.load(typed_model(op.Neg(x)), backend=backend)
    source = typed_model(op.Neg(x), op.Softmax(op.Cast(op.NonZero(x), to=1)))
    session = ort.InferenceSession(source, backend=backend)
    some, every = (_work(lambda y=y: session.run(y, {"x": X})) for y in (["y0"], None))
    assert some == _work(lambda: alone.run(X)) == (1, X.nbytes)
    assert every[0] > 1
    assert every[1] > X.nbytes


def test_chosen_outputs_may_stay_on_the_device(backend):
    model = sc.load(several_heads(), backend=backend)
    (y,) = model.run(X, outputs="y1", on_device=True).values()
    np.testing.assert_allclose(y.numpy(), model.run(X)["y1"], rtol=1e-6)
    with pytest.raises(sc.InputError, match=r"on_device names \['y0'\]"):
        model.run(X, outputs=["y1"], on_device=["y0"])


@pytest.mark.parametrize(("names", "cause"), [(["y0", "z"], r"\['z'\]"), ([], "none")])
def test_a_wrong_choice_is_refused(names, cause):
    with pytest.raises(sc.InputError, match=f"has the outputs .* asked for {cause}"):
        sc.load(several_heads()).run(X, outputs=names)
