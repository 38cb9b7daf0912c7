"""ONNX files that parse, yet contradict themselves or ask for too much."""

import numpy as np
import onnx
import pytest

import shadercache as sc
from shadercache.cache.inventory import list_programs
from tests.operators.building import Input, op, typed_model

X = Input(np.ones((2, 3), np.float32))
WEIGHTS = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.fixture
def model():
    return typed_model(op.Relu(op.MatMul(X, WEIGHTS)))


def refusal(model, error):
    with pytest.raises(error) as raised:
        sc.load(model, workers=0)
    return str(raised.value)


def test_one_error_lists_every_unsupported_operator_before_anything_is_compiled(tmp_path):
    model = typed_model(op.Mystery(op.Softmax(op.Enigma(op.Riddle(op.Mystery(X))))))
    model.graph.node[1].domain = "com.example"
    with pytest.raises(sc.UnsupportedModelError) as raised:
        sc.precompile(model, cache_dir=tmp_path, workers=0)
    for name in ("Mystery", "Enigma", "com.example.Riddle"):
        assert str(raised.value).count(name) == 1
    assert "Softmax" not in str(raised.value)
    assert list_programs(tmp_path) == []


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (op.Softmax(X, temperature=2.0), "temperature"),
        (op.Resize(X, None, [1.0, 2.0], mode="lanczos"), "lanczos"),
        (op.Identity(Input(np.array(["text"], object))), "string"),
    ],
)
def test_an_unknown_attribute_or_type_is_refused_rather_than_ignored(result, cause):
    assert cause in refusal(typed_model(result), sc.UnsupportedModelError)


@pytest.mark.parametrize("opset", [0, 99])
def test_an_opset_out_of_range_is_refused(opset):
    assert f"opset {opset}" in refusal(
        typed_model(op.Relu(X), opset=opset), sc.UnsupportedModelError
    )


def test_a_cycle_is_a_model_error(model):
    model.graph.node[0].input[0] = "y0"
    assert "cycle" in refusal(model, sc.ModelError)


def test_a_value_that_nothing_defines_is_named(model):
    model.graph.node[0].input[0] = "ghost"
    assert "'ghost'" in refusal(model, sc.ModelError)


def test_a_value_that_is_defined_twice_is_named(model):
    model.graph.node[0].output[0] = "y0"
    assert "'y0' twice" in refusal(model, sc.ModelError)


def test_a_missing_operand_is_a_model_error(model):
    del model.graph.node[0].input[1]
    assert "MatMul" in refusal(model, sc.ModelError)


@pytest.mark.parametrize("dims", [(3, 5), (-3, -4), (2**40, 2**40)])
def test_a_weight_whose_bytes_disagree_with_its_shape_is_a_model_error(model, dims):
    model.graph.initializer[0].dims[:] = dims
    assert "'c0'" in refusal(model, sc.ModelError)


def test_nodes_may_come_in_any_order(model):
    model.graph.node.reverse()
    np.testing.assert_array_equal(sc.load(model, workers=0).run(X.array)["y0"], X.array @ WEIGHTS)


@pytest.fixture
def split(model, tmp_path):
    """The path of a model whose weights are in "weights.bin" beside it."""
    path = tmp_path / "models/model.onnx"
    path.parent.mkdir()
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return path


def test_external_data_is_found_beside_the_model_and_a_change_in_it_is_noticed(split):
    for weights in (WEIGHTS, 2 * WEIGHTS):
        weights.tofile(split.with_name("weights.bin"))
        result = sc.load(split, workers=0).run(X.array)["y0"]
        np.testing.assert_array_equal(result, X.array @ weights)


def test_external_data_that_is_short_or_absent_is_a_model_error(split):
    split.with_name("weights.bin").write_bytes(bytes(5))
    assert "'c0'" in refusal(split, sc.ModelError)
    split.with_name("weights.bin").unlink()
    assert "weights.bin" in refusal(split, sc.ModelError)


def test_bytes_have_no_folder_to_hold_external_data(split):
    assert "by its path" in refusal(split.read_bytes(), sc.ModelError)


@pytest.mark.parametrize(
    "location", ["../outside.bin", "inner/../../outside.bin", "{}/outside.bin"]
)
def test_external_data_outside_the_folder_is_refused(split, tmp_path, location):
    WEIGHTS.tofile(tmp_path / "outside.bin")
    model = onnx.load(split, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.format(tmp_path)
    split.write_bytes(model.SerializeToString())
    assert "outside the model's folder" in refusal(split, sc.ModelError)


@pytest.mark.parametrize("linked", [["weights.bin"], ["weights.bin", "model.onnx"]])
def test_each_file_may_be_a_link_to_a_folder_of_its_own(split, tmp_path, backend, linked):
    for name in linked:
        (blob := tmp_path / "blobs" / name / "content").parent.mkdir(parents=True)
        split.with_name(name).symlink_to(split.with_name(name).rename(blob))
    with sc.load(split, backend=backend) as model:
        np.testing.assert_array_equal(model.run(X.array)["y0"], X.array @ WEIGHTS)
