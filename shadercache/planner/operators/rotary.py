"""Rotary position embedding."""

from shadercache.planner.launches.elementwise import add, mul, sub
from shadercache.planner.launches.indexed import take
from shadercache.planner.operators.registry import operator
from shadercache.planner.tensor import Tensor
from shadercache.programs.kernels.elementwise import ARITHMETIC
from shadercache.programs.kernels.movement import GATHER


@operator("RotaryEmbedding", [*ARITHMETIC, *GATHER], one_type=False)
def rotate(
    x: Tensor,
    cosines: Tensor,
    sines: Tensor,
    position_ids: Tensor | None = None,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Tensor:
    def by_head(each: Tensor) -> Tensor:
        """As (batch, heads, time, width)."""
        if each.ndim == 4:
            return each
        return each.reshape((*x.shape[:2], num_heads, x.shape[2] // num_heads)).move_axis(2, 1)

    y = x.new(x.shape)
    source, target = by_head(x), by_head(y)
    width = source.shape[-1]
    half = (rotary_embedding_dim or width) // 2
    cos, sin = (take(each, position_ids, 0) if position_ids else each for each in (cosines, sines))
    if not cos.shape == sin.shape == (cos.shape[0], source.shape[2], half):
        raise ValueError(f"angles of shape {cos.shape} do not suit {half} pairs of {x.shape}")
    cos, sin = (each.reshape((each.shape[0], 1, *each.shape[1:])) for each in (cos, sin))
    pairs = [
        slice(i, 2 * half, 2) if interleaved else slice(i * half, (i + 1) * half) for i in (0, 1)
    ]
    real, imaginary = ((slice(None),) * 3 + (part,) for part in pairs)
    target[real].assign(sub(mul(source[real], cos), mul(source[imaginary], sin)))
    target[imaginary].assign(add(mul(source[real], sin), mul(source[imaginary], cos)))
    target.narrow(-1, 2 * half, width).assign(source.narrow(-1, 2 * half, width))
    return y
