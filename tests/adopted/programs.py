"""A small model and a kernel, which compile quickly."""

import numpy as np

import shadercache as sc
from tests.operators.building import Input, build, onnx_type, op

DOUBLE = sc.Kernel(
    "fn run(i: i32) { y[i] = 2.0 * x[i]; }", reads={"x": "f32"}, writes={"y": "f32"}, name="double"
)


def negation():
    model, _ = build(op.Neg(Input(np.zeros((2, 3), np.float32), "x", (None, None))))
    model.graph.output[0].type.tensor_type.elem_type = onnx_type("float32")
    return model


def negate(model, x):
    (y,) = model.run(x, on_device=True).values()
    return y
