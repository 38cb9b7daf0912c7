"""What each operator means, in terms of tensors and launches. Importing a module registers it."""

from shadercache.planner.operators import (  # noqa: F401
    conversion,
    convolution,
    einsum,
    elementwise,
    fourier,
    generation,
    grid_sample,
    indexing,
    matmul,
    movement,
    normalisation,
    pooling,
    ranking,
    recurrent,
    reduction,
    resize,
    rotary,
    suppression,
)
from shadercache.planner.operators.registry import OPERATORS, Operator

__all__ = ["OPERATORS", "Operator"]
