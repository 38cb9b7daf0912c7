"""Random operators, in terms of the two that draw in the shape of their input."""

from typing import Any

import numpy as np

from shadercache.graph.building import Builder
from shadercache.graph.definitions.registry import Value, cast, definition
from shadercache.graph.element_types import code_of, dtype_of

_FLOAT, _INT32 = code_of(np.float32), code_of(np.int32)


@definition("RandomNormal")
def random_normal(g: Builder, *, shape: tuple[int, ...], **attributes: Any) -> str:
    return g("RandomNormalLike", g("ConstantOfShape", np.array(shape, np.int64)), **attributes)


@definition("RandomUniform")
def random_uniform(g: Builder, *, shape: tuple[int, ...], **attributes: Any) -> str:
    return g("RandomUniformLike", g("ConstantOfShape", np.array(shape, np.int64)), **attributes)


@definition("RandomUniformLike")
def random_uniform_like(
    g: Builder, x: Value, *, dtype: int = 0, low: float = 0.0, high: float = 1.0, **seed: float
) -> str:
    """Rounding would sometimes give `high` itself, which is outside the range."""
    kind = dtype_of(dtype, "its result") if dtype else x.dtype
    noise = g("UniformNoise", x, dtype=code_of(kind), low=low, high=high, **seed)
    if kind.kind != "f" or not low < high:
        return noise
    return g("Min", noise, np.nextafter(kind.type(high), kind.type(low)))


@definition("Bernoulli")
def bernoulli(g: Builder, chance: Value, *, dtype: int = 0, **seed: float) -> str:
    """ONNX's own function body gives 1 with the opposite chance to that in its description."""
    wide = cast(g, chance, np.float32)
    drawn = g("Less", g("UniformNoise", wide, **seed), wide)
    return g("Cast", drawn, to=dtype or code_of(chance.dtype))


@definition("Multinomial")
def multinomial(
    g: Builder, logits: str, *, dtype: int = _INT32, sample_size: int = 1, **seed: float
) -> str:
    """With Gumbel noise added, the largest logit is a sample of their softmax."""
    rows = g("Unsqueeze", cast(g, logits, np.float32), np.array([1]))
    # Noise would be lost in the rounding of large logits.
    rows = g("Sub", rows, g("ReduceMax", rows, np.array([2])))
    rows = g("Expand", rows, np.array([1, sample_size, 1]))
    uniform = g("UniformNoise", rows, dtype=_FLOAT, **seed)
    noisy = g("Sub", rows, g("Log", g("Neg", g("Log", uniform))))
    return g("Cast", g("ArgMax", noisy, axis=2, keepdims=0), to=dtype)
