"""A graph's stored form."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from shadercache.graph import Graph, Node, TensorInfo, serialising
from shadercache.graph.activations import Activation
from shadercache.graph.serialising import deserialise, serialise

TYPES = st.sampled_from(["?", "i1", "u2", "i4", "i8", "f2", "f4", "f8"]).map(np.dtype)
ARRAYS = arrays.arrays(TYPES, arrays.array_shapes(min_dims=0, min_side=0))
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters())
    | st.binary()
    | TYPES
    | TYPES.flatmap(arrays.from_dtype)
    | ARRAYS
    | ARRAYS.map(np.transpose)
    | st.builds(Activation, st.text(), st.floats()),
    lambda inner: st.lists(inner).map(tuple),
    max_leaves=6,
)


def graph_with(attributes=(), constants=()):
    x = TensorInfo("x", np.dtype("f4"), (1, "batch", None))
    node = Node("Op", ("x", ""), ("y",), dict(attributes), name="tuple", opset=11)
    outputs = (replace(x, name="y", shape=None),)
    return Graph("net", "digest", (x,), outputs, (node,), dict(constants), files=("a.bin",))


def stored(graph):
    return memoryview(b"".join(serialise(graph)))


def exactly(value):
    """Tells apart what `==` does not, such as 1 and True, or 0.0 and -0.0."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, tuple):
        return type(value), [exactly(part) for part in value]
    return type(value), repr(value)


@given(st.dictionaries(st.text(), VALUES, max_size=4))
def test_attributes_come_back_exactly(attributes):
    (node,) = deserialise(stored(graph_with(attributes))).nodes
    assert exactly(tuple(node.attributes.items())) == exactly(tuple(attributes.items()))


def test_every_field_comes_back():
    graph = graph_with({"alpha": -math.inf})
    assert deserialise(stored(graph)) == graph


def test_a_large_array_is_stored_once_and_viewed_in_place_but_a_small_one_is_copied():
    weights = np.arange(10_001, dtype=np.float32)
    content = stored(graph_with(constants={"axis": np.array(1), "a": weights, "b": weights}))
    constants = deserialise(content).constants
    assert len(content) < 1.1 * weights.nbytes
    np.testing.assert_array_equal(constants["b"], weights)
    assert np.shares_memory(constants["a"], content)
    assert not np.shares_memory(constants["axis"], content)


def test_another_format_is_not_read(monkeypatch):
    content = stored(graph_with())
    monkeypatch.setattr(serialising, "FORMAT", serialising.FORMAT + 1)
    assert deserialise(content) is None


def test_an_unknown_record_is_refused_rather_than_flattened():
    class Window(NamedTuple):
        size: int

    with pytest.raises(TypeError, match="cannot hold a Window"):
        stored(graph_with({"window": Window(3)}))
