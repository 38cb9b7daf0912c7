"""The operators that call subgraphs, against LiteRT."""

import numpy as np
import pytest

import shadercache as sc
from tests.tflite.answers import assert_as_litert
from tests.tflite.files import SAME, Network, floats, ints, options


def composite(n, decomposition, *operands, outputs=1):
    index = n.subgraph(operands, decomposition)
    settings = options("StableHLOComposite", name="test.layer", decompositionSubgraphIndex=index)
    settings.compositeAttributes = []
    return n("STABLEHLO_COMPOSITE", *operands, settings, outputs=["float32"] * outputs)


def convolved(n, x):
    settings = options("Conv2D", padding=SAME, strideW=1, strideH=1)
    y = n("CONV_2D", x, floats(3, 3, 3, 3) / 8, floats(3), settings)
    n[y].shape = n[x].shape
    return y


def test_a_composite_computes_its_decomposition(backend):
    n = Network()

    def normalised(x, scale, axes):
        mean = n("MEAN", n("MUL", x, x), axes, options("Reducer", keepDims=True))
        return [n("MUL", n("MUL", x, n("RSQRT", n("ADD", mean, 1e-6))), scale)]

    def layer(x):
        inner = composite(n, normalised, x, n.constant(floats(3)), n.constant(ints(3)))
        return [*inner, convolved(n, x)]

    x = convolved(n, n.input(floats(1, 5, 4, 3)))
    first, second = composite(n, layer, x, outputs=2)
    assert_as_litert(n.packed(n("SUB", first, second), second), n.feed, backend)


def test_what_a_decomposition_lacks_is_named():
    n = Network()
    (y,) = composite(n, lambda x: [n("Mystery", x, b"")], n.input(floats(3)))
    with pytest.raises(sc.UnsupportedModelError, match="Mystery"):
        sc.load(n.packed(y), workers=0)


def test_a_composite_may_not_change_a_scale():
    n = Network()
    (y,) = composite(n, lambda x: [n("DEQUANTIZE", x)], x := n.input(np.ones(3, np.int8)))
    n.quantise(x, 0.5)
    with pytest.raises(sc.UnsupportedModelError, match="COMPOSITE with a change of scale"):
        sc.load(n.packed(y), workers=0)


def test_a_composite_that_calls_its_own_subgraph_is_refused():
    n = Network()
    (y,) = composite(n, lambda x: [n("ABS", x)], n.input(floats(3)))
    n.graph.operators[0].builtinOptions2.decompositionSubgraphIndex = 0
    with pytest.raises(sc.ModelError, match="nest more than 24 deep"):
        sc.load(n.packed(y), workers=0)
