"""The fused LSTM layers. Each direction becomes one of ONNX's."""

from collections.abc import Sequence

from shadercache.graph.tflite.builder import Builder, Value
from shadercache.graph.tflite.builtins.layers import refuse_early_hybrid
from shadercache.graph.tflite.builtins.registry import Unsupported, activation_name, builtin

Operands = Sequence[Value | None]

_PER_DIRECTION = 17
"""Input weights, recurrent weights, three peepholes, biases, and a projection with its bias."""
_ACTIVATIONS = {"TANH": "Tanh", "RELU": "Relu"}


@builtin("UNIDIRECTIONAL_SEQUENCE_LSTM", states=range(18, 20))
def unidirectional_lstm(
    g: Builder,
    x: Value,
    *operands: Value | None,
    fused_activation_function: int,
    cell_clip: float,
    time_major: bool,
    diagonal_recurrent_tensors: bool,
) -> str:
    if any(operands[_PER_DIRECTION:]):
        raise Unsupported("layer normalisation")
    if diagonal_recurrent_tensors:
        raise Unsupported("diagonal recurrent weights")
    settings = fused_activation_function, cell_clip, time_major
    return _lstm(g, x, operands[:_PER_DIRECTION], "forward", *settings)


@builtin("BIDIRECTIONAL_SEQUENCE_LSTM", states=range(35, 39))
def bidirectional_lstm(
    g: Builder,
    x: Value,
    *operands: Value | None,
    fused_activation_function: int,
    cell_clip: float,
    time_major: bool,
    merge_outputs: bool,
) -> list[str]:
    if any(operands[2 * _PER_DIRECTION :]):
        raise Unsupported("an auxiliary input")
    settings = fused_activation_function, cell_clip, time_major
    results = [
        _lstm(g, x, operands[:_PER_DIRECTION], "forward", *settings),
        _lstm(g, x, operands[_PER_DIRECTION : 2 * _PER_DIRECTION], "reverse", *settings),
    ]
    return [g("Concat", *results, axis=2)] if merge_outputs else results


def _lstm(
    g: Builder,
    x: Value,
    operands: Operands,
    direction: str,
    activation: int,
    cell_clip: float,
    time_major: bool,
) -> str:
    if x.tensor.dtype.kind != "f":
        raise Unsupported("quantised activations")
    if any(operands[15:]):
        raise Unsupported("a projection")
    if (name := activation_name(activation)) not in _ACTIVATIONS:
        raise Unsupported(f"the fused activation {name}")
    for each in filter(None, operands):
        refuse_early_hybrid(x.tensor, each)
    peepholes, biases = operands[8:11], _joined(g, operands[11:15])
    y = g(
        "LSTM",
        x,
        _joined(g, operands[:4]),
        _joined(g, operands[4:8]),
        g("Concat", biases, g("ConstantOfShape", g("Shape", biases)), axis=1),
        *([None, None, None, _joined(g, peepholes)] if any(peepholes) else []),
        activations=("Sigmoid", _ACTIVATIONS[name], _ACTIVATIONS[name]),
        cell_clip=max(cell_clip, 0.0),
        direction=direction,
        layout=int(not time_major),
    )
    return g("Squeeze", y, [1 if time_major else 2])


def _joined(g: Builder, gates: Operands) -> str:
    """Join the input, forget, any cell, and output gates' tensors in ONNX's order."""
    admit, forget, *cell, output = gates
    if not all((forget, *cell, output)):
        raise ValueError("it lacks the weights or the bias of a gate")
    # With no input gate (CIFG), one minus the forget gate serves: 1 - sigmoid(z) is sigmoid(-z).
    joined = g("Concat", admit or g("Neg", forget), output, forget, *cell, axis=0)
    return g("Unsqueeze", joined, [0])
