"""The forms in which a file stores its weights."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tflite.answers import assert_as_litert, assert_close, run
from tests.tflite.files import Network, floats, ints, litert, options
from tests.tflite.quantising import quantise_weights
from tests.tflite.sparsifying import sparse_constant


def dense_layer(n, weights):
    return n("FULLY_CONNECTED", n.input(floats(3, 8)), weights, None, options("FullyConnected"))


def test_float16_weights_are_widened(backend):
    n = Network()
    y = dense_layer(n, n("DEQUANTIZE", floats(5, 8).astype(np.float16)))
    assert_as_litert(n.finish(y), n.feed, backend)


def test_bfloat16_weights_are_widened(backend):
    n = Network()
    halves = n.tensor("bfloat16", [3], bytes.fromhex("803f 20c0 4940"))
    y = n("ADD", n.input(np.zeros(3, np.float32)), n("CAST", halves))
    assert_as_litert(n.finish(y), n.feed, backend)


@settings(max_examples=40)
@given(
    st.sampled_from([(), ((1, 2),), ((0, 2), (2, 3))]),
    st.permutations(range(3)),
    st.sets(st.integers(0, 2), min_size=1),
    st.sampled_from(["Int32", "Uint16", "Uint8"]),
    st.sampled_from(["float32", "float16"]),
)
def test_sparse_weights_are_made_dense_in_any_order_and_blocks(
    backend, blocks, order, compressed, index_type, dtype
):
    n, dense = Network(), floats(4, 2, 6).astype(dtype)
    dense[dense < 1] = 0
    order = [*order, *range(3, 3 + len(blocks))]
    weights = n(
        "DENSIFY", sparse_constant(n, dense, order, compressed, blocks, index_type), dtype=dtype
    )
    if dtype == "float16":
        weights = n("DEQUANTIZE", weights)
    y = n("MUL", n.input(np.ones(6, np.float32)), weights)
    content = n.finish(y)
    np.testing.assert_array_equal(litert(content, n.feed)[n[y].name], dense)
    assert_as_litert(content, n.feed, backend)


def test_a_dense_layer_takes_sparse_weights_directly(backend):
    n, dense = Network(), floats(5, 8).clip(0)
    y = dense_layer(n, sparse_constant(n, dense, (0, 1), {1}))
    assert_close(run(n.packed(y), n.feed, backend), {n[y].name: floats(3, 8) @ dense.T})


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_int8_weights_are_scaled_as_a_whole_or_by_channel(axis, backend):
    n = Network()
    quantise_weights(n, weights := n.constant(floats(5, 8)), axis)
    assert_as_litert(n.finish(dense_layer(n, n("DEQUANTIZE", weights))), n.feed, backend)


def test_int4_weights_are_unpacked(backend):
    n = Network()
    table = n.quantise(n.tensor("int4", (3, 4), bytes.fromhex("87 f0 1e 6b 25 d9")), [0.5, 1, 2])
    y = n("EMBEDDING_LOOKUP", n.input(ints(2, 0, 1)), table)
    assert_as_litert(n.finish(y), n.feed, backend)


def test_weights_may_follow_the_flatbuffer(backend):
    n, start = Network(), 4096
    y = dense_layer(n, weights := n.constant(floats(5, 8)))
    buffer = n.model.buffers[n[weights].buffer]
    data, buffer.data, buffer.offset, buffer.size = buffer.data, None, start, buffer.data.size
    assert_as_litert(n.packed(y).ljust(start, b"\0") + data.tobytes(), n.feed, backend)
