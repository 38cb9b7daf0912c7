"""Writing an ONNX graph node by node, for weights that are published without one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from bench.models.reference import Tensors

Declared = Mapping[str, tuple[int, Sequence[int | str]]]
"""The element type and the axes of each of a graph's inputs or outputs."""

_OPSET = 17


class GraphBuilder:
    """Nodes name the `weights` that they read, and the model holds only those."""

    def __init__(self, weights: Tensors) -> None:
        self.weights = weights
        self._nodes: list[onnx.NodeProto] = []

    def add(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def split(self, x: str, sizes: Sequence[int], axis: int) -> list[str]:
        outputs = [f"{x}_part_{number}" for number in range(len(sizes))]
        inputs = [x, self.constant(sizes)]
        self._nodes.append(helper.make_node("Split", inputs, outputs, axis=axis))
        return outputs

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.int64) -> str:
        return self.add("Constant", value=numpy_helper.from_array(np.asarray(value, dtype)))

    def model(self, name: str, inputs: Declared, outputs: Declared) -> onnx.ModelProto:
        graph = helper.make_graph(self._nodes, name, _declare(inputs), _declare(outputs))
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model_gen_version(graph, opset_imports=opsets)
        used = {name for node in self._nodes for name in node.input} & self.weights.keys()
        # Added last, because each step above copies all that it is given.
        model.graph.initializer.extend(
            numpy_helper.from_array(self.weights[name], name) for name in sorted(used)
        )
        return model


def _declare(values: Declared) -> list[onnx.ValueInfoProto]:
    return [helper.make_tensor_value_info(name, *kind) for name, kind in values.items()]
