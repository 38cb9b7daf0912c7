"""The fused LSTM layers, against LiteRT."""

from itertools import product

import numpy as np
import pytest

import shadercache as sc
from tests.tflite.answers import assert_as_litert, assert_close, run
from tests.tflite.files import ACTIVATION, Network, floats, litert, options

WIDTH, SIZE, BATCH, STEPS = 3, 5, 2, 7


def weights(seed=0, *, cifg=False, peepholes=False):
    """One direction's operands, with no projection."""
    random = np.random.default_rng(seed)
    groups = [(4, SIZE, WIDTH), (4, SIZE, SIZE), (3, SIZE), (4, SIZE)]
    groups = [[*random.uniform(-0.6, 0.6, shape).astype(np.float32)] for shape in groups]
    groups[2] = groups[2] if peepholes else [None] * 3
    return [x for first, *rest in groups for x in (None if cifg else first, *rest)] + [None] * 2


def states(n, count):
    refs = [n.tensor("float32", (BATCH, SIZE)) for _ in range(count)]
    for ref in refs:
        n[ref].isVariable, n[ref].buffer = True, 0
    return refs


def sequence(n, time_major=False):
    return n.input(floats(*((STEPS, BATCH) if time_major else (BATCH, STEPS)), WIDTH))


def lstm(n, x, *operands, **settings):
    settings = {"fusedActivationFunction": ACTIVATION.TANH, **settings}
    settings = options("UnidirectionalSequenceLSTM", **settings)
    return n("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *operands, settings)


@pytest.mark.parametrize("time_major", [False, True])
def test_a_layer_follows_its_options(backend, time_major):
    n, outputs = Network(), []
    x = sequence(n, time_major)
    forms = product([ACTIVATION.TANH, ACTIVATION.RELU], [0.0, 0.25], [False, True], [False, True])
    for activation, clip, cifg, peepholes in forms:
        operands = weights(cifg=cifg, peepholes=peepholes) + states(n, 2)
        operands += [None] * 4 * cifg  # Later files list the absent layer normalisation.
        settings = {"fusedActivationFunction": activation, "cellClip": clip}
        outputs.append(lstm(n, x, *operands, timeMajor=time_major, **settings))
    assert_as_litert(n.packed(*outputs), n.feed, backend)


# LiteRT overruns the state of a batch-major layer with merged outputs, so it is no reference there.
@pytest.mark.parametrize(("time_major", "merged"), [(False, False), (True, False), (True, True)])
def test_each_direction_has_its_own_weights(backend, time_major, merged):
    n, settings = Network(), {"fusedActivationFunction": ACTIVATION.TANH, "cellClip": 0.5}
    outputs = n(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        sequence(n, time_major),
        *(*weights(1, peepholes=True), *weights(2, cifg=True), *states(n, 4), *[None] * 9),
        options("BidirectionalSequenceLSTM", timeMajor=time_major, mergeOutputs=merged, **settings),
        outputs=["float32"] * (2 - merged),
    )
    assert_as_litert(n.packed(*outputs), n.feed, backend)


def test_int8_weights_give_the_answer_of_their_real_values(backend):
    def layer(stored):
        n, operands = Network(), weights(peepholes=True)
        for at, x in enumerate(operands[:11]):
            scale = np.abs(x).max() / 127
            steps = np.round(x / scale).astype(np.int8)
            operands[at] = n.quantise(n.constant(steps), scale) if stored else steps * scale
        y = lstm(n, sequence(n), *operands, *states(n, 2))
        n[y].name = "y"
        return n.packed(y), n.feed

    actual = run(*layer(stored=True), backend)
    assert_close(actual, litert(*layer(stored=False)))
    # LiteRT also rounds the input and the state to 8 bits.
    np.testing.assert_allclose(actual["y"], litert(*layer(stored=True))["y"], atol=0.01)


@pytest.mark.parametrize("where", [None, "cpu"])
def test_each_run_starts_from_a_state_of_zeros(where):
    n = Network()
    content = n.packed(lstm(n, sequence(n), *weights(), *states(n, 2)))
    with sc.load(content, backend=where, workers=0) as model:
        for _ in range(2):
            assert_close(model.run(n.feed), litert(content, n.feed))


def test_what_is_not_computed_is_refused_by_name():
    n = Network()
    x, shared = sequence(n), states(n, 2)
    stored = n.quantise(n.input(np.ones((BATCH, STEPS, WIDTH), np.int8)), 0.5)
    outputs = [
        lstm(n, x, *weights()[:15], floats(SIZE, SIZE), None, *states(n, 2)),
        lstm(n, x, *weights(), *states(n, 2), *floats(4, SIZE)),
        lstm(n, x, *weights(), *states(n, 2), diagonalRecurrentTensors=True),
        lstm(n, x, *weights(), *states(n, 2), fusedActivationFunction=ACTIVATION.RELU6),
        lstm(n, stored, *weights(), *states(n, 2)),
        *(lstm(n, x, *weights(), *shared) for _ in range(2)),
    ]
    with pytest.raises(sc.UnsupportedModelError) as refusal:
        sc.load(n.packed(*outputs), workers=0)
    causes = ["a projection", "layer normalisation", "diagonal recurrent weights"]
    causes += ["the fused activation RELU6", "quantised activations", "a state that is shared"]
    assert [x for x in causes if f"SEQUENCE_LSTM with {x}" not in str(refusal.value)] == []
