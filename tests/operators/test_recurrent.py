"""Recurrent layers."""

import numpy as np
import pytest

import shadercache as sc
from tests.operators.building import Input, call, op, typed_model
from tests.operators.comparing import assert_matches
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
