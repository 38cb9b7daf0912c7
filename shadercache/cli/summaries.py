"""An array in a few figures."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shadercache.graph import Array


@dataclass(frozen=True)
class Summary:
    """A figure is `None` if the array is empty or the figure is not finite."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    min: float | None
    mean: float | None
    max: float | None


def summarise(arrays: Mapping[str, Array]) -> list[Summary]:
    return [
        Summary(name, str(array.dtype), array.shape, *_figures(array))
        for name, array in arrays.items()
    ]


def _figures(array: Array) -> list[float | None]:
    if not array.size:
        return [None, None, None]
    with np.errstate(all="ignore"):
        figures = map(float, (array.min(), array.mean(dtype=np.float64), array.max()))
    return [figure if math.isfinite(figure) else None for figure in figures]
