"""Valid files that are not supported are refused as that, in TFLite's own terms."""

import numpy as np
import pytest

import shadercache as sc
from tests.tflite.files import Network, floats


@pytest.mark.parametrize(("source", "target"), [("int32", "int8"), ("int16", "int32")])
def test_quantize_to_or_from_int32_is_unsupported(source, target):
    n = Network()
    x = n.quantise(n.input(np.ones(4, source)), 0.5)
    content = n.finish(n.quantise(n("QUANTIZE", x, dtype=target), 0.25))
    with pytest.raises(sc.UnsupportedModelError, match="QUANTIZE with int32 data"):
        sc.load(content, workers=0)


def test_a_result_that_is_quantised_by_channel_is_unsupported():
    n = Network()
    y = n.quantise(n("QUANTIZE", n.input(floats(3, 2)), dtype="int8"), [0.5, 0.25], axis=1)
    with pytest.raises(sc.UnsupportedModelError, match="quantised by channel"):
        sc.load(n.finish(y), workers=0)


def test_a_string_that_passes_through_is_called_a_string():
    n = Network()
    text = n.tensor("string", [1], name="text")
    n.graph.inputs.append(text.index)
    with pytest.raises(sc.UnsupportedModelError, match="'text' has string data"):
        sc.load(n.packed(text), workers=0)
