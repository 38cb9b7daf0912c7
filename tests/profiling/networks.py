"""Small models whose nodes have names, so that a test can say what should become of each."""

import numpy as np
import onnx

from tests.tflite.cases import conv
from tests.tflite.files import ACTIVATION, Network, floats

IMAGE = floats(1, 4, 12, 12)


def parsed(text, **constants):
    """Each node is named after its first output."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {text}')
    for name, value in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    for node in model.graph.node:
        node.name = f"/{node.output[0]}"
    return model


def residual_block():
    """Only fusion gives the second convolution a residual."""
    return parsed(
        """net (float[n, 4, h, w] x) => (float[n, 4, h, w] y) {
            first = Conv<pads = [1, 1, 1, 1]>(x, w1)
            normed = BatchNormalization(first, gamma, beta, beta, gamma)
            gate = Sigmoid(normed)
            swish = Mul(normed, gate)
            turned = Transpose<perm = [1, 0, 2, 3]>(w2)
            second = Conv(swish, turned)
            sum = Add(second, x)
            rectified = Relu(sum)
            unread = Neg(rectified)
            shape = Shape(x)
            same = Reshape(rectified, shape)
            y = Softsign(same)
        }""",
        w1=floats(4, 4, 3, 3) / 4,
        w2=floats(4, 4, 1, 1),
        gamma=floats(4, low=0.5),
        beta=floats(4),
    )


def tflite_block():
    """The network, and its output. Tensors are named by their index."""
    n = Network()
    x = n.input(IMAGE.transpose(0, 2, 3, 1).copy(), "x")
    first = conv(n, x, floats(4, 3, 3, 4) / 4, ACTIVATION.RELU)
    second = conv(n, first, floats(4, 1, 1, 4))
    total = n("ADD", second, first)
    y = n("TANH", n("MUL", total, floats(12, 1, 1) / 4))
    for name, ref in {"first": first, "second": second, "sum": total, "y": y}.items():
        n[ref].name = name
    return n, y


def tflite_file():
    n, y = tflite_block()
    return n.finish(y), n.feed


# A last bit of `rounded` is many turns of the sine. The branch reads the values around it.
AMPLIFYING = """net (float[256] x) => (float[256] y) <float huge = {1e9}, float zero = {0}> {
    rounded = Exp(x)
    angle = Mul(rounded, huge)
    wave = Sin(angle)
    top = ReduceMax<keepdims = 0>(x)
    positive = Greater(top, zero)
    chosen = If(positive) <
        then_branch = a () => (float[256] same) { same = Abs(wave) },
        else_branch = b () => (float[256] other) { other = Neg(wave) }
    >
    y = Softplus(chosen)
}"""
