"""From an ONNX file's content to a graph."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from shadercache.errors import ModelError, UnsupportedModelError
from shadercache.graph.budget import Budget
from shadercache.graph.building import Builder
from shadercache.graph.element_types import dtype_of
from shadercache.graph.limits import check_node_count, memory_as_limit
from shadercache.graph.lookalikes import describe
from shadercache.graph.model import UNDECLARED, Graph, Metadata, TensorInfo
from shadercache.graph.onnx.nibbles import guard_nibbles
from shadercache.graph.onnx.nodes import NodeReader, opset_of
from shadercache.graph.onnx.ordering import in_order
from shadercache.graph.onnx.schema import parse_model
from shadercache.graph.onnx.tensors import TensorReader, text
from shadercache.graph.onnx.wire import lift_weights
from shadercache.graph.sequences import sequence_names
from shadercache.system.threads import in_background

if TYPE_CHECKING:
    from onnx import ModelProto, ValueInfoProto


@memory_as_limit()
def read_onnx(content: memoryview, name: str, path: Path | None) -> Graph:
    # A large file takes as long to hash as protobuf does to import, and hashing frees the GIL.
    hashing = in_background(hashlib.sha256, content)
    rest, lifted = lift_weights(content)
    message = parse_model(rest)
    if message is None:
        found = describe(bytes(content))
        raise ModelError(f"{name!r} is not a readable ONNX or TFLite model: {found}")
    graph = message.graph
    check_node_count(len(graph.node))
    if not graph.output:
        raise ModelError(f"{name!r} has no outputs")
    initialised = {tensor.name for tensor in graph.initializer}
    inputs = tuple(_tensor_info(value) for value in graph.input if value.name not in initialised)
    outputs = tuple(map(_output_info, graph.output))
    input_names = {value.name for value in inputs}

    digest = hashing.result()
    tensors = TensorReader(path, digest.update)
    mentioned = (name for node in graph.node for name in (*node.input, *node.output))
    built = Builder((*initialised, *input_names, *(value.name for value in outputs), *mentioned))
    NodeReader(built, tensors, Budget(len(content)), message.functions).read_graph(
        graph, opset_of(message.opset_import), lifted
    )
    nodes = in_order(built.nodes, {*built.constants, *input_names}, [y.name for y in outputs])
    if sequences := sequence_names(nodes).intersection(y.name for y in outputs):
        raise _sequence_at_the_border(min(sequences))
    if tensors.nibbles:
        nodes = guard_nibbles(nodes, built.constants, tensors.nibbles, outputs)
    return Graph(
        name,
        digest.hexdigest(),
        inputs,
        outputs,
        nodes,
        built.constants,
        files=tuple(sorted(tensors.files)),
        fixed_inputs=tuple(value.name for value in graph.input if value.name in initialised),
        metadata=_metadata(message),
        file_bytes=len(content),
        external_bytes=tensors.external_bytes,
    )


def _metadata(message: "ModelProto") -> Metadata:
    return Metadata(
        producer=_prose(message.producer_name),
        domain=_prose(message.domain),
        description=_prose(message.doc_string),
        graph_name=_prose(message.graph.name),
        graph_description=_prose(message.graph.doc_string),
        version=message.model_version if message.HasField("model_version") else None,
        properties={_prose(each.key): _prose(each.value) for each in message.metadata_props},
    )


def _prose(field: str | bytes) -> str:
    """A description in another encoding is no reason to refuse a model."""
    return field.decode(errors="replace") if isinstance(field, bytes) else field


def _output_info(value: "ValueInfoProto") -> TensorInfo:
    """A name alone is the usual way to expose an intermediate value."""
    if value.type.WhichOneof("value") is None:
        return TensorInfo(text(value.name), UNDECLARED, None)
    return _tensor_info(value)


def _sequence_at_the_border(name: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"{name!r} is not a tensor, but a sequence, which is supported only inside a model; "
        "export the model with tensors as its inputs and outputs"
    )


def _tensor_info(value: "ValueInfoProto") -> TensorInfo:
    kind = value.type.WhichOneof("value")
    if kind == "sequence_type":
        raise _sequence_at_the_border(value.name)
    if kind != "tensor_type":
        raise UnsupportedModelError(f"{value.name!r} is not a tensor, but of {kind or 'no type'}")
    tensor = value.type.tensor_type
    # Exporters mark an open axis by a name, by nothing, or by -1.
    shape = tuple(
        axis.dim_value if axis.HasField("dim_value") and axis.dim_value >= 0
        else text(axis.dim_param) or None
        for axis in tensor.shape.dim
    )  # fmt: skip
    dtype = dtype_of(tensor.elem_type, repr(value.name))
    return TensorInfo(text(value.name), dtype, shape if tensor.HasField("shape") else None)
