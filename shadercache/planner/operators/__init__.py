"""What each operator means, in terms of tensors and launches. Importing a module registers it."""

from collections.abc import Iterator, Mapping
from functools import cache

from shadercache.planner.operators import (  # noqa: F401
    attention_fused,
    conversion,
    convolution,
    elementwise,
    excitation,
    indexing,
    matmul,
    movement,
    normalisation,
    pooling,
    reduction,
    resize,
)
from shadercache.planner.operators.registry import REGISTERED, Operator

__all__ = ["OPERATORS", "Operator"]

_COMMON = dict(REGISTERED)


@cache
def _every_operator() -> Mapping[str, Operator]:
    """Most models have none of these, and start sooner without them."""
    from shadercache.planner.operators import (  # noqa: F401
        attention,
        attention_grouped,
        attention_rotary,
        einsum,
        fourier,
        generation,
        grid_sample,
        looping,
        packed,
        ranking,
        recurrent,
        rotary,
        sampling,
        sequences,
        signals,
        suppression,
    )

    return REGISTERED


class _Operators(Mapping[str, Operator]):
    def __getitem__(self, op: str) -> Operator:
        return _COMMON.get(op) or _every_operator()[op]

    def __iter__(self) -> Iterator[str]:
        return iter(_every_operator())

    def __len__(self) -> int:
        return len(_every_operator())


OPERATORS: Mapping[str, Operator] = _Operators()
