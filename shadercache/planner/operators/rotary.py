"""Rotary position embedding."""

from collections.abc import Sequence

from shadercache.graph.views import axis_in
from shadercache.planner.launches.elementwise import add, mul
from shadercache.planner.launches.indexed import take
from shadercache.planner.operators.movement import concat
from shadercache.planner.operators.registry import operator
from shadercache.planner.tensor import Tensor, axes_of, broadcast_shapes
from shadercache.programs.kernels.elementwise import ARITHMETIC, ROTARY
from shadercache.programs.kernels.movement import GATHER


@operator("RotaryEmbedding", [*ROTARY, *GATHER], one_type=False)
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
    if not 0 <= 2 * half <= width:
        raise ValueError(f"heads of {width} elements do not have {half} pairs")
    first, second = (
        (
            *[slice(None)] * 3,
            slice(i, 2 * half, 2) if interleaved else slice(i * half, (i + 1) * half),
        )
        for i in (0, 1)
    )
    cos, sin = (each.broadcast(source[first].shape) for each in (cos, sin))
    _rotate_pairs(
        (target[first], source[first], cos, sin), (target[second], source[second], cos, sin)
    )
    target.narrow(-1, 2 * half, width).assign(source.narrow(-1, 2 * half, width))
    return y


@operator("RotateHalves", [*ROTARY, *ARITHMETIC])
def rotate_halves(
    x: Tensor, cosines: Tensor, sines: Tensor, high: Tensor, low: Tensor, *, axis: int
) -> Tensor:
    """`x * cosines + concat(-high, low) * sines`, as exporters write a rotary embedding.

    Only now are the bounds of `high` and `low` known, which should make them the halves of `x`.
    """
    axis = axis_in(axis, x.ndim)
    half = x.shape[axis] // 2

    def halves(whole: Tensor) -> list[Tensor]:
        return [whole.narrow(axis, 0, half), whole.narrow(axis, half, x.shape[axis])]

    are_halves = high.shape == low.shape and all(map(_is_same_view, halves(x), (low, high)))
    if not are_halves or broadcast_shapes(x.shape, cosines.shape, sines.shape) != x.shape:
        return add(mul(x, cosines), mul(concat(mul(high, -1), low, axis=axis), sines))
    y = x.new(x.shape, x.memory_order())
    wholes = (y, x, cosines.broadcast(x.shape), sines.broadcast(x.shape))
    _rotate_pairs(*zip(*map(halves, wholes), strict=True))
    return y


def _is_same_view(a: Tensor, b: Tensor) -> bool:
    return a.storage is b.storage and a.shape == b.shape and a.is_laid_out_like(b)


def _rotate_pairs(firsts: Sequence[Tensor], seconds: Sequence[Tensor]) -> None:
    """Each has the result, the input, the cosines and the sines, for one element of every pair."""
    if firsts[0].size:
        tape, origin = firsts[0].tape, [x.offset for x in firsts]
        partner = [second.offset - start for start, second in zip(origin, seconds, strict=True)]
        arrays = [x.storage for x in firsts]
        tape.walk(ROTARY[()], arrays, axes_of(*firsts), origin, {"partner": partner}, tape.run)
