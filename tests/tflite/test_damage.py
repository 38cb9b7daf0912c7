"""A damaged or hostile file loads or raises a `ShaderCacheError`, and allocates little."""

import tracemalloc
from collections import Counter
from contextlib import contextmanager
from random import Random

import numpy as np
import pytest

import shadercache as sc
from shadercache.graph import read_model
from shadercache.planner.preparing import prepare
from tests.tflite.cases import built
from tests.tflite.files import Network, floats, ints
from tests.tflite.mutating import with_bytes_changed, with_fields_changed
from tests.tflite.sparsifying import sparse_constant


@contextmanager
def in_little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 2**28
    finally:
        tracemalloc.stop()


def outcome(content):
    try:
        prepare(read_model(content))
    except sc.ShaderCacheError as error:
        return sc.ModelError if isinstance(error, sc.ModelError) else type(error)
    return None


@pytest.mark.parametrize("mutate", [with_bytes_changed, with_fields_changed])
def test_a_mutated_file_loads_or_is_refused(mutate):
    files = [mutate(Random(seed)) for seed in range(500)]
    with in_little_memory():
        outcomes = Counter(map(outcome, files))
    assert outcomes.keys() == {None, sc.ModelError, sc.UnsupportedModelError}


def test_a_file_cut_short_anywhere_is_refused():
    content = built("convolutions", Network())
    assert {outcome(content[:size]) for size in range(0, len(content) - 16, 7)} == {sc.ModelError}
    with pytest.raises(sc.ModelError, match="TFLite model: it is truncated or damaged"):
        read_model(content[:1000])


def _too_few_bytes(n):
    return n.tensor("float32", (2**30, 2**30), bytes(8))


def _vast_and_sparse(n):
    weights = sparse_constant(n, np.eye(2, dtype=np.float32), (0, 1), {1})
    n[weights].shape = [2, 2**29]
    return n("DENSIFY", weights)


def _one_buffer_many_times(n):
    shared = n[n.constant(np.ones(2**18, np.float16))]
    copies = [n.tensor("float16", shared.shape) for _ in range(1000)]
    for ref in copies:
        n[ref].buffer = shared.buffer
    return n("ADD_N", *copies)


def _an_index_outside(n):
    weights = sparse_constant(n, np.eye(2, dtype=np.float32), (0, 1), {1})
    n[weights].sparsity.dimMetadata[1].arrayIndices.values = [0, 2]
    return n("DENSIFY", weights)


def _a_cycle(n):
    y = n("ABS", n("NEG", 0.0))
    n.graph.operators[0].inputs = [y.index]
    return y


def _a_missing_tensor(n):
    y = n("ABS", 0.0)
    n.graph.operators[0].inputs = [77]
    return y


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (_too_few_bytes, "'t0' has 8 bytes, which is not float32 of shape"),
        (_vast_and_sparse, "unpacks to over 32 values for each byte"),
        (_one_buffer_many_times, "unpacks to over 32 values for each byte"),
        (_an_index_outside, r"indices of sparse weights do not suit their shape \(2, 2\)"),
        (_a_cycle, "'t2' has no data, and nothing computes it"),
        (_a_missing_tensor, "number 77 of its 2 tensors"),
        (lambda n: n("ADD", floats(2), None), "ADD operator 't1' is malformed: it lacks its input"),
    ],
)
def test_a_file_that_contradicts_itself_is_refused_with_the_cause(build, cause):
    n = Network()
    content = n.packed(build(n))
    with in_little_memory(), pytest.raises(sc.ModelError, match=cause):
        read_model(content)


def test_vast_shapes_are_not_allocated_while_loading():
    n, vast = Network(), ints(2**15, 2**15)
    x = n.tensor("float32", vast.tolist())
    n.graph.inputs.append(x.index)
    constants = [
        n("FILL", vast, 1.0),
        n("TILE", floats(1, 1), vast),
        n("ADD", floats(2**15, 1), floats(2**15)),
        n("RANGE", 0.0, 2.0**30, 1.0),
    ]
    content = n.packed(n("ADD_N", x, *constants))
    with in_little_memory():
        outcome(content)
