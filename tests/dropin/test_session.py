"""The same calls, made on both modules."""

from unittest import mock

import numpy as np
import onnx
import onnxruntime as real
import pytest

import shadercache as sc
import shadercache.onnxruntime as ort
from tests.backends.fresh_process import fresh
from tests.operators.building import Input, op, typed_model


@pytest.fixture(scope="module")
def ours(path, backend):
    return ort.InferenceSession(path, backend=backend)


@pytest.fixture(scope="module")
def theirs(path):
    return real.InferenceSession(path)


def _public(thing):
    return [name for name in dir(thing) if not name.startswith("_")]


def _fields(thing):
    values = {name: getattr(thing, name) for name in _public(thing)}
    return {name: value for name, value in values.items() if not callable(value)}


def _described(session):
    return [_fields(each) for each in (*session.get_inputs(), *session.get_outputs())]


def _assert_same(actual, expected):
    assert type(actual) is type(expected) is list
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("names", [None, [], ["y1"], ("y1", "y0"), ["y1", "y0", "y1"]])
def test_outputs_are_selected_and_ordered_alike(ours, theirs, feed, names):
    _assert_same(ours.run(names, feed), theirs.run(names, feed))


def test_arguments_have_the_same_names_and_lists_serve_as_arrays(ours, theirs, feed):
    call = {"output_names": None, "input_feed": feed | {"x": [[1, 2, 3]]}, "run_options": None}
    _assert_same(ours.run(**call), theirs.run(**call))


@pytest.mark.parametrize(
    ("names", "change", "error", "cause"),
    [
        (["z"], {}, sc.InputError, r"outputs \['y0', 'y1'\], but was asked for \['z'\]"),
        (["x"], {}, sc.InputError, "asked for"),
        ("y0", {}, TypeError, r"\['y0'\]"),
        (None, {"z": np.float32([1])}, sc.InputError, "'z'"),
        (None, {"x": np.float32([[1, 2]])}, sc.InputError, r"\(1, 2\)"),
    ],
)
def test_what_onnx_runtime_rejects_is_rejected(ours, theirs, feed, names, change, error, cause):
    with pytest.raises(Exception, match=r"INVALID_ARGUMENT|incompatible function arguments"):
        theirs.run(names, feed | change)
    with pytest.raises(error, match=cause):
        ours.run(names, feed | change)


def test_inputs_outputs_and_metadata_are_described_alike(ours, theirs):
    assert _described(ours) == _described(theirs)
    assert _fields(ours.get_modelmeta()) == _fields(theirs.get_modelmeta())


@pytest.mark.parametrize("dtype", ["float16", "bool", "int8", "uint8", "int32", "int64"])
def test_a_bare_model_from_bytes_is_described_alike(dtype):
    x = Input(np.zeros((1, 1), dtype), shape=(None, 2))
    model = typed_model(op.Identity(x), dtype=dtype)
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)
    ours, theirs = (each.InferenceSession(model.SerializeToString()) for each in (ort, real))
    assert _described(ours) == _described(theirs)
    assert _fields(ours.get_modelmeta()) == _fields(theirs.get_modelmeta())


def test_a_description_in_another_encoding_does_not_stop_a_model(path):
    session = ort.InferenceSession(path.read_bytes().replace(b"Scales", b"Sc\xe4les"))
    assert session.get_modelmeta().description == "Sc\ufffdles and negates."


def _metadata_without_a_parser(path):
    with mock.patch("shadercache.graph.onnx.reader.read_onnx", side_effect=AssertionError):
        return _fields(ort.InferenceSession(path, on_miss="error").get_modelmeta())


def test_a_warm_start_has_the_metadata_without_parsing(path, theirs):
    sc.precompile(path)
    assert fresh(_metadata_without_a_parser, path) == _fields(theirs.get_modelmeta())


def test_changing_a_description_does_not_change_the_next(ours):
    ours.get_inputs()[0].shape[0] = 1
    ours.get_modelmeta().custom_metadata_map.clear()
    assert ours.get_inputs()[0].shape == ["batch", 3]
    assert "character" in ours.get_modelmeta().custom_metadata_map


