"""A network to measure with no download: the layers of MediaPipe's selfie segmentation.

Its weights are seeded noise, so it costs what the real one costs but finds no person.
"""

from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

from shadercache.graph import Array

# The encoder halves a picture four times, and the decoder's doublings must meet it exactly.
_SIZE_STEP = 16
# Centres a photograph's logits on zero, where the sigmoid hides no error.
_MASK_BIAS = -27.7


class _Features(NamedTuple):
    name: str
    channels: int


def segmentation_network(height: int = 256, width: int = 256) -> onnx.ModelProto:
    """Takes "input", (1, 3, height, width) in [0, 1], and gives "mask", (1, 1, height, width)."""
    if any(side <= 0 or side % _SIZE_STEP for side in (height, width)):
        raise ValueError(f"{height} x {width} is not a positive multiple of {_SIZE_STEP} each way")
    net = _Layers()
    half = net.conv(_Features("input", 3), 16, "HardSwish", kernel=3, stride=2)
    quarter = net.bottleneck(half, 16, 16, "Relu", kernel=3, stride=2, squeezed=8)
    eighth = net.bottleneck(quarter, 72, 24, "Relu", kernel=3, stride=2)
    eighth = net.bottleneck(eighth, 88, 24, "Relu", kernel=3)
    x = net.bottleneck(eighth, 96, 32, "HardSwish", kernel=5, stride=2, squeezed=24)
    for expanded in (128, 128, 96, 96):
        x = net.bottleneck(x, expanded, 32, "HardSwish", kernel=5, squeezed=expanded // 4)

    context = net.conv(net.apply("GlobalAveragePool", x), 128, "Sigmoid")
    x = net.apply("Mul", net.conv(x, 128, "Relu"), context)
    for skipped in (eighth, quarter, half):
        x = net.decoder_stage(x, skipped)
    net.mask(x)

    graph = helper.make_graph(
        net.nodes,
        "segmentation",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, (1, 3, height, width))],
        [helper.make_tensor_value_info("mask", TensorProto.FLOAT, (1, 1, height, width))],
        net.constants,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


class _Layers:
    """Collects the nodes and weights of the layers that are asked for."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._random = np.random.default_rng(0)

    def bottleneck(
        self,
        x: _Features,
        expanded: int,
        channels: int,
        activation: str,
        *,
        kernel: int,
        stride: int = 1,
        squeezed: int | None = None,
    ) -> _Features:
        """MobileNetV3's block: expand, filter each channel, squeeze and excite, project."""
        y = self.conv(x, expanded, activation)
        y = self.conv(y, expanded, activation, kernel=kernel, stride=stride, groups=expanded)
        if squeezed:
            y = self.apply("Mul", y, self.gate(y, squeezed))
        y = self.conv(y, channels)
        return self.apply("Add", y, x) if stride == 1 else y

    def decoder_stage(self, x: _Features, skipped: _Features) -> _Features:
        """Double the size, and mix in the encoder's features of that size."""
        channels = skipped.channels
        doubled = self.node("Resize", [x.name, "", self.constant([1, 1, 2, 2])], mode="linear")
        x = self.conv(_Features(doubled, x.channels), channels)
        gate = self.gate(self.apply("Add", skipped, x), channels)
        x = self.conv(self.apply("Add", self.apply("Mul", skipped, gate), x), channels, "Relu")
        return self.apply("Add", x, self.conv(x, channels, "Relu", kernel=3, groups=channels))

    def gate(self, x: _Features, squeezed: int) -> _Features:
        summary = self.conv(self.apply("GlobalAveragePool", x), squeezed, "Relu")
        return self.conv(summary, x.channels, "Sigmoid")

    def mask(self, x: _Features) -> None:
        # The four taps nearly agree, or the mask would be a chequerboard whatever the picture.
        taps = self._random.normal(1, 0.05, (x.channels, 1, 2, 2))
        weights = self.weights((x.channels, 1, 1, 1), fan_in=1)
        operands = [x.name, self.constant(weights * taps), self.constant([_MASK_BIAS])]
        logits = self.node("ConvTranspose", operands, strides=[2, 2])
        self.nodes.append(helper.make_node("Sigmoid", [logits], ["mask"]))

    def conv(
        self,
        x: _Features,
        channels: int,
        activation: str | None = None,
        *,
        kernel: int = 1,
        stride: int = 1,
        groups: int = 1,
    ) -> _Features:
        depth = x.channels // groups
        weights = self.weights((channels, depth, kernel, kernel), fan_in=depth * kernel**2)
        bias = self._random.normal(0, 0.1, channels)
        before = (kernel - stride) // 2
        after = kernel - stride - before
        name = self.node(
            "Conv",
            [x.name, self.constant(weights), self.constant(bias)],
            kernel_shape=[kernel, kernel],
            strides=[stride, stride],
            pads=[before, before, after, after],
            group=groups,
        )
        return _Features(self.node(activation, [name]) if activation else name, channels)

    def apply(self, operator: str, *operands: _Features) -> _Features:
        return _Features(self.node(operator, [x.name for x in operands]), operands[0].channels)

    def node(self, operator: str, inputs: list[str], **attributes: Any) -> str:
        name = f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def weights(self, shape: tuple[int, ...], fan_in: int) -> Array:
        """He's scaling keeps the signal alive through fifty layers, so each one shapes the mask."""
        return self._random.normal(0, np.sqrt(2 / fan_in), shape)

    def constant(self, values: ArrayLike) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, np.float32), name))
        return name
