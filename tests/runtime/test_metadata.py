"""`Model.metadata`, from each format, on each backend and on a warm start."""

from unittest import mock

import numpy as np
import pytest
from onnx import helper

import shadercache as sc
from tests.operators.building import Input, op, typed_model
from tests.tflite.files import Network, floats, schema

ENTRIES = {"min_runtime_version": b"1.5.0\0\0\0", "TFLITE_METADATA": b"\x1c\0\0\0M001\xff\0"}


def tflite_file(damaged=False):
    n = Network()
    y = n("NEG", n.input(floats(3), "x"))
    n.model.description, n.graph.name, n.model.metadata = "Negates.", "main", []
    for name, content in ENTRIES.items():
        n.model.metadata.append(schema.MetadataT(name, len(n.model.buffers) + 9 * damaged))
        n.model.buffers.append(schema.BufferT(np.frombuffer(content, np.uint8)))
    return n.packed(y)


def test_onnx_metadata_is_the_same_on_the_cpu(backend):
    model = typed_model(op.Neg(Input(floats(3))))
    model.producer_name, model.doc_string = "a test", "Negates."
    helper.set_model_props(model, {"labels": "cat\ndog"})
    loaded = sc.load(model, backend=backend)
    loaded.metadata.properties.clear()
    found = loaded.metadata
    assert (found.producer, found.description, found.version) == ("a test", "Negates.", None)
    assert found.properties == {"labels": "cat\ndog"}
    assert sc.load(model, backend="cpu").metadata == found


def test_tflite_metadata_is_the_same_on_the_cpu_and_on_a_warm_start(backend, tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(tflite_file())
    found = sc.load(path, backend=backend).metadata
    assert (found.description, found.graph_name) == ("Negates.", "main")
    assert found.properties == ENTRIES | {"min_runtime_version": "1.5.0"}
    assert sc.load(path, backend="cpu").metadata == found
    with mock.patch("shadercache.graph.tflite.reader.File", side_effect=AssertionError):
        assert sc.load(path, backend=backend).metadata == found


def test_damaged_tflite_metadata_does_not_stop_a_model():
    model = sc.load(tflite_file(damaged=True))
    assert model.metadata.properties == {}
    assert [*model.run([1, 2, 3]).values()] == [pytest.approx([-1, -2, -3])]
