"""Transformer encoders with random weights, node for node as `torch.onnx.export` writes them."""

import numpy as np
import onnx

from bench.models.building import RandomNetwork, floats, integers

BERT_TOKENS = 30_522
_BERT_POSITIONS = 512
_PATCH = 16
_MELS = 80


def vit(batch: int, side: int = 224, width: int = 768, layers: int = 12) -> onnx.ModelProto:
    """By default ViT-B/16, on `torch.nn.MultiheadAttention` as torchvision builds it."""
    net, patches = _Encoder(width, heads=width // 64), (side // _PATCH) ** 2
    kernel = net.weight(width, 3, _PATCH, _PATCH, deviation=0.04)
    x = net.add("Conv", "pixels", kernel, net.weight(width), strides=[_PATCH] * 2)
    x = net.transpose(net.reshape(x, batch, width, patches), 0, 2, 1)
    x = net.add("Concat", net.weight(batch, 1, width), x, axis=1)
    x = net.add("Add", x, net.weight(1, patches + 1, width))
    for _ in range(layers):
        x = net.add("Add", x, net.packed_attention(net.norm(x), batch, patches + 1))
        x = net.add("Add", x, net.feed_forward(net.norm(x)))
    logits = net.gemm(net.add("Gather", net.norm(x), net.constant(0), axis=1), width, 1000)
    return net.model("vit", {"pixels": floats(batch, 3, side, side)}, {logits: floats(batch, 1000)})


def whisper_encoder(frames: int = 3000, width: int = 384, layers: int = 4) -> onnx.ModelProto:
    """By default Whisper-tiny's."""
    net, length, x = _Encoder(width, heads=width // 64), frames // 2, "features"
    for depth, stride in ((_MELS, 1), (width, 2)):
        kernel = net.weight(width, depth, 3, deviation=(3 * depth) ** -0.5)
        x = net.add("Conv", x, kernel, net.weight(width), pads=[1, 1], strides=[stride])
        x = net.add("Gelu", x)
    positions = net.add("Gather", net.weight(length, width), net.constant(range(length)))
    x = net.add("Add", net.transpose(x, 0, 2, 1), positions)
    for _ in range(layers):
        x = net.add("Add", x, net.whisper_attention(net.norm(x), length))
        x = net.add("Add", x, net.feed_forward(net.norm(x)))
    inputs = {"features": floats(1, _MELS, frames)}
    return net.model("whisper", inputs, {net.norm(x): floats(1, length, width)})


def minilm(length: int = 128, width: int = 384, layers: int = 6) -> onnx.ModelProto:
    """By default all-MiniLM-L6-v2."""
    net = _Encoder(width, heads=width // 32)
    words = net.add("Gather", net.weight(BERT_TOKENS, width), "input_ids")
    x = net.add("Add", words, net.add("Gather", net.weight(2, width), "token_type_ids"))
    positions = net.add("Gather", net.weight(_BERT_POSITIONS, width), net.constant([range(length)]))
    x, penalty = net.norm(net.add("Add", x, positions)), net.padding_penalty(length)
    for _ in range(layers):
        x = net.norm(net.add("Add", net.bert_attention(x, penalty, length), x))
        x = net.norm(net.add("Add", net.feed_forward(x), x))
    inputs = dict.fromkeys(("input_ids", "attention_mask", "token_type_ids"), integers(1, length))
    return net.model("minilm", inputs, {x: floats(1, length, width)})


class _Encoder(RandomNetwork):
    opset = 20

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self._width, self._heads, self._head_width = width, heads, width // heads

    def norm(self, x: str) -> str:
        scale, bias = self.weight(self._width, mean=1), self.weight(self._width)
        return self.add("LayerNormalization", x, scale, bias)

    def feed_forward(self, x: str) -> str:
        wide = self.add("Gelu", self.linear(x, self._width, 4 * self._width))
        return self.linear(wide, 4 * self._width, self._width)

    def packed_attention(self, x: str, batch: int, length: int) -> str:
        """One product makes the query, the key and the value, with the batch on the second axis."""
        width, heads, depth = self._width, self._heads, self._head_width
        packed = self.linear(self.transpose(x, 1, 0, 2), width, 3 * width)
        packed = self.unsqueeze(self.reshape(packed, length, batch, 3, width), 0)
        packed = self.add("Squeeze", self.transpose(packed, 3, 1, 2, 0, 4), self.constant([-2]))
        parts = [self.add("Gather", packed, self.constant(index)) for index in range(3)]
        parts = [self.reshape(part, length, batch * heads, depth) for part in parts]
        query, key, value = (self.transpose(part, 1, 0, 2) for part in parts)
        query, value = (self.reshape(part, batch, heads, length, depth) for part in (query, value))
        key = self.reshape(self.transpose(key, 0, 2, 1), batch, heads, depth, length)
        shares = self.add("Softmax", self._scaled_scores(query, key))
        mixed = self.transpose(self.add("MatMul", shares, value), 2, 0, 1, 3)
        rows = self.gemm(self.reshape(mixed, length * batch, width), width, width)
        return self.transpose(self.reshape(rows, length, batch, width), 1, 0, 2)

    def whisper_attention(self, x: str, length: int) -> str:
        query = self.add("Mul", self._project(x), self.number(self._head_width**-0.5))
        parts = (query, self._project(x, bias=False), self._project(x))
        query, key, value = (self._split_heads(part, length) for part in parts)
        shares = self.add("Softmax", self.add("MatMul", query, self._transpose_key(key, length)))
        mixed = self.reshape(self.add("MatMul", shares, value), 1, -1, length, self._head_width)
        return self._join_heads(mixed, length)

    def bert_attention(self, x: str, penalty: str, length: int) -> str:
        query, key, value = (self._split_heads(self._project(x), length) for _ in range(3))
        scores = self._scaled_scores(query, self._transpose_key(key, length))
        shares = self.add("Softmax", self.add("Add", scores, penalty))
        shares = self.add("Where", self.add("IsNaN", shares), self.number(0), shares)
        return self._join_heads(self.add("MatMul", shares, value), length)

    def padding_penalty(self, length: int) -> str:
        seen = self.add("Cast", "attention_mask", to=onnx.TensorProto.BOOL)
        seen = self.add("Expand", self.unsqueeze(seen, 1, 2), self.constant([1, 1, length, length]))
        return self.add("Where", seen, self.number(0), self.number(np.finfo(np.float32).min))

    def _project(self, x: str, bias: bool = True) -> str:
        return self.linear(x, self._width, self._width, bias)

    def _split_heads(self, x: str, length: int) -> str:
        return self.transpose(self.reshape(x, 1, length, -1, self._head_width), 0, 2, 1, 3)

    def _join_heads(self, x: str, length: int) -> str:
        return self._project(self.reshape(self.transpose(x, 0, 2, 1, 3), 1, length, -1))

    def _transpose_key(self, key: str, length: int) -> str:
        flipped = self.transpose(self.reshape(key, -1, length, self._head_width), 0, 2, 1)
        return self.reshape(flipped, 1, self._heads, self._head_width, length)

    def _scaled_scores(self, query: str, key: str) -> str:
        scale = self.number([self._head_width**-0.25])
        return self.add("MatMul", self.add("Mul", query, scale), self.add("Mul", key, scale))