def test_an_overridden_axis_is_reported_alike(path):
    def described(module):
        options = module.SessionOptions()
        options.add_free_dimension_override_by_name("batch", 2)
        return _described(module.InferenceSession(path, options))

    assert described(ort) == described(real)


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_options_have_the_same_settings_and_defaults(name):
    ours, theirs = getattr(ort, name)(), getattr(real, name)()
    assert _fields(ours) == {k: getattr(v, "value", v) for k, v in _fields(theirs).items()}
    with pytest.raises(AttributeError):
        ours.misspelt = 1


@pytest.mark.parametrize(
    "name",
    [
        "GraphOptimizationLevel",
        "ExecutionMode",
        "ExecutionOrder",
        "OrtExecutionProviderDevicePolicy",
    ],
)
def test_enums_have_the_same_members(name):
    theirs = getattr(real, name).__members__
    assert getattr(ort, name).__members__ == {key: int(each) for key, each in theirs.items()}


def test_tuning_and_providers_change_nothing(path, theirs, feed):
    options, per_run = ort.SessionOptions(), ort.RunOptions()
    options.intra_op_num_threads = 3
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    per_run.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    ort.set_default_logger_severity(3)
    providers = [("CUDAExecutionProvider", {"device_id": 1}), "CPUExecutionProvider"]
    session = ort.InferenceSession(str(path), sess_options=options, providers=providers)
    session.set_providers(["CPUExecutionProvider"])
    _assert_same(session.run(None, feed, per_run), theirs.run(None, feed))
    assert session.get_providers() == ["ShaderCacheExecutionProvider"]
    assert set(ort.get_available_providers()) == {*session.get_providers(), "CPUExecutionProvider"}
    kept = session.get_session_options()
    assert kept.get_session_config_entry("session.intra_op.allow_spinning") == "0"


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: ort.SessionOptions().add_initializer("c0", None),
        lambda: ort.SessionOptions().add_external_initializers(["c0"], [None]),
        lambda: ort.SessionOptions().register_custom_ops_library("operators.so"),
        lambda: ort.SessionOptions().add_session_config_entry(
            "session.model_external_initializers_file_folder_path", "weights"
        ),
        lambda: ort.RunOptions().add_active_adapter(None),
        lambda: ort.IOBinding(None).bind_output("y0", "cuda", 0, np.float32, (1, 3), 4096),
        lambda: ort.set_seed(1),
    ],
)
def test_what_would_change_results_is_refused(attempt):
    with pytest.raises(sc.UnsupportedModelError, match="does not support ONNX Runtime's"):
        attempt()


def test_the_real_options_are_refused_since_they_may_hide_weights(path):
    with pytest.raises(TypeError, match=r"not onnxruntime\.capi"):
        ort.InferenceSession(path, real.SessionOptions())


def test_overriding_an_initialiser_is_refused(path, feed):
    model = onnx.load(path)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(2), "count"))
    with pytest.raises(sc.InputError, match="built into its weights"):
        ort.InferenceSession(model.SerializeToString()).run(None, feed)


def test_terminate_stops_a_run_from_starting(ours, feed):
    options = ort.RunOptions()
    options.terminate = True
    with pytest.raises(sc.ShaderCacheError, match="terminate"):
        ours.run(None, feed, options)


def test_values_and_bindings_behave_alike(ours, theirs, feed):
    def results(module, session):
        values = {name: module.OrtValue.ortvalue_from_numpy(x.copy()) for name, x in feed.items()}
        found = [y.numpy() for y in session.run_with_ort_values(["y1"], values)]
        target, binding = np.zeros((2, 3), np.float32), session.io_binding()
        binding.bind_ortvalue_input("x", values["x"])
        binding.bind_cpu_input("count", feed["count"])
        binding.bind_output("y1")
        binding.bind_ortvalue_output("y0", module.OrtValue.ortvalue_from_numpy(target))
        values["x"].update_inplace(feed["x"] + 1)
        session.run_with_iobinding(binding)
        first = binding.get_outputs()[0]
        described = np.array([str(first.shape()), first.data_type(), first.device_name()])
        return [*found, *binding.copy_outputs_to_cpu(), target, described]

    _assert_same(results(ort, ours), results(real, theirs))
