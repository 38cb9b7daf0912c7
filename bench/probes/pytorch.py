"""Running a graph of `bench.models.architectures` in eager PyTorch, one call for each node.

That gives PyTorch the same weights as the other runtimes, so its outputs can be checked. It gets
none of the fused attention that a model written for it might use.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import onnx
from onnx import helper, numpy_helper

torch: Any = import_module("torch")
functional = torch.nn.functional


def open_in_pytorch(model_file: str, device: str) -> Callable[[Any], Any]:
    torch.backends.cudnn.allow_tf32 = False  # The other runtimes compute in float32.
    torch.set_grad_enabled(False)
    graph = onnx.load(model_file).graph
    constants, steps = {each.name: each for each in graph.initializer}, []
    for node in graph.node:
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        if node.op_type == "Constant":
            constants[node.output[0]] = attributes["value"]
        elif node.op_type in _OPERATORS:
            steps.append((_OPERATORS[node.op_type], [*node.input], attributes, node.output[0]))
        else:
            raise NotImplementedError(f"the benchmark has no PyTorch form of {node.op_type}")
    # Sizes and axes stay on the host, since reading them back would stall the device.
    sizes = {name for node in graph.node if node.op_type in _TAKE_SIZES for name in node.input[1:]}
    known: dict[str, Any] = {"": None}
    for name, tensor in constants.items():
        array = numpy_helper.to_array(tensor)
        is_size = name in sizes or (array.ndim, array.dtype.kind) == (0, "i")
        known[name] = array.tolist() if is_size else torch.tensor(array, device=device)

    def run(inputs: Any) -> Any:
        values = known | {name: torch.from_numpy(x).to(device) for name, x in inputs.items()}
        for operator, operands, attributes, output in steps:
            values[output] = operator(*map(values.get, operands), **attributes)
        return {output.name: values[output.name].cpu().numpy() for output in graph.output}

    return run


def _padded(x: Any, pads: Any, value: float = 0) -> tuple[Any, Any]:
    """Return the input and the padding to ask for, which PyTorch needs equal on both sides."""
    before, after = pads[: len(pads) // 2], pads[len(pads) // 2 :]
    if before == after:
        return x, before
    pairs = zip(before[::-1], after[::-1], strict=True)
    return functional.pad(x, [n for pair in pairs for n in pair], value=value), 0


def _conv(x: Any, kernel: Any, bias: Any = None, *, strides: Any = 1, **others: Any) -> Any:
    x, padding = _padded(x, others.get("pads", [0, 0] * (x.ndim - 2)))
    convolve = functional.conv1d if x.ndim == 3 else functional.conv2d
    return convolve(
        x, kernel, bias, strides, padding, others.get("dilations", 1), others.get("group", 1)
    )


def _max_pool(x: Any, *, kernel_shape: Any, pads: Any, strides: Any = 1) -> Any:
    x, padding = _padded(x, pads, -torch.inf)
    return functional.max_pool2d(x, kernel_shape, strides, padding)


def _resize(x: Any, _: Any, scales: Any, sizes: Any = None, **attributes: Any) -> Any:
    mode = "bilinear" if attributes.get("mode") == b"linear" else "nearest"
    return functional.interpolate(x, sizes and sizes[2:], scales and scales[2:], mode)


def _unsqueeze(x: Any, axes: Any) -> Any:
    for axis in axes:
        x = x.unsqueeze(axis)
    return x


_TAKE_SIZES = {"Expand", "ReduceMean", "Reshape", "Resize", "Squeeze", "Unsqueeze"}
_OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": torch.add,
    "Cast": lambda x, to: x.to({onnx.TensorProto.BOOL: torch.bool}[to]),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _conv,
    "ConvTranspose": lambda *operands, strides, **_: functional.conv_transpose2d(
        *operands, stride=strides
    ),
    "Div": torch.div,
    "Erf": torch.erf,
    "Expand": lambda x, shape: x.expand(shape),
    "Gather": lambda x, index, axis=0: x[(slice(None),) * axis + (index,)],
    "Gelu": functional.gelu,
    "Gemm": lambda x, matrix, bias, **_: functional.linear(x, matrix, bias),
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "HardSigmoid": lambda x, alpha: (alpha * x + 0.5).clamp_(0, 1),
    "HardSwish": functional.hardswish,
    "IsNaN": torch.isnan,
    "LayerNormalization": lambda x, scale, bias: functional.layer_norm(x, scale.shape, scale, bias),
    "MatMul": torch.matmul,
    "MaxPool": _max_pool,
    "Mul": torch.mul,
    "ReduceMean": lambda x, axes, **_: x.mean(axes, keepdim=True),
    "Relu": torch.relu,
    "Reshape": torch.reshape,
    "Resize": _resize,
    "Sigmoid": torch.sigmoid,
    "Softmax": lambda x: x.softmax(-1),
    "Squeeze": torch.squeeze,
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": _unsqueeze,
    "Where": torch.where,
}
