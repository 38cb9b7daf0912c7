"""ONNX Runtime's RotaryEmbedding, which differs from ONNX's in how it takes its positions."""

from collections.abc import Iterator
from typing import Literal

from shadercache.planner.elements import INT64
from shadercache.planner.launches.elementwise import add, programs_for
from shadercache.planner.operators.registry import REGISTERED, Unsupported, Use, operator
from shadercache.planner.operators.rotary import rotate
from shadercache.planner.tensor import Tensor, positions
from shadercache.programs import Program


def _programs(use: Use) -> Iterator[Program]:
    if (scale := use.node.attributes.get("scale", 1)) != 1:
        raise Unsupported(f"scale={scale}")
    yield from (*REGISTERED["RotaryEmbedding"].programs(use), *programs_for(INT64, "Add"))


@operator("com.microsoft.RotaryEmbedding", _programs, one_type=False)
def rotary_embedding(
    x: Tensor,
    position_ids: Tensor,
    cosines: Tensor,
    sines: Tensor,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
    is_packed_batching: Literal[0] = 0,
) -> Tensor:
    if x.ndim not in (3, 4) or cosines.ndim != 2 or not cosines.shape[1]:
        raise ValueError(f"angles of shape {cosines.shape} do not suit the shape {x.shape}")
    if position_ids.ndim < 2:  # It is the first token's alone.
        first = position_ids.reshape((1, 1))
        position_ids = add(first, positions(x.tape, x.shape[-2]))
    return rotate(
        x,
        cosines,
        sines,
        position_ids,
        interleaved=interleaved,
        num_heads=num_heads or x.shape[-1] // (2 * cosines.shape[1]),
        rotary_embedding_dim=rotary_embedding_dim,
    )
