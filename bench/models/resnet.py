"""ResNet-18 as an ONNX graph, from weights that are published without one."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper


def resnet18(weights: Mapping[str, NDArray[Any]]) -> onnx.ModelProto:
    """Batch normalisation is left in, so that folding it is the runtime's job."""
    layers = _Layers(weights)
    x = layers.add("Relu", [layers.convolve("pixels", "conv1", "bn1", stride=2)])
    x = layers.add("MaxPool", [x], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, block in product((1, 2, 3, 4), (0, 1)):
        stride = 2 if stage > 1 and block == 0 else 1
        x = layers.residual_block(x, f"layer{stage}.{block}", stride)
    x = layers.add("Flatten", [layers.add("GlobalAveragePool", [x])])
    layers.nodes.append(helper.make_node("Gemm", [x, "fc.weight", "fc.bias"], ["logits"], transB=1))

    used = {name for node in layers.nodes for name in node.input}
    picture = ("batch", 3, "height", "width")
    graph = helper.make_graph(
        layers.nodes,
        "resnet18",
        [helper.make_tensor_value_info("pixels", TensorProto.FLOAT, picture)],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 1000])],
        [numpy_helper.from_array(weights[name], name) for name in sorted(used & weights.keys())],
    )
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])


class _Layers:
    def __init__(self, weights: Mapping[str, NDArray[Any]]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self._weights = weights

    def add(self, operator: str, inputs: Sequence[str], **attributes: Any) -> str:
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def convolve(self, x: str, convolution: str, norm: str, stride: int) -> str:
        kernel = f"{convolution}.weight"
        padding = self._weights[kernel].shape[-1] // 2
        x = self.add("Conv", [x, kernel], strides=[stride] * 2, pads=[padding] * 4)
        statistics = [
            f"{norm}.{part}" for part in ("weight", "bias", "running_mean", "running_var")
        ]
        return self.add("BatchNormalization", [x, *statistics])

    def residual_block(self, x: str, name: str, stride: int) -> str:
        y = self.add("Relu", [self.convolve(x, f"{name}.conv1", f"{name}.bn1", stride)])
        y = self.convolve(y, f"{name}.conv2", f"{name}.bn2", stride=1)
        if stride > 1:
            x = self.convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.add("Relu", [self.add("Add", [y, x])])
