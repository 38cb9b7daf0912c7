"""What a session says about its model, in ONNX Runtime's words."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shadercache.errors import InputError

if TYPE_CHECKING:
    from shadercache.graph.model import DType, Metadata, TensorInfo

_ELEMENT_NAMES = {"float32": "float", "float64": "double"}
_NO_VERSION = 2**63 - 1
# By their numbers in ONNX's `TensorProto.DataType`.
_ELEMENT_TYPES: dict[int, DType] = {
    number: np.dtype(name)
    for number, name in [
        *enumerate(["float32", "uint8", "int8", "uint16", "int16", "int32", "int64"], start=1),
        *enumerate(["bool", "float16", "float64", "uint32", "uint64"], start=9),
    ]
}


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


def node_arg_of(info: TensorInfo, sizes: Mapping[str, int]) -> NodeArg:
    """`sizes` fixes named axes. An unknown rank looks like a scalar, as in ONNX Runtime."""
    shape = [sizes.get(x, x) if isinstance(x, str) else x for x in info.shape or ()]
    return NodeArg(info.name, type_name(info.dtype), shape)


def metadata_of(metadata: Metadata) -> ModelMetadata:
    return ModelMetadata(
        producer_name=metadata.producer,
        graph_name=metadata.graph_name,
        graph_description=metadata.graph_description,
        domain=metadata.domain,
        description=metadata.description,
        version=_NO_VERSION if metadata.version is None else metadata.version,
        custom_metadata_map={k: x for k, x in metadata.properties.items() if isinstance(x, str)},
    )


def type_name(dtype: DType) -> str:
    return f"tensor({_ELEMENT_NAMES.get(dtype.name, dtype.name)})"


def dtype_of(element_type: Any) -> DType:
    """Return the type that a NumPy type or one of ONNX's numbers stands for."""
    is_number = isinstance(element_type, int)
    dtype = _ELEMENT_TYPES.get(element_type) if is_number else np.dtype(element_type)
    if dtype is None or dtype not in _ELEMENT_TYPES.values():
        raise InputError(f"the element type {element_type} is not a real number type of NumPy's")
    return dtype


def element_number(dtype: DType) -> int:
    return {each: number for number, each in _ELEMENT_TYPES.items()}[dtype_of(dtype)]
