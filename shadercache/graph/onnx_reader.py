"""From ONNX's protobuf messages to a graph."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from shadercache.errors import ModelError, UnsupportedModelError
from shadercache.graph.model import OPSETS, Array, Graph, Node, TensorInfo
from shadercache.graph.onnx_tensors import TensorReader, dtype_of
from shadercache.graph.ordering import in_order

if TYPE_CHECKING:
    from onnx import AttributeProto, ModelProto, NodeProto, ValueInfoProto

_STANDARD_DOMAINS = ("", "ai.onnx")
_CONSTANT_TYPES = {
    "value": None,
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


def read_onnx(message: "ModelProto", content: bytes, name: str, folder: Path | None) -> Graph:
    digest = hashlib.sha256(content)
    tensors = TensorReader(folder, digest.update)
    graph = message.graph
    constants = {tensor.name: tensors.read(tensor) for tensor in graph.initializer}
    inputs = tuple(_tensor_info(value) for value in graph.input if value.name not in constants)
    outputs = tuple(_tensor_info(value) for value in graph.output)
    if not outputs:
        raise ModelError(f"{name!r} has no outputs")
    nodes, opset = [], _opset(message)
    for node in (_node(each, tensors, opset) for each in graph.node):
        if (value := _constant(node)) is None:
            nodes.append(node)
        else:
            constants[node.outputs[0]] = value
    given = {*constants, *(value.name for value in inputs)}
    ordered = in_order(nodes, given, [value.name for value in outputs])
    files = tuple(sorted(tensors.files))
    return Graph(name, digest.hexdigest(), inputs, outputs, ordered, constants, files)


def _opset(message: "ModelProto") -> int:
    versions = [each.version for each in message.opset_import if each.domain in _STANDARD_DOMAINS]
    opset = max(versions, default=OPSETS[-1])
    if opset not in OPSETS:
        raise UnsupportedModelError(
            f"the model uses opset {opset}, and opsets {OPSETS[0]} to {OPSETS[-1]} are supported; "
            "convert it with onnx.version_converter"
        )
    return opset


def _tensor_info(value: "ValueInfoProto") -> TensorInfo:
    kind = value.type.WhichOneof("value")
    if kind != "tensor_type":
        raise UnsupportedModelError(f"{value.name!r} is not a tensor, but of {kind or 'no type'}")
    tensor = value.type.tensor_type
    # Exporters mark an open axis by a name, by nothing, or by -1.
    shape = tuple(
        axis.dim_value if axis.HasField("dim_value") and axis.dim_value >= 0
        else axis.dim_param or None
        for axis in tensor.shape.dim
    )  # fmt: skip
    dtype = dtype_of(tensor.elem_type, repr(value.name))
    return TensorInfo(value.name, dtype, shape if tensor.HasField("shape") else None)


def _node(node: "NodeProto", tensors: TensorReader, opset: int) -> Node:
    op = node.op_type if node.domain in _STANDARD_DOMAINS else f"{node.domain}.{node.op_type}"
    if not (op.isascii() and op.isprintable()):
        op = repr(op)
    outputs = _without_trailing_gaps(list(node.output))
    if not outputs:
        raise ModelError(f"the {op} node {node.name!r} has no outputs")
    attributes = {each.name: _attribute(each, tensors) for each in node.attribute}
    return Node(op, _without_trailing_gaps(list(node.input)), outputs, attributes, node.name, opset)


def _without_trailing_gaps(names: list[str]) -> tuple[str, ...]:
    while names and not names[-1]:
        names.pop()
    return tuple(names)


def _attribute(attribute: "AttributeProto", tensors: TensorReader) -> Any:
    """The value, or `None` for the kinds that only unsupported operators have."""
    match attribute.type:
        case attribute.FLOAT:
            return attribute.f
        case attribute.INT:
            return attribute.i
        case attribute.STRING:
            return attribute.s.decode(errors="replace")
        case attribute.TENSOR:
            return tensors.read(attribute.t)
        case attribute.FLOATS:
            return tuple(attribute.floats)
        case attribute.INTS:
            return tuple(attribute.ints)
    return None


def _constant(node: Node) -> Array | None:
    if node.op == "Constant":
        for form, dtype in _CONSTANT_TYPES.items():
            if form in node.attributes:
                return np.asarray(node.attributes[form], dtype)
    return None
