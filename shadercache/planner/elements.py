"""How each element type is held on the device, where everything takes 32 bits."""

from typing import Any

import numpy as np

from shadercache.graph.model import Array, DType
from shadercache.programs import opcodes

FLOAT = np.dtype("float32")
INT32 = np.dtype("int32")
INT64 = np.dtype("int64")
HALF = np.dtype("float16")
BOOL = np.dtype("bool")

FLOATS: frozenset[DType] = frozenset([FLOAT])
INTEGERS: frozenset[DType] = frozenset(
    map(np.dtype, ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32"))
)
NUMBERS = FLOATS | INTEGERS
ALL_TYPES = NUMBERS | {BOOL}

_HELD_AS: dict[str, DType] = {"f": FLOAT, "i": INT32, "u": np.dtype("u4"), "b": np.dtype("u4")}


def held_as(dtype: DType) -> DType:
    return _HELD_AS[dtype.kind]


def computed_as(dtype: DType) -> DType:
    """A float16 model is computed in float32, and rounded only by its casts and at its outputs."""
    return FLOAT if dtype == HALF else dtype


def type_scalars(dtype: DType) -> dict[str, Any]:
    """How a kernel that sees only words is told their type."""
    kind = opcodes("ranks")[{"f": "Float", "i": "Signed"}.get(dtype.kind, "Unsigned")]
    return {"kind": kind, "spare_bits": max(0, 32 - 8 * dtype.itemsize), "wide": dtype == INT64}


def for_device(array: Array) -> Array:
    """The array's words. Raises `OverflowError` for int64 values that need more than 32 bits."""
    words = np.ascontiguousarray(array, held_as(array.dtype))
    if array.dtype == INT64 and not np.array_equal(words.ravel(), array.ravel()):
        value = array.flat[np.argmax(words.ravel() != array.ravel())]
        raise OverflowError(f"the value {value} does not fit the 32 bits that hold int64 on a GPU")
    return words
