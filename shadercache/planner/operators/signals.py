"""Operators along time: the short convolution of hybrid decoders, and a signal's frames."""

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


@operator("Frames")
def frames(x: Tensor, *, size: int, hop: int) -> Tensor:
    """View a signal of one channel as overlapping rows."""
    if x.ndim != 3 or x.shape[1] != 1 or x.shape[2] < size:
        raise ValueError(f"it needs one channel of {size} samples or more, and has {x.shape}")
    (batch, _, length), (outer, _, step) = x.shape, x.strides
    return x.view((batch, 1 + (length - size) // hop, size), (outer, hop * step, step))
