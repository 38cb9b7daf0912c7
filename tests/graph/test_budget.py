"""Work and storage follow the size of the model, whatever its nodes ask for."""

import re
import tracemalloc
from functools import reduce

import numpy as np
import pytest
from onnx import numpy_helper, parser

import shadercache as sc
from shadercache.graph import read_model
from shadercache.planner.preparing import prepare
from tests.graph.test_limits import CALLER, FUNCTION, refusal
from tests.operators.building import Input, build, op
from tests.operators.comparing import assert_matches

f32, i64 = np.float32, np.int64
ONE = Input(f32([[[[1]]]]))


def vast(*shape):
    return op.Expand(op.Reshape(ONE, [1]), list(shape))


def on_host(*shape):
    return op.ConstantOfShape(list(shape), value=numpy_helper.from_array(i64([1])))


def as_shape(numbers):
    return op.Expand(ONE, op.Slice(op.Reshape(numbers, [-1]), [0], [1]))


def repeated(count, step, start):
    return reduce(lambda x, _: step(x), range(count), start)


N = 2**24
GREEDY = {
    "reduction": as_shape(op.ReduceSum(on_host(2**31 - 1, 1), [1])),
    "reduction of nothing": as_shape(op.ReduceSum(on_host(2**30, 0), [1])),
    "product of nothing": as_shape(op.MatMul(on_host(2**15, 0), on_host(0, 2**15))),
    "gather": as_shape(op.Gather(on_host(2**31 - 1), [0])),
    "shape": op.Reshape(ONE, on_host(2**31 - 1)),
    "rank": repeated(40, lambda x: op.Gather(x, x), op.Cast(ONE, to=7)),
    "window": op.MaxPool(ONE, kernel_shape=[1, 2**28], pads=[0, 2**28 - 1, 0, 0]),
    "padded average": op.AveragePool(ONE, kernel_shape=[1, 1], pads=[0, 2**30, 0, 0]),
    "padded norm": op.LpPool(ONE, kernel_shape=[1, 1], pads=[0, 2**30, 0, 0]),
    "long stride": op.Conv(ONE, ONE, strides=[1, 2**31 - 1], pads=[0, 2**31 - 1, 0, 2**31 - 1]),
    "wide pad": op.Conv(ONE, ONE, strides=[1, 2**40], pads=[0, 2**32, 0, 0]),
    "phases": op.ConvTranspose(vast(1, 1, 2, 2), ONE, strides=[400, 400]),
    "neighbours": op.LRN(vast(1, 10**5, 1, 1), size=10**5),
    "reflection": op.Pad(vast(2), [0, N], mode="reflect"),
    "filter": op.Resize(vast(2**30), None, None, [1], mode="linear", antialias=1),
    "columns": op.Col2Im(vast(1, 2**15, 2**15), [1, 2**16 - 1], [1, 2**15]),
    "triangle": op.Trilu(vast(2**30, 1)),
    "transform": op.DFT(vast(1, 1, 1), i64(N)),
    "regions": op.RoiAlign(ONE, op.ConstantOfShape([2**28, 4]), on_host(2**28)),
    "samples": op.RoiAlign(ONE, f32([[0, 0, 1, 1]]), [0], sampling_ratio=300),
    "empty steps": op.RNN(vast(2**30, 0, 1), vast(1, 1, 1), vast(1, 1, 1), hidden_size=1),
    "steps": op.RNN(vast(50_000, 1, 1), vast(1, 1, 1), vast(1, 1, 1), hidden_size=1),
    "steps in one kernel": op.RNN(vast(2**21, 1, 1), vast(1, 1, 1), vast(1, 1, 1), hidden_size=1),
    "remainders": as_shape(op.Mod(on_host(N), 3)),
}


@pytest.mark.parametrize("name", GREEDY)
def test_a_small_file_that_asks_for_vast_work_is_refused_by_a_named_limit(backend, name):
    model, feeds = build(GREEDY[name])
    message = refusal(model, sc.InputError, backend, feeds)
    assert "work budget" in message or "the limit is" in message


@pytest.mark.parametrize(
    ("depth", "body", "opset", "padding"),
    [(8, "Neg (x)", 21, 0), (8, "Neg (x)", 21, 300_000), (6, "PRelu (x, x)", 6, 0)],
)
def test_functions_may_multiply_only_as_far_as_the_file_s_size_allows(depth, body, opset, padding):
    calls = "a = my.F{0} (x) b = my.F{0} (a) c = my.F{0} (b) y = my.F{0} (c)"
    levels = [f"{FUNCTION} F{n} (x) => (y) {{ {calls.format(n + 1)} }}" for n in range(depth)]
    text = CALLER + "\n".join(levels) + f"{FUNCTION} F{depth} (x) => (y) {{ y = {body} }}"
    model = parser.parse_model(text.replace('"": 21', f'"": {opset}'))
    model.doc_string = " " * padding
    with pytest.raises(sc.ModelError, match="work budget"):
        read_model(model)


def stored_bytes(*results):
    prepared = prepare(read_model(build(*results)[0]))
    return sum(x.nbytes for x in prepared.packed().constants.values())


SIDE = 256
WEIGHT = np.random.default_rng(0).normal(size=(SIDE, SIDE)).astype(f32) / 16
LEVELS, FILTERS = (WEIGHT * 400).astype(np.int8), WEIGHT[..., None, None]
LAYERS = {
    "Gemm": lambda x, n: op.Gemm(x, WEIGHT, transB=1, alpha=1 + n / 64),
    "factors": lambda x, n: op.Mul(op.MatMul(x, WEIGHT), np.full(SIDE, 1 + n / 64, f32)),
    "transposed": lambda x, n: op.MatMul(x, op.Transpose(WEIGHT)),
    "scaled": lambda x, n: op.MatMul(x, op.Mul(WEIGHT, 1 + n / 64)),
    "dequantised": lambda x, n: op.MatMul(x, op.DequantizeLinear(LEVELS, 0.0025)),
    "copies": lambda x, n: op.MatMul(x, WEIGHT.copy()),
    "Conv": lambda x, n: op.Flatten(op.Mul(op.Conv(op.Unsqueeze(x, [2, 3]), FILTERS), 1 + n / 64)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_shared_weight_is_stored_once(backend, name):
    y = reduce(LAYERS[name], range(12), Input(np.ones((1, SIDE), f32)))
    assert stored_bytes(y) < 1.1 * WEIGHT.nbytes
    assert_matches(backend, y)


def test_a_chain_of_factors_does_not_copy_its_weights_for_each():
    y = op.MatMul(ONE, np.ones((1, 2**18), f32))
    model = build(repeated(150, lambda x: op.Mul(x, f32([1.5])), y))[0]
    tracemalloc.start()
    try:
        prepare(read_model(model))
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()


def test_padding_does_not_multiply_a_folded_weight():
    filters = op.Expand(f32(1), [2**21, 1, 1, 1])
    assert stored_bytes(op.Conv(ONE, filters, group=2**20)) < 2**25


def test_a_size_error_mentions_channels_only_when_they_are_the_cause(backend):
    def message_for(y):
        model, feeds = build(y)
        return refusal(model, sc.InputError, backend, feeds)

    message = message_for(op.Neg(vast(2**31 - 1)))
    assert "Channels" not in message
    mebibytes = int(re.search(r"binding is ([\d,]+) MiB", message)[1].replace(",", ""))
    half_of_it = vast(1, 1, mebibytes * 2**5, 2**12)
    assert "Channels" in message_for(op.MaxPool(half_of_it, kernel_shape=[1, 1]))
