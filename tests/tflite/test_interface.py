"""What a caller sees of a TFLite file: its names, shapes and types, and why it is refused."""

import io
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import shadercache as sc
from shadercache.graph import read_model
from shadercache.planner.preparing import prepare
from tests.tflite.answers import assert_as_litert, assert_close, run
from tests.tflite.cases import IMAGE, built, conv, image
from tests.tflite.files import ACTIVATION, VALID, Network, floats, ints, litert, options, type_code


def test_a_file_is_known_by_its_content_and_keeps_its_names_and_channels_last_shapes(
    backend, tmp_path
):
    n = Network()
    y = conv(n, n.input(IMAGE, "serving_default_pixels:0"), floats(5, 3, 3, 4), stride=2)
    n[y].name = "StatefulPartitionedCall:0"
    (path := tmp_path / "misnamed.onnx").write_bytes(n.finish(y))
    with sc.load(path, backend=backend, workers=0) as model:
        assert [
            (each.name, each.dtype, each.shape) for each in (*model.inputs, *model.outputs)
        ] == [
            ("serving_default_pixels:0", np.float32, (2, 6, 8, 4)),
            ("StatefulPartitionedCall:0", np.float32, (2, 3, 4, 5)),
        ]
        assert_close(model.run(IMAGE), litert(path.read_bytes(), n.feed))


def test_open_axes_take_any_size_through_shapes_that_the_model_computes(backend):
    n = Network()
    x = n.input(floats(1, 4, 4, 4), "x", open_axes=(0, 1, 2))
    shape = n("SHAPE", x, options("Shape", outType=type_code("int32")), dtype="int32")

    def part(start, stop, **masks):
        bounds = (ints(start), ints(stop), ints(1), options("StridedSlice", **masks))
        return n("STRIDED_SLICE", shape, *bounds, dtype="int32")

    half = conv(n, x, floats(3, 3, 3, 4), stride=2)
    doubled = n("MUL", part(1, 3), 2, dtype="int32")
    large = n("RESIZE_NEAREST_NEIGHBOR", x, doubled, options("ResizeNearestNeighbor"))
    back = n("RESIZE_BILINEAR", half, part(1, 3), options("ResizeBilinear", halfPixelCenters=True))
    pixels = n("REDUCE_PROD", part(1, 3), 0, options("Reducer"), dtype="int32")
    axes = (part(0, 1, shrinkAxisMask=1), pixels, -1, options("Pack", valuesCount=3))
    content = n.finish(large, n("RESHAPE", back, n("PACK", *axes, dtype="int32")))
    with sc.load(content, backend=backend, workers=0) as model:
        assert model.inputs[0].shape == (None, None, None, 4)
        for size in ((1, 4, 4), (3, 7, 10), (2, 1, 5)):
            feed = {"x": floats(*size, 4)}
            assert_close(model.run(feed), litert(content, feed))


def test_a_file_that_states_no_shapes_but_its_inputs_gives_the_same_answer(backend):
    n = Network()
    x = image(n)
    means = n("MEAN", x, ints(0, 1), options("Reducer"))
    scaled = n("MUL", x, n("DEQUANTIZE", floats(4).astype(np.float16)))
    y = conv(n, n("RELU", n("ADD", scaled, means)), floats(3, 2, 2, 4))
    assert_as_litert(n.packed(y), n.feed, backend)


def test_names_that_repeat_or_are_missing_are_told_apart_by_index(backend):
    n = Network()
    a, b = n.input(floats(3), "x"), n.input(floats(3), "x")
    y, z = n("SUB", a, b), n("MUL", a, b)
    n[y].name, n[z].name = "", "Sub"
    feed = {"x": np.float32([5, 6, 7]), "x_1": np.float32([1, 2, 4])}
    expected = {"tensor_2": np.float32([4, 4, 3]), "Sub": np.float32([5, 12, 28]), "x": feed["x"]}
    assert_close(run(n.packed(y, z, a, y), feed, backend), expected)


def test_a_residual_block_becomes_one_node_for_each_convolution():
    n = Network()
    x = n("HARD_SWISH", image(n))
    padded = n("PAD", x, ints([0, 0], [2, 0], [1, 1], [0, 0]))
    inner = conv(n, padded, floats(4, 3, 3, 4), padding=VALID)
    y = n("RELU", n("ADD", x, n("MUL", inner, floats(4))))
    ops = [node.op for node in prepare(read_model(n.finish(y))).graph.nodes]
    assert [op for op in ops if op != "Identity"] == ["Transpose", "Conv", "Conv", "Transpose"]


def test_all_that_is_unsupported_is_listed_at_once():
    n = Network()
    x = n.input(floats(2, 4))
    state = n.tensor("float32", (2, 4))
    n[state].isVariable = True
    signed_as_unsigned = n.quantise(n.constant(np.ones((3, 4), np.uint8)), 0.5)
    stored = n.quantise(n.input(np.ones(4, np.int8)), 0.5)
    outputs = [
        n("LSTM", n("LSTM", x, None, state)),
        n("TFLite_Detection_PostProcess", x, b""),
        n("two\nlines", x),
        n("ADD", x, x, options("Add", fusedActivationFunction=ACTIVATION.TANH)),
        n("SUB", x, state),
        n("FULLY_CONNECTED", x, floats(4, 4), options("FullyConnected", weightsFormat=1)),
        n("FULLY_CONNECTED", x, signed_as_unsigned),
        n("TRANSPOSE", x, n.input(ints(1, 0))),
        n("GATHER", n.tensor("string", [1], b"text"), 0, dtype="string"),
        n.quantise(n("RESHAPE", stored, ints(2, 2), dtype="int8"), 0.25),
        n("ABS", x),
    ]
    n.model.operatorCodes[-1].builtinCode = 999
    with pytest.raises(sc.UnsupportedModelError) as refusal:
        sc.load(n.packed(*outputs), workers=0)
    assert [line.strip() for line in str(refusal.value).splitlines()[1:-1]] == [
        "tflite.ADD with the fused activation TANH",
        "tflite.BUILTIN_999",
        "tflite.FULLY_CONNECTED with float data and uint8 weights",
        "tflite.FULLY_CONNECTED with shuffled weights",
        "tflite.GATHER with string data",
        "tflite.LSTM (2 nodes)",
        "tflite.RESHAPE with a change of scale",
        "tflite.SUB with a variable",
        "tflite.TRANSPOSE with computed axes",
        "tflite.custom.'two\\nlines'",
        "tflite.custom.TFLite_Detection_PostProcess",
    ]


def test_a_bundle_of_models_is_named_as_one():
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as bundle:
        bundle.writestr("face_detector.tflite", built("prelu", Network()))
    with pytest.raises(sc.ModelError, match=r"MediaPipe task .* unpack it first"):
        read_model(b"\0\0" + archive.getvalue())


def test_reading_one_imports_no_framework(tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(built("convolutions", Network()))
    script = (
        "import sys; from shadercache.graph import read_model; early = 'tflite' in sys.modules;"
        "from shadercache.planner.preparing import prepare; prepare(read_model(sys.argv[1]));"
        "heavy = {'onnx', 'google', 'tensorflow', 'ai_edge_litert'};"
        "print(early, [name for name in heavy if name in sys.modules])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert printed.strip() == "False []"
