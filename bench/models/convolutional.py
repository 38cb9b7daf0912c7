"""Convolutional networks with random weights, in the form that their exporters give them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import onnx

from bench.models.building import RandomNetwork, floats

_RESNET_50 = (3, 4, 6, 3)
_CLASSES = 21
# With less, the input fades away before it reaches the output. With more, a sigmoid saturates.
_GAIN = 1.5


class _Features(NamedTuple):
    name: str
    channels: int


def resnet50(
    batch: int, side: int = 224, width: int = 64, blocks: Sequence[int] = _RESNET_50
) -> onnx.ModelProto:
    """PyTorch's exporter has folded each batch normalisation into its convolution."""
    net = _TorchNetwork()
    x = net.backbone(width, blocks, dilations=(1, 1, 1, 1))
    pooled = net.reshape(net.mean(x).name, batch, x.channels)
    outputs = {net.gemm(pooled, x.channels, 1000): floats(batch, 1000)}
    return net.model("resnet50", {"pixels": floats(batch, 3, side, side)}, outputs)


def deeplabv3(
    side: int = 520, width: int = 64, blocks: Sequence[int] = _RESNET_50
) -> onnx.ModelProto:
    """Torchvision's, on a ResNet-50 whose last two stages dilate where they would stride."""
    net, channels = _TorchNetwork(), 4 * width
    x = net.backbone(width, blocks, dilations=(1, 1, 2, 4))
    branches = [net.relu(net.conv(x, channels))]
    branches += [net.relu(net.conv(x, channels, 3, dilation=rate)) for rate in (12, 24, 36)]
    branches.append(net.resize(net.relu(net.conv(net.mean(x), channels)), math.ceil(side / 8)))
    x = net.relu(net.conv(net.concat(branches), channels))
    x = net.resize(net.conv(net.relu(net.conv(x, channels, 3)), _CLASSES), side)
    outputs = {x.name: floats(1, _CLASSES, side, side)}
    return net.model("deeplabv3", {"pixels": floats(1, 3, side, side)}, outputs)


