"""Sizes that outgrow a driver's limits still give the right answer."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import shadercache as sc
from tests.operators.building import Input, op
from tests.operators.comparing import assert_matches

MILLION = 1_000_003


def floats(*shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32) - np.float32(0.5)


@pytest.fixture(scope="module")
def embedding():
    """136 MiB, where a binding holds 128."""
    return floats(35_003, 1020)


@pytest.mark.slow
def test_a_weight_above_the_binding_limit_serves_a_lookup_and_a_tied_product(backend, embedding):
    rows = op.Gather(embedding, Input(np.array([[0, 35_002, -1], [17_501, 3, 20_000]])))
    assert_matches(backend, rows, op.MatMul(rows, op.Transpose(embedding)))


@pytest.mark.slow
def test_a_split_weight_keeps_its_bias_residual_and_activation(backend, embedding):
    dense = op.Gemm(Input(floats(2, 1020)), embedding, floats(35_003, seed=1), transB=1)
    assert_matches(backend, op.Relu(op.Add(dense, Input(floats(2, 35_003, seed=2)))))


@pytest.mark.slow
def test_a_convolution_splits_its_filters(backend, embedding):
    filters = embedding.reshape(35_003, 255, 2, 2)
    assert_matches(backend, op.Conv(Input(floats(1, 255, 3, 2)), filters, floats(35_003)))


def test_a_large_weight_that_cannot_be_split_is_refused_by_name(backend, embedding):
    with pytest.raises(sc.UnsupportedModelError, match=r"'c0' takes 136.2 MiB.* limit"):
        assert_matches(backend, op.Add(Input(floats(1)), embedding), reference=[floats(1)])


@pytest.mark.slow
def test_a_launch_may_need_more_than_65535_workgroups(backend):
    x = floats(65_536 * 64 + 77, 2)
    assert_matches(backend, op.CumSum(Input(x), 1), reference=[x.cumsum(1)])


def test_integers_reduce_and_accumulate_over_a_million_elements(backend):
    x = np.random.default_rng(0).integers(-1000, 1000, MILLION)
    results = op.ReduceSum(Input(x)), op.CumSum(Input(x), 0, reverse=1), op.ArgMax(Input(x))
    assert_matches(backend, *results)


def test_the_best_of_a_million_elements_are_found(backend):
    assert_matches(backend, *op.TopK(Input(floats(MILLION)), [5], outputs=2))


def test_more_updates_than_a_driver_will_loop_over_may_meet_in_one_place(backend):
    indices = np.arange(200_000) % 3
    x, updates = np.zeros(3, np.int32), np.ones(200_000, np.int32)
    sums = op.ScatterElements(Input(x), Input(indices), Input(updates), reduction="add")
    assert_matches(backend, sums)


def test_a_hundred_inputs_concatenate(backend):
    parts = [Input(floats(2, 1 + seed % 3, 5, seed=seed)) for seed in range(100)]
    assert_matches(backend, op.Concat(*parts, axis=1), op.Sum(*parts[::3]), op.Max(*parts[1::3]))


def test_rank_eight(backend):
    x, y = Input(floats(2, 3, 2, 3, 2, 3, 2, 3)), Input(floats(3, 1, 3, 1, 3, 1, 3, 1))
    total = op.Add(op.Transpose(x), y)
    assert_matches(
        backend,
        total,
        op.ReduceSum(total, [0, 3, 6]),
        op.Softmax(total, axis=4),
        op.MatMul(total, op.Transpose(total, perm=[0, 1, 2, 3, 4, 5, 7, 6])),
        op.Tile(x, [2, 1, 2, 2, 1, 2, 2, 2]),
        op.Pad(total, [1, 0] * 8),
    )


@pytest.mark.slow
def test_a_graph_of_20000_nodes_runs(backend):
    nodes = [
        helper.make_node("Add", [f"v{n}", "one"], [f"v{n + 1}"]) if n % 2
        else helper.make_node("Abs", [f"v{n}"], [f"v{n + 1}"])
        for n in range(20_000)
    ]  # fmt: skip
    ends = [[helper.make_tensor_value_info(n, TensorProto.FLOAT, [3])] for n in ("v0", "v20000")]
    one = helper.make_tensor("one", TensorProto.FLOAT, [], [1])
    model = helper.make_model(helper.make_graph(nodes[::-1], "chain", *ends, [one]))
    with sc.load(model, backend=backend) as loaded:
        assert loaded.run([-1, 2, 3])["v20000"].tolist() == [10_001, 10_002, 10_003]


def test_of_repeated_indices_the_last_wins(backend):
    indices = np.random.default_rng(0).integers(0, 5, (70_000, 1))
    assert_matches(backend, op.ScatterND(Input(floats(5)), Input(indices), Input(floats(70_000))))


def test_a_sequence_that_needs_too_many_launches_is_refused(backend):
    # With activations of its own, a layer takes launches for every step.
    operands = Input(floats(100_000, 1, 2)), floats(1, 8, 2), floats(1, 8, 2)
    layer = op.LSTM(*operands, hidden_size=2, activations=["Sigmoid", "Relu", "Relu"])
    with pytest.raises(sc.InputError, match="limit is 250,000; use a shorter sequence"):
        assert_matches(backend, layer)


@pytest.mark.slow
def test_a_weight_that_only_padding_would_make_too_large(backend):
    x = np.ones((1, 3_000_000), np.float32)
    assert_matches(backend, op.MatMul(Input(x), x.T.copy()))


def test_the_mean_of_equal_numbers_is_exact(backend):
    means = [op.Floor(op.ReduceMean(Input(np.ones(n, np.float32)))) for n in (41, 47, 55, 3001)]
    pooled = op.AveragePool(Input(np.ones((1, 1, 41), np.float32)), kernel_shape=[41])
    assert_matches(backend, *means, op.Floor(pooled))
