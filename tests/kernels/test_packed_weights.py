"""Weights of 16, 8 and 4 bits give ONNX Runtime's results, and stay as small as they came."""

import numpy as np
import pytest

import shadercache as sc
from shadercache.planner import packing
from shadercache.planner.launches.tiling import forced_tiling
from tests.operators.building import Input, op
from tests.operators.comparing import onnx_runtime
from tests.operators.packed import (
    assert_agrees,
    block_table,
    dequantised,
    device_bytes,
    model_of,
    n_bits,
    normal,
    short_floats,
    symmetric_bytes,
)

# They choose the kernel for one row, for a few, and each tile.
ROWS = (1, 3, 7, 21, 70)
PICKED_ROWS = ((0, 1), (2, 3), (3, 10), (10, 31), (0, 64))


def products(product, depth, rows=ROWS):
    return [product(Input(normal(count, depth))) for count in rows]


@pytest.mark.parametrize("bits", [4, 8])
def test_matmul_n_bits_with_every_block_size_and_kind_of_zero_point(backend, bits):
    kinds = [(16, 77, None), (32, 200, "u1"), (64, 130, "u1"), (128, 300, None), (256, 90, "u1")]
    kinds += [(32, 99, "f")] if bits == 4 else []
    results = []
    for block, depth, zeros in kinds:
        product = n_bits(depth, 37, bits, block, zeros, bias=normal(37) if zeros else None)
        results += products(product, depth)
    assert_agrees(backend, *results, packed_as=f"int{bits}")


def test_two_bits_a_vector_a_batch_and_what_is_fused_after_the_product(backend):
    product, x = n_bits(64, 20, 2, 16, "u1"), Input(normal(2, 3, 64))
    after = op.Relu(op.Add(op.Add(product(x), normal(20)), Input(normal(2, 3, 20))))
    empty = product(Input(normal(0, 64)))
    assert_agrees(backend, after, product(Input(normal(64))), empty, packed_as="int4")


def test_a_sum_longer_than_one_launch_or_cut_into_parts(backend):
    long = products(n_bits(33_000, 5, 4, 32, "u1"), 33_000, rows=(1, 17))
    assert_agrees(backend, *long, packed_as="int4")
    with forced_tiling("64", parts=4):
        assert_agrees(backend, *products(n_bits(300, 70, 4, 16), 300, [70]), packed_as="int4")


@pytest.mark.parametrize("kind", ["int4", "uint4", "int8", "uint8"])
def test_dequantised_weights_by_block_by_column_and_as_a_whole(backend, kind):
    results = []
    for axis, block in [(0, 16), (1, 0), (None, 0)]:
        weights = dequantised(kind, (75, 21), axis, block)
        results += products(lambda x, weights=weights: op.MatMul(x, weights), 75, (2, 19))
    x, rows = Input(normal(5, 75)), dequantised(kind, (21, 75), 1, 32)
    results += [op.Gemm(x, rows, normal(21), transB=1, alpha=0.5), op.MatMul(x, op.Transpose(rows))]
    results += [op.Gather(rows, Input(np.array([[20, -21, 3]])))]
    assert_agrees(backend, *results, packed_as=kind.removeprefix("u"))


@pytest.mark.parametrize("kind", ["float16", "bfloat16"])
def test_floats_of_16_bits_in_products_and_tables(backend, kind):
    weights, table = short_floats(kind, 77, 237), short_floats(kind, 8001, 67)
    results = products(lambda x: op.MatMul(x, weights), 77)
    results += [op.Gather(table, Input(np.array([0, 8000, -2, 17])))]
    assert_agrees(backend, *results, packed_as=kind)


HALVES = np.arange(2**16, dtype=np.uint16).view(np.float16)
FINITE = HALVES[np.isfinite(HALVES)]
EXTREME_HALVES = {
    "subnormal": (FINITE[abs(FINITE) < 64], 2),
    "huge": (FINITE[(abs(FINITE) >= 2**-14) | (FINITE == 0)], 2),
    "subnormal and huge": (FINITE, 4),
    "infinite": (np.append(FINITE[abs(FINITE) > 1], np.float16([np.inf, -np.inf])), 4),
    "nan": (np.append(FINITE[abs(FINITE) > 1], np.float16(np.nan)), 4),
    "zero": (np.zeros(2**16, np.float16), 1),
}


@pytest.mark.parametrize("kind", EXTREME_HALVES)
def test_every_float16_keeps_its_value_beside_tiny_and_huge_inputs(backend, monkeypatch, kind):
    """A row of the input picks a row of weights, so that no large one can hide a small one."""
    monkeypatch.setattr(packing, "_WORTH_PACKING", 0)
    values, most_bytes = EXTREME_HALVES[kind]
    matrix = np.resize(np.random.default_rng(0).permutation(values), (64, 1024))
    weights = op.Cast(matrix, to=1)
    picks = np.diag(np.resize(np.float32([2**-100, 1, 2**100]), 64))
    results = [op.MatMul(Input(picks[start:end]), weights) for start, end in PICKED_ROWS]
    model, feeds = model_of(*results, op.Gather(weights, Input(np.arange(64))))
    with sc.load(model, backend=backend, workers=0) as loaded:
        answers = loaded.run(feeds).values()
    for actual, wanted in zip(answers, onnx_runtime(model, feeds), strict=True):
        np.testing.assert_array_equal(actual, wanted)
    assert device_bytes(model) <= 2 * most_bytes * matrix.size  # by columns, and by rows


def test_block_quantised_tables_give_zeros_for_an_index_out_of_range(backend):
    indices = Input(np.array([[0, 36, -37, 5], [37, -38, 18, -1]]))
    results = [
        block_table(kind, (37, 72), bits, zeros)(indices)
        for kind, bits in [("int4", 4), ("uint4", 4), ("uint8", 2), ("uint8", 4), ("uint8", 8)]
        for zeros in (False, True)
    ]
    assert_agrees(backend, *results)


@pytest.mark.parametrize("kind", ["float16", "int8"])
def test_convolutions_of_every_rank_with_groups_and_few_outputs(backend, kind):
    def conv(size, *shape, group=1, **attributes):
        x = Input(normal(1, shape[1] * group, *size))
        weights = short_floats(kind, *shape) if kind == "float16" else symmetric_bytes(*shape)
        return op.Relu(op.Conv(x, weights, normal(shape[0]), group=group, **attributes))

    results = [
        conv((3, 3), 250, 243, 3, 3),
        conv((9, 11), 21, 3, 3, 3, pads=[1] * 4, strides=[2, 1]),
        conv((2, 2), 19, 37, 1, 1),
        conv((40,), 36, 9, 5, group=2, dilations=[2]),
        conv((4, 5, 6), 7, 11, 2, 3, 2),
    ]
    assert_agrees(backend, *results, packed_as=kind)
