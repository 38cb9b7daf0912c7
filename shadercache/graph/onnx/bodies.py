"""The function bodies by which ONNX defines some of its operators.

Looking one up imports all of `onnx`, which takes a second, so common operators have their own code.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from shadercache.errors import ModelError
from shadercache.graph.budget import Budget
from shadercache.graph.building import Builder
from shadercache.graph.element_types import code_of
from shadercache.graph.model import DType, Node
from shadercache.graph.onnx.nodes import NodeReader
from shadercache.graph.onnx.tensors import TensorReader


def has_body(node: Node) -> bool:
    return _schema(node) is not None


def _schema(node: Node) -> Any:
    if "." in node.op:  # of another domain
        return None
    from onnx import defs

    schema: Any = defs.get_schema(node.op, node.opset) if defs.has(node.op, node.opset) else None
    return (
        schema
        if schema and (schema.has_function or schema.has_context_dependent_function)
        else None
    )


def write_body(built: Builder, node: Node, dtypes: Mapping[str, DType]) -> None:
    """Add the body's nodes, if ONNX can give them."""
    from onnx import FunctionProto

    schema = _schema(node)
    try:
        body = FunctionProto.FromString(_serialised_body(schema, node, dtypes))
    except (RuntimeError, TypeError, ValueError) as error:
        raise ModelError(f"the {node} is malformed: {error}") from error
    if not body.node:  # It depends on the ranks of the inputs, which are not known yet.
        return
    reader = NodeReader(built, TensorReader(), Budget())
    defaults = reader.attributes(x.default_value for x in schema.attributes.values())
    reader.read_call(replace(node, attributes={**defaults, **node.attributes}), body)


def _serialised_body(schema: Any, node: Node, dtypes: Mapping[str, DType]) -> Any:
    from onnx import TypeProto, checker, helper

    call = helper.make_node(node.op, node.inputs, node.outputs, **node.attributes)
    context = checker.C.CheckerContext()
    context.ir_version, context.opset_imports = checker.IR_VERSION, {"": node.opset}  # type: ignore[attr-defined]
    try:
        checker.check_node(call, context)
    except checker.ValidationError as error:
        raise ValueError(str(error).splitlines()[0]) from error
    if schema.has_function:
        return schema.get_function_with_opset_version(
            _closest(schema.function_opset_versions, node)
        )
    types = [
        helper.make_tensor_type_proto(code_of(dtypes[name]), None) if name else TypeProto()
        for name in node.inputs
    ]
    return schema.get_context_dependent_function_with_opset_version(
        _closest(schema.context_dependent_function_opset_versions, node),
        call.SerializeToString(),
        [each.SerializeToString() for each in types],
    )


def _closest(versions: list[int], node: Node) -> int:
    """A body may be written in a later opset than its operator."""
    return max((version for version in versions if version <= node.opset), default=min(versions))
