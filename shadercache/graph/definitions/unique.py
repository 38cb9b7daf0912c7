"""The definition of Unique: sort, then keep the first of each run of equal values."""

import numpy as np

from shadercache.graph.building import Builder
from shadercache.graph.definitions.general import non_zero
from shadercache.graph.definitions.registry import Value, cast, definition

_START, _SECOND, _LAST = np.array([0]), np.array([1]), np.array([-1])
_FLAT = np.array([-1])


@definition("Unique")
def unique(g: Builder, x: Value, *, axis: int | None = None, sorted: int = 1) -> list[str]:
    if axis is not None:
        raise NotImplementedError("an axis")
    flat = g("Reshape", x, _FLAT)
    count = g("Shape", flat)
    ranked, order = _sorted(g, cast(g, flat, np.int32) if x.dtype == bool else flat)
    same = g("Equal", g("Slice", ranked, _SECOND, count), g("Slice", ranked, _START, _LAST))
    # An empty input has no first run.
    opens = g("Slice", g("Concat", np.array([True]), g("Not", same), axis=0), _START, count)
    starts = g("Reshape", non_zero(g, opens), _FLAT)
    ends = g("Slice", g("Concat", starts, count, axis=0), _SECOND, g("Add", count, _SECOND))
    firsts, counts = g("Gather", order, starts), g("Sub", ends, starts)
    runs = g("CumSum", cast(g, opens, np.int64), np.array(0))
    inverse = g("ScatterElements", order, order, g("Sub", runs, np.array(1)))
    if not sorted:
        firsts, by_appearance = _sorted(g, firsts)
        counts = g("Gather", counts, by_appearance)
        inverse = g("Gather", _sorted(g, by_appearance)[1], inverse)
    return [g("Gather", flat, firsts), firsts, inverse, counts]


def _sorted(g: Builder, x: str) -> list[str]:
    """The values and where they were. Equal ones keep their order."""
    return g.several("TopK", 2, x, g("Shape", x), largest=0)
