"""Writes small TFLite files, and runs them on LiteRT for the right answer."""

from copy import copy
from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
ACTIVATION = schema.ActivationFunctionType


def floats(*shape, low=-2.0, high=2.0):
    """Different for each shape and range, and the same on each run."""
    generator = np.random.default_rng([*shape, round(1000 * abs(low + 3 * high))])
    return np.asarray(generator.uniform(low, high, shape), np.float32)


def ints(*values):
    return np.array(values, np.int32)


def options(kind, **fields):
    """`options("Conv2D", strideW=2)` is the schema's `Conv2DOptions`."""
    return getattr(schema, f"{kind}OptionsT")(**fields)


@dataclass(frozen=True)
class Ref:
    """A tensor of the file that is being written."""

    index: int


class Network:
    def __init__(self):
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.model = schema.ModelT(3, [], [self.graph], buffers=[schema.BufferT()])
        self.feed = {}

    def __getitem__(self, ref):
        return self.graph.tensors[ref.index]

    def tensor(self, dtype, shape=(), data=None, name=None):
        self.model.buffers.append(schema.BufferT(data and np.frombuffer(data, np.uint8)))
        tensor = schema.TensorT(list(shape), type_code(dtype), len(self.model.buffers) - 1)
        tensor.name = f"t{len(self.graph.tensors)}" if name is None else name
        self.graph.tensors.append(tensor)
        return Ref(len(self.graph.tensors) - 1)

    def input(self, array, name=None, open_axes=()):
        ref = self.tensor(array.dtype, array.shape, name=name)
        if open_axes:
            self[ref].shapeSignature = [
                -1 if axis in open_axes else extent for axis, extent in enumerate(array.shape)
            ]
        self.graph.inputs.append(ref.index)
        self.feed[self[ref].name] = array
        return ref

    def constant(self, value):
        array = np.asarray(value, {int: np.int32, float: np.float32}.get(type(value)))
        return self.tensor(array.dtype, array.shape, array.tobytes())

    def __call__(self, name, *operands, dtype="float32", outputs=None):
        """Add an operator. A last operand may be its options, or a custom operator's bytes."""
        operator = schema.OperatorT(len(self.model.operatorCodes))
        number = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        custom = name if number == schema.BuiltinOperator.CUSTOM else None
        version = 2 if name == "BROADCAST_TO" else 1  # the first that LiteRT has
        code = schema.OperatorCodeT(min(number, 127), custom, version, number)
        self.model.operatorCodes.append(code)
        if operands and isinstance(operands[-1], schema.StableHLOCompositeOptionsT):
            *operands, operator.builtinOptions2 = operands
            operator.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
        elif operands and (kind := type(operands[-1]).__name__).endswith("OptionsT"):
            *operands, operator.builtinOptions = operands
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind.removesuffix("T"))
        elif operands and isinstance(operands[-1], bytes):
            *operands, operator.customOptions = *operands[:-1], list(operands[-1])
        operator.inputs = [
            -1 if each is None else (each if isinstance(each, Ref) else self.constant(each)).index
            for each in operands
        ]
        results = [self.tensor(each) for each in outputs or [dtype]]
        operator.outputs = [ref.index for ref in results]
        self.graph.operators.append(operator)
        return results if outputs else results[0]

    def subgraph(self, like, write):
        """Add a subgraph whose inputs are like the tensors `like`, and return its number."""
        outer, inputs = self.graph, [copy(self[ref]) for ref in like]
        for tensor in inputs:
            tensor.buffer = 0
        self.graph = schema.SubGraphT(inputs, list(range(len(inputs))), operators=[])
        self.model.subgraphs.append(self.graph)
        number = len(self.model.subgraphs) - 1
        self.graph.outputs = [ref.index for ref in write(*map(Ref, self.graph.inputs))]
        self.graph = outer
        return number

    def quantise(self, ref, scale, zero_point=0, axis=0):
        scales, zero_points = np.broadcast_arrays(np.ravel(scale), zero_point)
        self[ref].quantization = schema.QuantizationParametersT(
            scale=scales.tolist(), zeroPoint=zero_points.tolist(), quantizedDimension=axis
        )
        return ref

    def finish(self, *outputs):
        """The file, with every shape stated as a converter would. LiteRT works those out."""
        self.graph.outputs = [ref.index for ref in outputs]
        computed = self.computed()
        has_open_axes = any(tensor.shapeSignature for tensor in self.graph.tensors)
        for index, array in computed.items():
            self.graph.tensors[index].shape = list(array.shape)
            if has_open_axes and array.dtype.kind == "f":
                self.graph.tensors[index].shapeSignature = [-1] * array.ndim
        return self.packed()

    def computed(self):
        interpreter = _invoked(self.packed(), self.feed, preserve=True)
        indices = [index for operator in self.graph.operators for index in operator.outputs]
        return {index: interpreter.get_tensor(index) for index in indices}

    def packed(self, *outputs):
        """The file as it stands, which LiteRT need not accept."""
        self.graph.outputs = [ref.index for ref in outputs] or self.graph.outputs
        return pack(self.model)


def type_code(dtype):
    return getattr(schema.TensorType, str(dtype).upper())


def pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def litert(content, feed, *, xnnpack=False):
    """Its outputs by name. Only XNNPACK has MediaPipe's operator; the rest need no delegate."""
    interpreter = _invoked(content, feed, xnnpack=xnnpack)
    outputs = interpreter.get_output_details()
    return {output["name"]: interpreter.get_tensor(output["index"]) for output in outputs}


def _invoked(content, feed, *, xnnpack=False, preserve=False):
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(
        model_content=content,
        num_threads=1,
        experimental_op_resolver_type=OpResolverType.AUTO if xnnpack else plain,
        experimental_preserve_all_tensors=preserve,
    )
    indices = {each["name"]: each["index"] for each in interpreter.get_input_details()}
    for name, array in feed.items():
        interpreter.resize_tensor_input(indices[name], array.shape)
    interpreter.allocate_tensors()
    for name, array in feed.items():
        interpreter.set_tensor(indices[name], array)
    interpreter.invoke()
    return interpreter
