"""ResNet-18, from timm's weights."""

from functools import cache
from itertools import product
from pathlib import Path

from onnx import TensorProto
from safetensors.numpy import load_file

from bench.models.building import GraphBuilder
from bench.models.downloads import from_graph, from_hub


@cache
def fetch() -> Path:
    """Batch normalisation is left in, so that folding it is the runtime's job."""
    net = _ResNet(load_file(from_hub("timm/resnet18.a1_in1k", "model.safetensors")))
    x = net.add("Relu", net.convolve("pixels", "conv1", "bn1", stride=2))
    x = net.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, block in product((1, 2, 3, 4), (0, 1)):
        stride = 2 if stage > 1 and block == 0 else 1
        x = net.residual_block(x, f"layer{stage}.{block}", stride)
    x = net.add("Flatten", net.add("GlobalAveragePool", x))
    net.add("Gemm", x, "fc.weight", "fc.bias", output="logits", transB=1)
    inputs = {"pixels": (TensorProto.FLOAT, ("batch", 3, "height", "width"))}
    outputs = {"logits": (TensorProto.FLOAT, ("batch", 1000))}
    return from_graph("resnet18", net.model("resnet18", inputs, outputs))


class _ResNet(GraphBuilder):
    def convolve(self, x: str, convolution: str, norm: str, stride: int) -> str:
        kernel = f"{convolution}.weight"
        size = self.weights[kernel].shape[-1]
        window = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
        x = self.add("Conv", x, kernel, **window)
        parts = ("weight", "bias", "running_mean", "running_var")
        return self.add("BatchNormalization", x, *(f"{norm}.{part}" for part in parts))

    def residual_block(self, x: str, name: str, stride: int) -> str:
        y = self.add("Relu", self.convolve(x, f"{name}.conv1", f"{name}.bn1", stride))
        y = self.convolve(y, f"{name}.conv2", f"{name}.bn2", stride=1)
        if stride > 1:
            x = self.convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.add("Relu", self.add("Add", y, x))
