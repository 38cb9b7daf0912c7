"""Recurrent layers."""

import numpy as np
import pytest

import shadercache as sc
from tests.operators.building import Input, build, call, op, typed_model
from tests.operators.comparing import assert_close, assert_matches, onnx_reference, onnx_runtime
from tests.operators.drawing import drawn

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


@pytest.mark.parametrize("name", GATES)
@drawn
def test_a_layer_matches_with_any_of_its_optional_inputs(backend, name, draw):
    steps, batch, width, size = draw.integer(1, 5), *draw.integers(3, 1, 9)
    direction = draw.choice("forward", "reverse", "bidirectional")
    sides, rows = 1 + (direction == "bidirectional"), GATES[name] * size

    def weights(*shape):
        return draw.operand([sides, *shape], low=-0.5, high=0.5)

    optional = [weights(2 * rows), draw.operand([batch], "int32", 1, steps), weights(batch, size)]
    options = {"RNN": {}, "GRU": {"linear_before_reset": draw.flag()}}.get(name)
    if name == "LSTM":
        optional += [weights(batch, size), weights(3 * size)]
        options = {"input_forget": draw.flag()}
    results = call(
        name,
        draw.tensor([steps, batch, width]),
        weights(rows, width),
        weights(rows, size),
        *(draw.choice(None, operand) for operand in optional),
        direction=direction,
        hidden_size=size,
        clip=draw.choice(None, 0.6),
        outputs=3 if name == "LSTM" else 2,
        **options,
    )
    assert_matches(backend, *results)


@pytest.mark.parametrize("weights", [(2, 8, 3), (1, 8, 4), (1, 12, 3), (1, 7, 3), (8, 3)])
def test_weights_of_the_wrong_shape_are_refused(backend, weights):
    x, weights, recurrence = (np.ones(shape, "f") for shape in ((2, 1, 3), weights, (1, 8, 2)))
    model = typed_model(op.LSTM(Input(x), weights, recurrence, hidden_size=2))
    with (
        sc.load(model, backend=backend, workers=0) as loaded,
        pytest.raises(sc.ShaderCacheError, match="its weights have the shapes"),
    ):
        loaded.run(x)


@pytest.mark.parametrize("kernels", ["software", "hardware"])
@pytest.mark.parametrize(
    ("name", "steps", "batch", "size"),
    [("LSTM", 1500, 1, 128), ("LSTM", 9, 2, 255), ("GRU", 700, 3, 70), ("RNN", 40, 5, 17)],
)
def test_a_small_layer_takes_few_launches(backend, kernels, monkeypatch, name, steps, batch, size):
    monkeypatch.setenv("SHADERCACHE_KERNELS", kernels)
    rng, rows = np.random.default_rng(0), GATES[name] * size

    def normal(*shape, scale=1.0):
        return (scale * rng.standard_normal(shape)).astype("f")

    results = call(
        name,
        Input(normal(steps, batch, 6)),
        normal(2, rows, 6, scale=0.4),
        normal(2, rows, size, scale=0.5 / size**0.5),
        normal(2, 2 * rows, scale=0.2),
        Input(np.int32([steps, 3, steps - 1, 1, 2][:batch])),
        Input(normal(2, batch, size)),
        direction="bidirectional",
        hidden_size=size,
        linear_before_reset=1 if name == "GRU" else None,
        outputs=3 if name == "LSTM" else 2,
    )
    assert_matches(backend, *results)
    model, feeds = build(*results)
    with sc.load(model, backend=backend, workers=0) as loaded:
        assert len(loaded.profile(feeds).kernels) < 40


@pytest.mark.parametrize("kernels", ["software", "hardware"])
@pytest.mark.parametrize("name", GATES)
def test_a_state_of_any_size_is_shared_out_among_the_lanes(backend, kernels, monkeypatch, name):
    monkeypatch.setenv("SHADERCACHE_KERNELS", kernels)
    rng = np.random.default_rng(0)

    def layer(size):
        shapes = (3, 2, 1), (1, GATES[name] * size, 1), (1, GATES[name] * size, size)
        x, weights, recurrence = (rng.standard_normal(shape, "f") for shape in shapes)
        operands = map(Input, (x, weights, recurrence / size**0.5))
        resets = 1 if name == "GRU" else None
        return build(call(name, *operands, hidden_size=size, linear_before_reset=resets))

    any_size, _ = layer(1)
    attributes = any_size.graph.node[0].attribute
    attributes.remove(next(each for each in attributes if each.name == "hidden_size"))
    with sc.load(any_size, backend=backend, workers=0) as loaded:
        for model, feeds in map(layer, range(3, 257, 4)):
            assert_close(loaded.run(feeds)["y0"], onnx_runtime(model, feeds)[0])


@pytest.mark.parametrize("shape", [(2, 2, 2), (1, 1, 2), (1, 2, 1)])
def test_a_state_of_the_wrong_shape_is_refused(backend, shape):
    x, weights = np.ones((3, 2, 2), "f"), np.ones((1, 2, 2), "f")
    model = typed_model(op.RNN(Input(x), weights, weights, None, None, np.ones(shape, "f")))
    with (
        sc.load(model, backend=backend, workers=0) as loaded,
        pytest.raises(sc.InputError, match="an initial state"),
    ):
        loaded.run(x)


@drawn
def test_a_causal_convolution_carries_its_history(backend, draw):
    batch, channels, taps, dilation = (
        draw.integer(1, 2),
        draw.integer(1, 9),
        *draw.integers(2, 1, 4),
    )
    past = draw.tensor([batch, channels, (taps - 1) * dilation])
    results = op.CausalConvWithState(
        draw.tensor([batch, channels, draw.integer(0, 6)]),
        draw.operand([channels, 1, taps]),
        draw.choice(None, draw.operand([channels])),
        draw.choice(None, past),
        activation=draw.choice("none", "silu"),
        dilation=dilation,
        outputs=2,
    )
    assert_matches(backend, *results, opset=29, reference=onnx_reference)
