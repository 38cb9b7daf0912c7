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


def while_(n, condition, body, *initial):
    indices = options(
        "While",
        condSubgraphIndex=n.subgraph(initial, lambda *x: [condition(*x)]),
        bodySubgraphIndex=n.subgraph(initial, body),
    )
    results = n("WHILE", *initial, indices, outputs=["float32"] * len(initial))
    for result, ref in zip(results, initial, strict=True):
        n[result].type, n[result].shape = n[ref].type, n[ref].shape
    return results


def counting(n, limit, body, *initial):
    def turn(i, last, *carried):
        return [n("ADD", i, 1, dtype="int32"), last, *body(i, *carried)]

    def condition(i, last, *_):
        return n("LESS", i, last, dtype="bool")

    return while_(n, condition, turn, n.constant(0), limit, *initial)[2:]


@pytest.mark.parametrize("turns", [0, 1, 3, 40])
def test_a_recurrent_layer_takes_its_weights_as_carried_values(backend, turns):
    n = Network()

    def step(i, h, x, weights):
        mixed = n("FULLY_CONNECTED", h, weights, None, options("FullyConnected"))
        return [n("TANH", n("ADD", mixed, n("GATHER", x, i, options("Gather")))), x, weights]

    initial = n.input(floats(2, 5)), n.input(floats(40, 2, 5)), n.constant(floats(5, 5) / 8)
    h, _, _ = counting(n, n.input(np.array(turns, np.int32)), step, *initial)
    assert_as_litert(n.packed(h), n.feed, backend)


def test_the_condition_may_depend_on_data(backend):
    n = Network()

    def is_large(x):
        return n("GREATER", n("REDUCE_MAX", x, ints(0), options("Reducer")), 1e-6, dtype="bool")

    (y,) = while_(n, is_large, lambda x: [n("MUL", x, 0.75)], n.input(floats(7)))
    assert_as_litert(n.packed(y), n.feed, backend)


def test_a_carried_value_may_grow(backend):
    n = Network()

    def step(i, rows, x):
        begin = n("RESHAPE", i, ints(1), dtype="int32")
        return [
            n("CONCATENATION", rows, n("SLICE", x, begin, ints(2)), options("Concatenation")),
            x,
        ]

    rows, _ = counting(n, n.constant(6), step, n.input(floats(1)), n.input(floats(9)))
    assert_as_litert(n.packed(rows), n.feed, backend)


def test_loops_nest_around_a_convolution(backend):
    n = Network()

    def outer(i, x):
        return counting(n, i, lambda _, y: [convolved(n, y)], x)

    first = convolved(n, n.input(floats(1, 5, 4, 3)))
    (y,) = counting(n, n.constant(4), outer, first)
    assert_as_litert(n.packed(n("ADD", y, first)), n.feed, backend)


def test_each_turn_takes_one_branch(backend):
    n = Network()

    def step(i, x):
        is_odd = n("EQUAL", n("FLOOR_MOD", i, 2, dtype="int32"), 1, dtype="bool")
        operands = convolved(n, x), n.constant(floats(1, 5, 4, 3, low=-1))
        indices = options(
            "If",
            thenSubgraphIndex=n.subgraph(operands, lambda a, b: [convolved(n, a), b]),
            elseSubgraphIndex=n.subgraph(operands, lambda a, b: [n("ABS", b), a]),
        )
        return [n("SUB", *n("IF", is_odd, *operands, indices, outputs=["float32"] * 2))]

    (y,) = counting(n, n.constant(5), step, n.input(floats(1, 5, 4, 3)))
    assert_as_litert(n.packed(y), n.feed, backend)
