"""A run reuses the plans, buffers and uploads of earlier ones, and must never show it."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import shadercache as sc
from bench.models import llama
from tests.operators.building import Input, op, typed_model
from tests.operators.comparing import assert_close, onnx_runtime
from tests.operators.drawing import drawn

CHANNELS = 5


def _by_length(x, length):
    """An `If` that takes one branch for short inputs, and the other for long ones."""
    branches = {
        f"{name}_branch": helper.make_graph(
            [helper.make_node(operator, [x.name], [name])],
            name,
            [],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None)],
        )
        for name, operator in (("then", "Neg"), ("else", "Abs"))
    }
    return op.If(op.Less(length, 4), **branches)


def _drawn_model(draw):
    """Every value has the shape of the inputs `a` and `b`: a batch, a length and the channels."""
    a, b = (Input(np.zeros((1, 1, CHANNELS), np.float32), name) for name in "ab")
    shift, index = Input(np.int64([0]), "shift"), Input(np.int64([0]), "index")
    length = op.Gather(op.Shape(a), np.int64(1))
    steps = op.Range(np.int64(0), length, np.int64(1))
    values = [a, b, op.Sub(a, b)]
    for _ in range(draw.integer(2, 10)):
        x, y = draw.choice(*values[::-1]), draw.choice(*values)
        joined = op.Concat(x, y, axis=1)
        by_data = op.ArgMax(op.Gather(op.Reshape(a, [-1]), [0, 1]))
        starts = (shift, op.Div(op.Unsqueeze(length, [0]), 2), by_data)
        start = draw.choice(*starts)
        candidates = (
            op.Sub(x, y),
            op.Identity(x),
            op.Tanh(op.MatMul(x, draw.array([CHANNELS, CHANNELS]))),
            op.MatMul(op.Softmax(op.MatMul(x, op.Transpose(y, perm=[0, 2, 1]))), y),
            op.Slice(joined, start, op.Add(start, length), [1]),
            op.Add(x, op.Sin(op.Unsqueeze(op.Cast(steps, to=TensorProto.FLOAT), [1]))),
            op.Div(x, op.Cast(length, to=TensorProto.FLOAT)),
            op.Gather(x, op.Sub(op.Sub(length, 1), steps), axis=1),
            op.Mul(x, op.Gather(y, index, axis=1)),
            op.ScatterND(x, [[0]], op.Gather(y, [-1])),
            op.Expand(op.ReduceMax(x, [draw.axis(3)]), op.Shape(y)),
            op.Reshape(op.Transpose(x), op.Shape(y)),
            op.CumSum(x, np.int64(1)),
        )
        values.append(draw.choice(*candidates))
    results = [values[2], *values[-2:], op.Mul(op.Gather(a, index, axis=1), b)]
    return typed_model(*dict.fromkeys(results), _by_length(a, length))


def _on_host(x):
    return x.numpy() if isinstance(x, sc.DeviceArray) else x


@drawn
def test_any_sequence_of_runs_gives_what_each_would_alone(backend, draw):
    model = _drawn_model(draw)
    shapes = [(draw.integer(1, 2), draw.choice(1, 2, 3, 4, 9, 70, 300), CHANNELS) for _ in range(3)]
    with sc.load(model, backend=backend, workers=0) as loaded:
        names, takes = [y.name for y in loaded.outputs], {x.name for x in loaded.inputs}
        kept = []  # Arrays on the device, each with what it held when it was made.

        def operand(shape):
            earlier = [x for x, held in kept if x.shape == shape and np.abs(held).max() < 4]
            if earlier and draw.flag():
                return draw.choice(*earlier)
            array = draw.array(shape)
            if draw.flag():
                return array
            kept.append((sc.DeviceArray(array, loaded.device), array))
            return kept[-1][0]

        for _ in range(8):
            shape = draw.choice(*shapes)
            given = {"a": operand(shape), "b": operand(shape)}
            given |= {"shift": np.int64([draw.flag()]), "index": np.int64([-draw.flag()])}
            given = {name: x for name, x in given.items() if name in takes}
            # One fails on the device, and the other in the middle of planning.
            misfit = np.zeros((*shape[:2], CHANNELS + 1), np.float32)
            if mistake := draw.choice({}, {}, {}, {"index": np.int64([999])}, {"b": misfit}):
                with pytest.raises(sc.InputError):
                    loaded.run(given | mistake)
            staying = draw.choice([], names, names[:2])
            outputs = loaded.run(given, on_device=staying)
            expected = onnx_runtime(model, {name: _on_host(x) for name, x in given.items()})
            for name, wanted in zip(names, expected, strict=True):
                assert_close(actual := _on_host(outputs[name]), wanted)
                if name in staying:
                    kept.append((outputs[name], actual))
            for x, held in kept:
                np.testing.assert_array_equal(x.numpy(), held)
            del kept[: draw.integer(0, len(kept))]


def test_a_decoder_feeds_its_cache_back_and_can_go_back_to_an_earlier_one(backend):
    model, inputs = llama.decoder(layers=2), llama.step_inputs((1, 3), layers=2, past=0)
    names = [output.name for output in model.graph.output]
    with sc.load(model, backend=backend, workers=0) as loaded:

        def step(given):
            outputs = loaded.run(given, on_device=names[1:])
            expected = onnx_runtime(model, {name: _on_host(x) for name, x in given.items()})
            for name, wanted in zip(names, expected, strict=True):
                assert_close(_on_host(outputs[name]), wanted)
            return {
                **{name.replace("present", "past_key_values"): outputs[name] for name in names[1:]},
                "input_ids": outputs["logits"][:, -1:].argmax(-1),
                "attention_mask": np.pad(given["attention_mask"], ((0, 0), (0, 1)), "edge"),
                "position_ids": given["position_ids"][:, -1:] + 1,
            }

        inputs = early = step(step(inputs))
        for _ in range(40):  # The cache outgrows its first buffers.
            inputs = step(inputs)
        step(step(early))
