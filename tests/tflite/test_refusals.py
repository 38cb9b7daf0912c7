"""Valid files that are not supported are refused as that, in TFLite's own terms."""

import pytest

import shadercache as sc
from tests.tflite.files import Network, floats, ints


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


def test_an_update_that_is_wider_than_its_operand_is_malformed():
    n = Network()
    y = n("DYNAMIC_UPDATE_SLICE", n.input(floats(4, 5)), n.input(floats(2, 6)), ints(0, 0))
    with pytest.raises(sc.ModelError, match=r"an update of shape \(2, 6\) exceeds \(4, 5\)"):
        sc.load(n.packed(y), workers=0)
