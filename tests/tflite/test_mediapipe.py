"""MediaPipe's models, as they are downloaded, against LiteRT."""

import numpy as np
import pytest

import shadercache as sc
from shadercache.graph import read_model
from shadercache.planner.preparing import prepare
from tests.tflite.files import litert
from tests.tflite.mediapipe import SELFIE, VIEWS, fetch, photographs

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", VIEWS)
def test_a_model_is_within_a_thousandth_of_each_output_s_range(name, backend):
    path = fetch(name)
    with sc.load(path, backend=backend, workers=0) as model:
        (image,) = model.inputs
        for photo in photographs(name, image.shape):
            actual = model.run({image.name: photo})
            expected = litert(path.read_bytes(), {image.name: photo}, xnnpack=True)
            stated = [(output.name, output.shape) for output in model.outputs]
            assert stated == [(key, array.shape) for key, array in expected.items()]
            for key, array in expected.items():
                # A lone score has no range of its own.
                scale = np.ptp(array) if array.size > 1 else abs(array.item())
                np.testing.assert_allclose(actual[key], array, 0, 1e-3 * scale, strict=True)


def test_the_selfie_model_s_activations_all_join_its_convolutions():
    nodes = prepare(read_model(fetch(SELFIE))).graph.nodes
    assert {"Relu", "HardSwish", "Sigmoid"}.isdisjoint(node.op for node in nodes)


def test_the_model_that_litert_cannot_run_is_refused_with_its_three_custom_operators():
    with pytest.raises(sc.UnsupportedModelError) as refusal:
        sc.load(fetch("face_landmark/face_landmark_with_attention"), workers=0)
    assert str(refusal.value).splitlines()[1:-1] == [
        "  tflite.custom.Landmarks2TransformMatrix (3 nodes)",
        "  tflite.custom.TransformLandmarks (5 nodes)",
        "  tflite.custom.TransformTensorBilinear (3 nodes)",
    ]
