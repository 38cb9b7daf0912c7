"""The activations that can join the node before them, and the links of an elementwise chain."""

from typing import NamedTuple


class Activation(NamedTuple):
    op: str = ""
    alpha: float = 0.0
    beta: float = 0.0


NO_ACTIVATION = Activation()

ACTIVATIONS = {
    activation.op: activation
    for activation in (
        Activation("Gelu"),
        Activation("HardSigmoid", alpha=0.2, beta=0.5),
        Activation("HardSwish", alpha=1 / 6, beta=0.5),
        Activation("LeakyRelu", alpha=0.01),
        Activation("Relu"),
        Activation("Sigmoid"),
        Activation("Swish", alpha=1.0),
    )
}
"""Each with ONNX's defaults. Clip is one too, when its bounds are constant."""


PREVIOUS, CONSTANT = -1, -2


class Link(NamedTuple):
    """One step of a chain: an operator of two operands, or none, and then an activation.

    An operand is the position of an input, the `PREVIOUS` link's result, or the `CONSTANT`.
    """

    op: str
    left: int
    right: int
    constant: float
    activation: Activation
