"""GPT-2 with a key-value cache, in the form that PyTorch's exporter gives it.

Sizes are read from tensors at run time, the causal mask is sliced from a constant, and the
147 MiB embedding serves both the first `Gather` and, transposed, the last `MatMul`.
"""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from onnx import TensorProto
from safetensors.numpy import load_file

from bench.models.building import Declared, GraphBuilder
from bench.models.downloads import from_graph, from_hub
from bench.models.reference import Tensors

_REPOSITORY = "openai-community/gpt2"
_LAYERS, _HEADS, _WIDTH, _CONTEXT, _TOKENS = 12, 12, 768, 1024, 50_257
_HEAD_WIDTH = _WIDTH // _HEADS
_CACHES = [f"{layer}.{part}" for layer, part in product(range(_LAYERS), ("key", "value"))]
_LOWEST = np.finfo(np.float32).min
_SPACE = "Ġ"


@cache
def fetch() -> Path:
    weights = load_file(from_hub(_REPOSITORY, "model.safetensors"))
    net = _Gpt2({**weights, "causal": np.tri(_CONTEXT, dtype=bool)[None, None]})
    words = net.add("Gather", "wte.weight", "input_ids")
    x = net.add("Add", words, net.add("Gather", "wpe.weight", "position_ids"))
    padding = net.padding_penalty("attention_mask")
    for layer in range(_LAYERS):
        x = net.add("Add", x, net.attention(net.norm(x, f"h.{layer}.ln_1"), padding, layer))
        x = net.add("Add", x, net.feed_forward(net.norm(x, f"h.{layer}.ln_2"), layer))
    unembedding = net.add("Transpose", "wte.weight", perm=[1, 0])
    net.add("MatMul", net.norm(x, "ln_f"), unembedding, output="logits")

    inputs = {
        "input_ids": (TensorProto.INT64, ("batch", "length")),
        "attention_mask": (TensorProto.INT64, ("batch", "total")),
        "position_ids": (TensorProto.INT64, ("batch", "length")),
        **_caches("past_key_values", "past"),
    }
    logits = (TensorProto.FLOAT, ("batch", "length", _TOKENS))
    outputs = {"logits": logits, **_caches("present", "total")}
    return from_graph("gpt2", net.model("gpt2", inputs, outputs))


def encode(text: str) -> list[int]:
    """Each word of `text` must be one token."""
    return [_vocabulary().index(word) for word in text.replace(" ", f" {_SPACE}").split()]


def decode(tokens: Sequence[int]) -> str:
    return "".join(_vocabulary()[token] for token in tokens).replace(_SPACE, " ")


def generate(run: Callable[[Tensors], Tensors], prompt: Sequence[int]) -> Iterator[int]:
    """The likeliest next token, again and again. The cache starts empty and grows."""
    past = dict.fromkeys(_CACHES, np.zeros((1, _HEADS, 0, _HEAD_WIDTH), np.float32))
    unread, read = list(prompt), 0
    while (total := read + len(unread)) <= _CONTEXT:
        outputs = run(
            {
                "input_ids": np.array([unread], np.int64),
                "attention_mask": np.ones((1, total), np.int64),
                "position_ids": np.arange(read, total, dtype=np.int64)[None],
                **{f"past_key_values.{name}": past[name] for name in _CACHES},
            }
        )
        past = {name: outputs[f"present.{name}"] for name in _CACHES}
        unread, read = [int(outputs["logits"][0, -1].argmax())], total
        yield unread[0]


@cache
def _vocabulary() -> list[str]:
    numbers = json.loads(from_hub(_REPOSITORY, "vocab.json").read_bytes())
    return sorted(numbers, key=numbers.get)


def _caches(prefix: str, length: str) -> Declared:
    kind = (TensorProto.FLOAT, ("batch", _HEADS, length, _HEAD_WIDTH))
    return {f"{prefix}.{name}": kind for name in _CACHES}


class _Gpt2(GraphBuilder):
    def padding_penalty(self, mask: str) -> str:
        seen = self.add("Unsqueeze", mask, self.constant([1, 2]))
        hidden = self.add("Sub", self.number(1), self.add("Cast", seen, to=TensorProto.FLOAT))
        return self.add("Mul", hidden, self.number(_LOWEST))

    def norm(self, x: str, name: str) -> str:
        return self.add("LayerNormalization", x, f"{name}.weight", f"{name}.bias", epsilon=1e-5)

    def attention(self, x: str, padding: str, layer: int) -> str:
        projected = self.linear(x, f"h.{layer}.attn.c_attn")
        query, key, value = map(self.heads, self.split(projected, [_WIDTH] * 3, axis=2))
        key, value = self.remember(key, f"{layer}.key"), self.remember(value, f"{layer}.value")
        scores = self.add("MatMul", query, self.add("Transpose", key, perm=[0, 1, 3, 2]))
        scores = self.add("Div", scores, self.number(math.sqrt(_HEAD_WIDTH)))
        scores = self.add("Where", self.causal_mask(query, key), scores, self.number(_LOWEST))
        shares = self.add("Softmax", self.add("Add", scores, padding), axis=-1)
        mixed = self.add("Transpose", self.add("MatMul", shares, value), perm=[0, 2, 1, 3])
        return self.linear(self.regroup(mixed, like=x, tail=[_WIDTH]), f"h.{layer}.attn.c_proj")

    def heads(self, x: str) -> str:
        apart = self.regroup(x, like=x, tail=[_HEADS, _HEAD_WIDTH])
        return self.add("Transpose", apart, perm=[0, 2, 1, 3])

    def remember(self, x: str, name: str) -> str:
        return self.add("Concat", f"past_key_values.{name}", x, output=f"present.{name}", axis=-2)

    def causal_mask(self, query: str, key: str) -> str:
        total = self.size(key, 2)
        first = self.add("Sub", total, self.size(query, 2))
        rows = self.add("Slice", "causal", first, total, self.constant([2]))
        return self.add("Slice", rows, self.constant([0]), total, self.constant([3]))

    def feed_forward(self, x: str, layer: int) -> str:
        wide = self.linear(x, f"h.{layer}.mlp.c_fc")
        return self.linear(self.gelu(wide), f"h.{layer}.mlp.c_proj")

    def gelu(self, x: str) -> str:
        cubic = self.add("Mul", self.add("Pow", x, self.number(3)), self.number(0.044715))
        inner = self.add("Mul", self.add("Add", x, cubic), self.number(math.sqrt(2 / math.pi)))
        gate = self.add("Add", self.add("Tanh", inner), self.number(1))
        return self.add("Mul", self.add("Mul", x, self.number(0.5)), gate)

    def linear(self, x: str, name: str) -> str:
        depth, width = self.weights[f"{name}.weight"].shape
        rows = self.add("Reshape", x, self.constant([-1, depth]))
        product = self.add("Gemm", rows, f"{name}.weight", f"{name}.bias")
        return self.regroup(product, like=x, tail=[width])

    def regroup(self, x: str, like: str, tail: Sequence[int]) -> str:
        """Reshape to the batch and the length of `like`, and then `tail`."""
        sizes = [self.size(like, 0), self.size(like, 1), *(self.constant([n]) for n in tail)]
        return self.add("Reshape", x, self.add("Concat", *sizes, axis=0))
