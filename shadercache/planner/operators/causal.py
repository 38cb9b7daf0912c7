"""The short convolution that hybrid decoders apply along time, with its history as a state."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from shadercache.planner.elements import FLOAT
from shadercache.planner.launches.elementwise import mul, programs_for, scalar
from shadercache.planner.operators.movement import concat
from shadercache.planner.operators.registry import REGISTERED, Use, operator
from shadercache.planner.tensor import Tensor
from shadercache.programs import Program


def _programs(use: Use) -> Iterator[Program]:
    for group in (1, 2):  # one channel, or several
        node = replace(use.node, op="Conv", inputs=use.node.inputs[:3], attributes={"group": group})
        yield from REGISTERED["Conv"].programs(Use(node, use.dtypes))
    if use.node.attributes.get("activation", "none") != "none":
        yield from programs_for(FLOAT, "Sigmoid", "Mul")


@operator("CausalConvWithState", _programs, results=lambda use: [use.dtypes[0]] * 2)
def causal_convolution(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    past: Tensor | None = None,
    *,
    activation: Literal["none", "silu", "swish"] = "none",
    dilation: int = 1,
) -> list[Tensor]:
    batch, channels, length = x.shape
    if (
        weights.ndim != 3
        or weights.shape[:2] != (channels, 1)
        or min(weights.shape[2], dilation) < 1
    ):
        raise ValueError(f"weights of shape {weights.shape} and dilation {dilation} do not suit it")
    history = (batch, channels, (weights.shape[2] - 1) * dilation)
    if past and past.shape != history:
        raise ValueError(f"its past has the shape {past.shape}, and not {history}")
    whole = concat(past or scalar(x, 0).broadcast(history), x, axis=2)
    y = x
    if x.size:
        y = REGISTERED["Conv"].lower(whole, weights, bias, group=channels, dilations=(dilation,))
    if activation != "none":
        y = mul(y, REGISTERED["Sigmoid"].lower(y))
    return [y, whole.narrow(2, length, whole.shape[2])]
