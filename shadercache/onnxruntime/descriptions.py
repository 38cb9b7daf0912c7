"""What a session says about its model, in ONNX Runtime's words."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shadercache.graph.model import DType, Metadata, TensorInfo

_ELEMENT_NAMES = {"float32": "float", "float64": "double"}
_NO_VERSION = 2**63 - 1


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
        custom_metadata_map=dict(metadata.properties),
    )


def type_name(dtype: DType) -> str:
    return f"tensor({_ELEMENT_NAMES.get(dtype.name, dtype.name)})"
