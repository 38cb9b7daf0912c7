"""Lifting weights out of a file changes nothing that protobuf would have read."""

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st

from shadercache.graph.onnx.wire import lift_weights
from tests.operators.building import Input, op, typed_model

_WEIGHTS = [np.arange(count, dtype=np.float32) for count in (300_000, 3, 20_000)]
_MODEL = typed_model(op.Concat(Input(np.zeros(1, "f")), *_WEIGHTS, axis=0))
_MODEL.graph.initializer.add(name="listed", data_type=1, dims=[20_000], float_data=_WEIGHTS[2])
CONTENT = _MODEL.SerializeToString()
# Where the file has structure, and not just a weight's values.
_STARTS = [0, len(CONTENT), *(CONTENT.index(name) for name in (b"c1J", b"c2J", b"listed"))]


def parsed(content, weights=None):
    try:
        model = onnx.ModelProto.FromString(content)
    except DecodeError:
        return None
    for position, raw in (weights or {}).items():
        model.graph.initializer[position].raw_data = bytes(raw)
    return model


def test_large_raw_weights_are_lifted():
    rest, weights = lift_weights(memoryview(CONTENT))
    assert list(weights) == [0, 2]
    assert len(rest) < 100_000
    assert parsed(rest, weights) == _MODEL


@given(st.sampled_from(_STARTS), st.integers(-40, 120), st.integers(0, 255), st.booleans())
def test_a_damaged_file_parses_alike_or_not_at_all(start, offset, byte, cut):
    damaged, place = bytearray(CONTENT), (start + offset) % len(CONTENT)
    damaged[place : None if cut else place + 1] = [byte]
    assert parsed(*lift_weights(memoryview(damaged))) == parsed(bytes(damaged))