def text_detector(width: int = 48, blocks: Sequence[int] = (2, 3, 5, 3)) -> onnx.ModelProto:
    """By default the layers of PP-OCRv6's small detector. Sides are any multiples of 32."""
    net = _PaddleNetwork()
    x, levels = net.stem(width), []
    for stage, count in enumerate(blocks):
        for block in range(count):
            is_gated = block < count - 1 and block % 2 == bool(stage)
            x = net.block(x, stride=2 if stage and not block else 1, is_gated=is_gated)
        levels.append(x)
    x = net.relu(net.conv(net.pyramid(levels[::-1], 2 * width), width // 2, 3))
    x = net.apply("Sigmoid", net.enlarge(net.relu(net.enlarge(x, width // 2)), 1))
    outputs = {x.name: floats("batch", 1, "height", "width")}
    return net.model("detector", {"pixels": floats("batch", 3, "height", "width")}, outputs)


class _Convolutions(RandomNetwork):
    def conv(
        self,
        x: _Features,
        channels: int,
        size: int = 1,
        stride: int = 1,
        dilation: int = 1,
        group: int = 1,
        bias: bool = True,
    ) -> _Features:
        depth, padding = x.channels // group, dilation * (size - 1)
        kernel = self.weight(channels, depth, size, size, deviation=math.sqrt(_GAIN / depth) / size)
        pads = [padding // 2] * 2 + [padding - padding // 2] * 2
        window: dict[str, Any] = {
            "strides": [stride] * 2,
            "dilations": [dilation] * 2,
            "pads": pads,
        }
        name = self.biased("Conv", x.name, kernel, channels * bias, group=group, **window)
        return _Features(name, channels)

    def biased(self, operator: str, x: str, kernel: str, biases: int, **attributes: Any) -> str:
        return self.add(operator, x, kernel, self.weight(biases), **attributes)

    def apply(self, operator: str, x: _Features, *others: str, **attributes: Any) -> _Features:
        return _Features(self.add(operator, x.name, *others, **attributes), x.channels)

    def relu(self, x: _Features) -> _Features:
        return self.apply("Relu", x)

    def concat(self, parts: Sequence[_Features]) -> _Features:
        joined = self.add("Concat", *(part.name for part in parts), axis=1)
        return _Features(joined, sum(part.channels for part in parts))


class _TorchNetwork(_Convolutions):
    opset = 20

    def backbone(self, width: int, blocks: Sequence[int], dilations: Sequence[int]) -> _Features:
        x = self.relu(self.conv(_Features("pixels", 3), width, 7, stride=2))
        x = self.apply("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage, (count, dilation) in enumerate(zip(blocks, dilations, strict=True)):
            stride = 2 if stage and dilation == 1 else 1
            x = self._bottleneck(x, width << stage, stride, max(dilation // 2, 1))
            for _ in range(count - 1):
                x = self._bottleneck(x, width << stage, 1, dilation)
        return x

    def mean(self, x: _Features) -> _Features:
        return self.apply("ReduceMean", x, self.constant([-1, -2]))

    def resize(self, x: _Features, side: int) -> _Features:
        sizes = self.constant([1, x.channels, side, side])
        return self.apply("Resize", x, "", "", sizes, mode="linear")

    def _bottleneck(self, x: _Features, width: int, stride: int, dilation: int) -> _Features:
        y = self.relu(self.conv(self.relu(self.conv(x, width)), width, 3, stride, dilation))
        y = self.conv(y, 4 * width)
        shortcut = x if x.channels == y.channels else self.conv(x, y.channels, stride=stride)
        return self.relu(self.apply("Add", y, shortcut.name))


class _PaddleNetwork(_Convolutions):
    """Paddle's exporter writes a bias as an `Add`, and GELU as its definition."""

    def biased(self, operator: str, x: str, kernel: str, biases: int, **attributes: Any) -> str:
        y = self.add(operator, x, kernel, **attributes)
        return self.add("Add", y, self.weight(1, biases, 1, 1)) if biases else y

    def stem(self, width: int) -> _Features:
        x = self.relu(self.conv(_Features("pixels", 3), width // 2, 3, stride=2))
        detail = self.relu(self.conv(self.relu(self.conv(x, width // 4, 2)), width // 2, 2))
        pooled = self.apply("MaxPool", x, kernel_shape=[2, 2], pads=[0, 0, 1, 1])
        x = self.relu(self.conv(self.concat([pooled, detail]), width // 2, 3, stride=2))
        return self.relu(self.conv(x, width))

    def block(self, x: _Features, stride: int, is_gated: bool) -> _Features:
        x = self.conv(x, x.channels, 3, stride, group=x.channels)
        if is_gated:
            x = self._excite(x, self.apply("ReduceMean", x, axes=[2, 3]), slope=1 / 6)
        y = self.conv(x, 2 * x.channels)
        gate = self.add("Erf", self.add("Div", y.name, self.number(math.sqrt(2))))
        y = self.apply("Mul", y, self.add("Add", gate, self.number(1)))
        y = self.conv(self.apply("Mul", y, self.number(0.5)), stride * x.channels)
        return self.apply("Add", x, y.name) if stride == 1 else y

    def pyramid(self, levels: Sequence[_Features], channels: int) -> _Features:
        """Merge the levels, coarsest first, at the resolution of the last."""
        merged = [self._lateral(level, channels) for level in levels]
        for i in range(1, len(merged)):
            merged[i] = self.apply("Add", merged[i], self._repeat(merged[i - 1], 2).name)
        wide = [self.conv(x, channels, 7, group=channels) for x in merged]
        *coarse, finest = (self._lateral(x, channels // 4) for x in wide)
        enlarged = [self._repeat(x, 2 ** (len(coarse) - i)) for i, x in enumerate(coarse)]
        return self.concat([*enlarged, finest])

    def enlarge(self, x: _Features, channels: int) -> _Features:
        kernel = self.weight(x.channels, channels, 2, 2, deviation=0.1 * x.channels**-0.5)
        name = self.biased("ConvTranspose", x.name, kernel, channels, strides=[2, 2])
        return _Features(name, channels)

    def _lateral(self, x: _Features, channels: int) -> _Features:
        x = self.conv(x, channels, bias=False)
        excited = self._excite(x, self.apply("GlobalAveragePool", x), slope=0.2)
        return self.apply("Add", x, excited.name)

    def _excite(self, x: _Features, mean: _Features, slope: float) -> _Features:
        scale = self.conv(self.relu(self.conv(mean, x.channels // 4)), x.channels)
        return self.apply("Mul", x, self.add("HardSigmoid", scale.name, alpha=slope))

    def _repeat(self, x: _Features, times: int) -> _Features:
        nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self.apply("Resize", x, "", self.number([1, 1, times, times]), **nearest)
