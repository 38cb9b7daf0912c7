"""Small ONNX models, written as expressions: `op.Relu(op.Conv(Input(x), weights, group=2))`.

An array or a list is a constant of the model, and `None` an input that is left out.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from onnx import ValueInfoProto, helper, numpy_helper

OPSET = 21


@dataclass(eq=False)
class Input:
    """`shape` is what the model declares. By default it leaves every size open."""

    array: np.ndarray
    name: str | None = None
    shape: tuple | None = None


@dataclass(eq=False)
class Call:
    op: str
    operands: tuple
    attributes: dict
    outputs: int


@dataclass(frozen=True)
class Result:
    call: Call
    position: int


def call(name, *operands, outputs=None, **attributes):
    """One result, or a list if `outputs` says how many. An attribute of `None` is left out."""
    node = Call(name, operands, attributes, outputs or 1)
    results = [Result(node, position) for position in range(node.outputs)]
    return results if outputs else results[0]


class _Operators:
    def __getattr__(self, name):
        return partial(call, name)


op = _Operators()


def build(*results, opset=OPSET):
    """A model whose outputs are "y0", "y1" and so on, and the arrays to run it on."""
    graph = helper.make_graph([], "test", [], [])
    names = {None: ""} | {result: f"y{position}" for position, result in enumerate(results)}
    feeds, written = {}, set()

    def name_of(value):
        if isinstance(value, Result):
            write(value.call)
            return names[value]
        key = value if isinstance(value, Input | None) else id(value)
        if key in names:
            return names[key]
        if isinstance(value, Input):
            name = names[key] = value.name or f"x{len(feeds)}"
            array = feeds[name] = np.asarray(value.array)
            shape = [None] * array.ndim if value.shape is None else value.shape
            graph.input.append(helper.make_tensor_value_info(name, onnx_type(array.dtype), shape))
        else:
            names[key] = f"c{len(graph.initializer)}"
            graph.initializer.append(numpy_helper.from_array(_as_array(value), names[key]))
        return names[key]

    def write(node):
        if node not in written:
            written.add(node)
            inputs = [name_of(operand) for operand in node.operands]
            outputs = [
                names.setdefault(Result(node, position), f"t{len(names)}")
                for position in range(node.outputs)
            ]
            graph.node.append(helper.make_node(node.op, inputs, outputs, **node.attributes))

    graph.output.extend(ValueInfoProto(name=name_of(result)) for result in results)
    imports = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=imports, ir_version=10), feeds


def typed_model(*results, dtype="float32", **options):
    """The model alone, with the one type that all its outputs have."""
    model, _ = build(*results, **options)
    for output in model.graph.output:
        output.type.tensor_type.elem_type = onnx_type(dtype)
    return model


def onnx_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _as_array(value):
    """Python's floats are float32, and its integers int64."""
    array = np.asarray(value)
    if isinstance(value, np.ndarray | np.generic):
        return array
    return array.astype(np.float32 if array.size and array.dtype.kind == "f" else np.int64)
