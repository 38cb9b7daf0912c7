"""Models in ONNX's text syntax, which suits those that have subgraphs."""

import numpy as np
from onnx import parser

import shadercache as sc
from tests.operators.comparing import assert_close, onnx_runtime

_RANDOM = np.random.default_rng(0)


def floats(*shape):
    return np.asarray(_RANDOM.standard_normal(shape), np.float32)


def written(text, opset=18):
    return parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> model {text}')


def assert_agrees(backend, model, *feeds, reference=onnx_runtime):
    """One loaded model takes each feed twice, so that kept plans meet other data."""
    arrays = [{name: np.asarray(x) for name, x in feed.items()} for feed in feeds]
    with sc.load(model, backend=backend, workers=0) as loaded:
        for feed in arrays * 2:
            for actual, wanted in zip(
                loaded.run(feed).values(), reference(model, feed), strict=True
            ):
                assert_close(actual, np.asarray(wanted))
