import numpy as np
import onnx
import pytest
from onnx import helper

from tests.operators.building import Input, op, typed_model


@pytest.fixture(scope="session")
def path(tmp_path_factory):
    """From "x", (batch, 3), and "count", a scalar, to "y0" and "y1". It says much about itself."""
    x, count = Input(np.float32(0), "x", ("batch", 3)), Input(np.int64(0), "count", ())
    model = typed_model(op.Mul(x, op.Cast(count, to=onnx.TensorProto.FLOAT)), op.Neg(x))
    for output in model.graph.output:
        output.type.CopyFrom(model.graph.input[0].type)
    model.producer_name, model.domain, model.model_version = "a test", "org.example", 7
    model.doc_string, model.graph.doc_string = "Scales and negates.", "Two branches."
    helper.set_model_props(model, {"character": 'a\n字\n"', "empty": ""})
    saved = tmp_path_factory.mktemp("dropin") / "model.onnx"
    onnx.save(model, saved)
    return saved


@pytest.fixture
def feed():
    return {"x": np.float32([[1, -2, 3], [4, 5, -6]]), "count": np.array(3)}
