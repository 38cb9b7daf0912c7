"""Estimates a launch's arithmetic, so that a first run can be cut into batches of a safe length."""

import math
from collections.abc import Mapping
from typing import Any

from shadercache.programs import Program
from shadercache.programs.kernels.attention import ATTENTION
from shadercache.programs.kernels.packed import PACKED_MATRIX
from shadercache.programs.kernels.windows import MATRIX

_PRODUCTS = frozenset((*MATRIX, *PACKED_MATRIX))


def operations(program: Program, scalars: Mapping[str, Any]) -> int:
    """Return the multiplications and additions of a product or attention, and otherwise 0.

    A product's workgroups say nothing of its depth, which may be one term or tens of thousands.
    """
    if program.kernel is ATTENTION:
        return int(math.prod(scalars["extents"]) * scalars["part_keys"] * scalars["key_work"])
    if program not in _PRODUCTS:
        return 0
    products = scalars["length"] * math.prod(scalars["extents"])
    results = products * scalars["rows"] * 4 * scalars["quads"]
    return int(2 * results * scalars["depth"] * math.prod(scalars["taps"]))
