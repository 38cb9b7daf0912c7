"""A Llama decoder step with a key-value cache, in plain operators and with random weights.

Its layers are those that PyTorch's TorchScript exporter writes for the `transformers` library:
every size is read from a tensor at run time, and the grouped heads are repeated by `Expand`.
"""

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from bench.models.building import RandomNetwork, floats, integers
from bench.models.inputs import Shape
from bench.models.reference import Tensors

_TOKENS, _HEADS, _KEY_HEADS, _HEAD_WIDTH, _HIDDEN = 512, 6, 2, 16, 256
_WIDTH = _HEADS * _HEAD_WIDTH


def decoder(layers: int = 30) -> onnx.ModelProto:
    net = _Llama()
    x = net.add("Gather", net.weight(_TOKENS, _WIDTH, deviation=1), "input_ids")
    rotation, penalty = net.rotation(), net.causal_penalty()
    for layer in range(layers):
        x = net.add("Add", x, net.attention(net.norm(x), rotation, penalty, layer))
        x = net.add("Add", x, net.feed_forward(net.norm(x)))
    net.add("MatMul", net.norm(x), net.weight(_WIDTH, _TOKENS), output="logits")
    past, present = (floats("batch", _KEY_HEADS, n, _HEAD_WIDTH) for n in ("past", "total"))
    inputs = {
        "input_ids": integers("batch", "length"),
        "attention_mask": integers("batch", "total"),
        "position_ids": integers("batch", "length"),
        **{f"past_key_values.{name}": past for name in _caches(layers)},
    }
    outputs = {f"present.{name}": present for name in _caches(layers)}
    return net.model("llama", inputs, {"logits": floats("batch", "length", _TOKENS), **outputs})


def step_inputs(shape: Shape, layers: int = 30, past: int = 16) -> Tensors:
    """Return so many new tokens, after a cache of `past` others."""
    (batch, length), generator = shape, np.random.default_rng(0)
    cache = (batch, _KEY_HEADS, past, _HEAD_WIDTH)
    return {
        "input_ids": generator.integers(0, _TOKENS, shape, np.int64),
        "attention_mask": np.ones((batch, past + length), np.int64),
        "position_ids": np.tile(np.arange(past, past + length, dtype=np.int64), (batch, 1)),
        **{
            f"past_key_values.{name}": generator.standard_normal(cache, np.float32)
            for name in _caches(layers)
        },
    }


def _caches(layers: int) -> list[str]:
    return [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]


class _Llama(RandomNetwork):
    def rotation(self) -> tuple[str, str]:
        """Return the cosines and the sines of the rotary embedding."""
        frequencies = 10_000 ** -(np.arange(0, _HEAD_WIDTH, 2) / _HEAD_WIDTH)
        angles = self.add(
            "Mul", self._float(self.unsqueeze("position_ids", 2)), self.number(frequencies)
        )
        angles = self.add("Concat", angles, angles, axis=-1)
        return self.add("Cos", angles), self.add("Sin", angles)

    def causal_penalty(self) -> str:
        total = self.add("Gather", self.add("Shape", "attention_mask"), self.constant(1))
        keys = self.add("Range", self.constant(0), total, self.constant(1))
        earlier = self.add("LessOrEqual", keys, self.unsqueeze("position_ids", 1, 3))
        unpadded = self.unsqueeze(self.add("Cast", "attention_mask", to=TensorProto.BOOL), 1, 2)
        seen = self.add("And", earlier, unpadded)
        return self.add("Where", seen, self.number(0), self.number(np.finfo(np.float32).min))

    def norm(self, x: str) -> str:
        x = self._float(x)
        mean = self.add("ReduceMean", self.add("Pow", x, self.number(2)), axes=[-1])
        root = self.add("Sqrt", self.add("Add", mean, self.number(1e-6)))
        unit = self.add("Mul", x, self.add("Div", self.number(1), root))
        return self.add("Mul", self.weight(_WIDTH, mean=1), self._float(unit))

    def feed_forward(self, x: str) -> str:
        gate, up = (self.linear(x, _WIDTH, _HIDDEN, bias=False) for _ in range(2))
        gated = self.add("Mul", self.add("Mul", gate, self.add("Sigmoid", gate)), up)
        return self.linear(gated, _HIDDEN, _WIDTH, bias=False)

    def attention(self, x: str, rotation: tuple[str, str], penalty: str, layer: int) -> str:
        query, key, value = (self._heads(x, count) for count in (_HEADS, _KEY_HEADS, _KEY_HEADS))
        query, key = self._rotate(query, *rotation), self._rotate(key, *rotation)
        key, value = self._extend(key, f"{layer}.key"), self._extend(value, f"{layer}.value")
        scores = self.add("MatMul", query, self.transpose(self._repeat(key), 0, 1, 3, 2))
        scores = self.add("Add", self.add("Mul", scores, self.number(_HEAD_WIDTH**-0.5)), penalty)
        shares = self._float(self.add("Softmax", scores, axis=-1))
        mixed = self.transpose(self.add("MatMul", shares, self._repeat(value)), 0, 2, 1, 3)
        mixed = self.add("Reshape", mixed, self._shape(self.size(x, 0), self.size(x, 1), -1))
        return self.linear(mixed, _WIDTH, _WIDTH, bias=False)

    def _heads(self, x: str, count: int) -> str:
        projected = self.linear(x, _WIDTH, count * _HEAD_WIDTH, bias=False)
        shape = self._shape(self.size(x, 0), self.size(x, 1), -1, _HEAD_WIDTH)
        return self.transpose(self.add("Reshape", projected, shape), 0, 2, 1, 3)

    def _rotate(self, x: str, cosines: str, sines: str) -> str:
        half = self.add("Div", self.size(x, 3), self.constant(2))
        start, end, axis = (self.constant([n]) for n in (0, np.iinfo(np.int64).max, 3))
        low, high = self.add("Slice", x, start, half, axis), self.add("Slice", x, half, end, axis)
        turned = self.add("Concat", self.add("Neg", high), low, axis=-1)
        kept = self.add("Mul", x, self.unsqueeze(cosines, 1))
        return self.add("Add", kept, self.add("Mul", turned, self.unsqueeze(sines, 1)))

    def _extend(self, x: str, name: str) -> str:
        return self.add("Concat", f"past_key_values.{name}", x, output=f"present.{name}", axis=-2)

    def _repeat(self, x: str) -> str:
        """Give each query head a copy of its group's keys or values."""
        batch, heads, length, depth = (self.size(x, axis) for axis in range(4))
        copies = _HEADS // _KEY_HEADS
        shape = self.reshape(self._shape(batch, heads, copies, length, depth), -1)
        # In PyTorch's `expand`, -1 keeps a size, for which ONNX has 1.
        one = numpy_helper.from_array(np.ones(1, np.int64))
        ones = self.add("ConstantOfShape", self.add("Shape", shape), value=one)
        is_kept = self.add("Equal", shape, self.add("Mul", ones, self.constant(-1)))
        expanded = self.add("Expand", self.unsqueeze(x, 2), self.add("Where", is_kept, ones, shape))
        heads = self.add("Mul", heads, self.constant(copies))
        return self.add("Reshape", expanded, self._shape(batch, heads, length, depth))

    def _shape(self, *sizes: int | str) -> str:
        parts = [self.constant([size]) if isinstance(size, int) else size for size in sizes]
        return self.add("Concat", *parts, axis=0)

    def _float(self, x: str) -> str:
        return self.add("Cast", x, to=TensorProto.FLOAT)
