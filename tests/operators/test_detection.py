"""NonMaxSuppression, past the size of one block."""

import numpy as np
import pytest

from tests.operators.building import Input, op
from tests.operators.comparing import assert_matches


@pytest.mark.parametrize(
    ("count", "most", "least_score", "centred"),
    [(1000, 2**63 - 1, None, 0), (257, 9, [0.5], 1), (128, 200, [0.3], 0), (5, 3, [2.0], 0)],
)
def test_the_same_boxes_survive_as_on_onnx_runtime(count, most, least_score, centred, backend):
    random = np.random.default_rng(count)
    boxes = Input(random.random((2, count, 4), np.float32))
    scores = Input(random.integers(0, 100, (2, 3, count)).astype(np.float32) / 100)
    kept = op.NonMaxSuppression(boxes, scores, [most], [0.4], least_score, center_point_box=centred)
    assert_matches(backend, kept)
