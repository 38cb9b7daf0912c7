"""Writing an ONNX graph node by node, around published weights or random ones."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import helper, numpy_helper

from bench.models.reference import Tensors

Declared = Mapping[str, tuple[int, Sequence[int | str]]]
"""The element type and the axes of each of a graph's inputs or outputs."""

_ORT = "com.microsoft"


class GraphBuilder:
    """Nodes name the `weights` that they read, and the model holds only those."""

    opset = 17

    def __init__(self, weights: Tensors) -> None:
        self.weights = weights
        self._nodes: list[onnx.NodeProto] = []

    def add(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def contributed(
        self, operator: str, *inputs: str, outputs: Sequence[str] = (), **attributes: Any
    ) -> Sequence[str]:
        """Add one of ONNX Runtime's own operators."""
        outputs = outputs or [f"{operator}_{len(self._nodes)}"]
        self._nodes.append(helper.make_node(operator, inputs, outputs, domain=_ORT, **attributes))
        return outputs

    def split(self, x: str, sizes: Sequence[int], axis: int) -> list[str]:
        outputs = [f"{x}_part_{number}" for number in range(len(sizes))]
        inputs = [x, self.constant(sizes)]
        self._nodes.append(helper.make_node("Split", inputs, outputs, axis=axis))
        return outputs

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.int64) -> str:
        return self.add("Constant", value=numpy_helper.from_array(np.asarray(value, dtype)))

    def number(self, value: ArrayLike) -> str:
        return self.constant(value, np.float32)

    def reshape(self, x: str, *shape: int) -> str:
        return self.add("Reshape", x, self.constant(shape))

    def transpose(self, x: str, *order: int) -> str:
        return self.add("Transpose", x, perm=order)

    def unsqueeze(self, x: str, *axes: int) -> str:
        return self.add("Unsqueeze", x, self.constant(axes))

    def size(self, x: str, axis: int) -> str:
        """Return the length of one axis, read at run time, as a vector of one."""
        return self.unsqueeze(self.add("Gather", self.add("Shape", x), self.constant(axis)), 0)

    def model(self, name: str, inputs: Declared, outputs: Declared) -> onnx.ModelProto:
        graph = helper.make_graph(self._nodes, name, _declare(inputs), _declare(outputs))
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model_gen_version(graph, opset_imports=opsets)
        if any(node.domain for node in self._nodes):
            model.opset_import.append(helper.make_opsetid(_ORT, 1))
        used = {name for node in self._nodes for name in node.input} & self.weights.keys()
        # Added last, because each step above copies all that it is given.
        model.graph.initializer.extend(
            numpy_helper.from_array(self.weights[name], name) for name in sorted(used)
        )
        return model


class RandomNetwork(GraphBuilder):
    """A graph whose weights are drawn as it is written, the same ones every time."""

    def __init__(self) -> None:
        self._drawn: dict[str, NDArray[np.float32]] = {}
        self._generator = np.random.default_rng(0)
        super().__init__(self._drawn)

    def weight(self, *shape: int, deviation: float = 0.1, mean: float = 0) -> str:
        name, values = f"weight_{len(self._drawn)}", self._generator.random(shape, np.float32)
        self._drawn[name] = (values - 0.5) * (deviation * math.sqrt(12)) + mean
        return name

    def linear(self, x: str, depth: int, width: int, bias: bool = True) -> str:
        y = self.add("MatMul", x, self.weight(depth, width, deviation=depth**-0.5))
        return self.add("Add", y, self.weight(width)) if bias else y

    def gemm(self, x: str, depth: int, width: int) -> str:
        matrix = self.weight(width, depth, deviation=depth**-0.5)
        return self.add("Gemm", x, matrix, self.weight(width), transB=1)


def floats(*axes: int | str) -> tuple[int, Sequence[int | str]]:
    return onnx.TensorProto.FLOAT, axes


def integers(*axes: int | str) -> tuple[int, Sequence[int | str]]:
    return onnx.TensorProto.INT64, axes


def _declare(values: Declared) -> list[onnx.ValueInfoProto]:
    return [helper.make_tensor_value_info(name, *kind) for name, kind in values.items()]
