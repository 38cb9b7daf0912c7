"""What each operator means, in terms of tensors and launches. Importing a module registers it."""

from shadercache.planner.operators import (  # noqa: F401
    convolution,
    elementwise,
    matmul,
    movement,
    normalisation,
    pooling,
    reduction,
    resize,
)
from shadercache.planner.operators.registry import OPERATORS, Operator

__all__ = ["OPERATORS", "Operator"]
