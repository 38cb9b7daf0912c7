"""ONNX's numbers for element types, which attributes such as a Cast's `to` hold."""

import numpy as np

from shadercache.errors import UnsupportedModelError
from shadercache.graph.model import Array, DType, Node
from shadercache.graph.onnx.schema import element_type_name

_NAMES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
}
_DTYPES: dict[int, DType] = {code: np.dtype(name) for code, name in _NAMES.items()}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}


def dtype_of(code: int, owner: str) -> DType:
    if code not in _DTYPES:
        name = element_type_name(code)
        raise UnsupportedModelError(f"{owner} has the element type {name}, which is not supported")
    return _DTYPES[code]


def widened(array: Array) -> Array:
    """Return a float16 array as float32, in which it is computed, and any other as it is."""
    return array.astype(np.float32) if array.dtype == np.float16 else array


def code_of(dtype: DType | type | str) -> int:
    return _CODES[np.dtype(dtype)]


def is_cast_to(node: Node, dtype: type) -> bool:
    return node.op == "Cast" and node.attributes.get("to") == code_of(dtype)
