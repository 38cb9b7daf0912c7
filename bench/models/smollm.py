"""SmolLM2-135M-Instruct in 4 bits, in the form that `onnxruntime-genai`'s builder gives it.

Its `accuracy_level` is left at 0, or ONNX Runtime would round the activations to 8 bits.
"""

from functools import cache
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import safetensors
from numpy.typing import NDArray
from onnx import TensorProto

from bench.models.building import GraphBuilder, floats, integers
from bench.models.downloads import from_graph, from_hub

QUESTION = "Why is the sky blue?"
_REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
_LAYERS, _HEADS, _KEY_HEADS, _HEAD_WIDTH, _CONTEXT, _TOKENS = 30, 9, 3, 64, 8192, 49_152
_BLOCK, _EPSILON, _ROTARY_BASE = 32, 1e-5, 100_000
_PARTS = ("key", "value")


@cache
def fetch() -> Path:
    net = _SmolLM(from_hub(_REPOSITORY, "model.safetensors"))
    table = net.quantise("embed_tokens")
    rows = net.reshape(table[0], _TOKENS, -1)
    blocks = {"bits": 4, "block_size": _BLOCK, "gather_axis": 0, "quantize_axis": 1}
    (x,) = net.contributed("GatherBlockQuantized", rows, "input_ids", table[1], **blocks)
    gain = "layers.0.input_layernorm"
    normed = net.add("SimplifiedLayerNormalization", x, gain, axis=-1, epsilon=_EPSILON)
    lengths = net.lengths()
    for layer in range(_LAYERS):
        name = f"layers.{layer}"
        following = "norm" if layer == _LAYERS - 1 else f"layers.{layer + 1}.input_layernorm"
        attended = net.attention(normed, lengths, layer)
        normed, x = net.add_and_norm(x, attended, f"{name}.post_attention_layernorm")
        normed, x = net.add_and_norm(x, net.feed_forward(normed, f"{name}.mlp"), following)
    net.product(normed, table, outputs=["logits"])

    caches = [f"{layer}.{part}" for layer in range(_LAYERS) for part in _PARTS]
    past, present = (floats("batch", _KEY_HEADS, n, _HEAD_WIDTH) for n in ("past", "total"))
    inputs = {
        "input_ids": integers("batch", "length"),
        "attention_mask": integers("batch", "total"),
        **{f"past_key_values.{name}": past for name in caches},
    }
    outputs = {f"present.{name}": present for name in caches}
    logits = floats("batch", "length", _TOKENS)
    return from_graph("smollm2-q4", net.model("smollm2", inputs, {"logits": logits, **outputs}))


def tokenizer() -> Path:
    return from_hub(_REPOSITORY, "tokenizer.json")


def empty_cache() -> dict[str, tuple[int, ...]]:
    """Return the shape of each of the cache's inputs before the first token."""
    names = (f"past_key_values.{layer}.{part}" for layer in range(_LAYERS) for part in _PARTS)
    return dict.fromkeys(names, (1, _KEY_HEADS, 0, _HEAD_WIDTH))


class _SmolLM(GraphBuilder):
    opset = 21

    def __init__(self, file: Path) -> None:
        self._arrays: dict[str, NDArray[Any]] = {
            name.removeprefix("model.").removesuffix(".weight"): np.ndarray(
                stored["shape"], ml_dtypes.bfloat16, stored["data"]
            ).astype(np.float32)
            for name, stored in safetensors.deserialize(file.read_bytes())
        }
        frequencies = _ROTARY_BASE ** -(np.arange(0, _HEAD_WIDTH, 2) / _HEAD_WIDTH)
        angles = np.outer(np.arange(_CONTEXT), frequencies)
        self._arrays |= {"cos": np.cos(angles).astype("f"), "sin": np.sin(angles).astype("f")}
        super().__init__(self._arrays)

    def quantise(self, *names: str) -> tuple[str, str]:
        """Stack matrices, and return their levels and scales. A block's extreme is level 0."""
        matrix = np.concatenate([self._arrays.pop(name) for name in names])
        blocks = matrix.reshape(len(matrix), -1, _BLOCK)
        scales = np.take_along_axis(blocks, np.abs(blocks).argmax(-1)[..., None], -1) / -8
        levels = np.clip(np.rint(blocks / np.where(scales, scales, 1)) + 8, 0, 15).astype(np.uint8)
        stored = f"{names[0]}.levels", f"{names[0]}.scales"
        packed = levels[..., ::2] | levels[..., 1::2] << 4
        self._arrays.update(zip(stored, (packed, scales[..., 0]), strict=True))
        return stored

    def product(self, x: str, matrix: tuple[str, str], **options: Any) -> str:
        width, blocks = self._arrays[matrix[1]].shape
        sizes = {"K": blocks * _BLOCK, "N": width, "bits": 4, "block_size": _BLOCK}
        return self.contributed("MatMulNBits", x, *matrix, **sizes, **options)[0]

    def lengths(self) -> list[str]:
        """Return the last position of each sequence, and the length of all."""
        one = self.constant([1])
        last = self.add("Sub", self.add("ReduceSum", "attention_mask", one, keepdims=0), one)
        total = self.add("Gather", self.add("Shape", "attention_mask"), self.constant(1))
        return [self.add("Cast", x, to=TensorProto.INT32) for x in (last, total)]

    def attention(self, x: str, lengths: list[str], layer: int) -> str:
        name = f"layers.{layer}.self_attn"
        projected = self.product(x, self.quantise(*(f"{name}.{part}_proj" for part in "qkv")))
        past = [f"past_key_values.{layer}.{part}" for part in _PARTS]
        mixed, *_ = self.contributed(
            "GroupQueryAttention",
            *(projected, "", "", *past, *lengths, "cos", "sin"),
            outputs=[f"{name}.mixed", *(f"present.{layer}.{part}" for part in _PARTS)],
            num_heads=_HEADS,
            kv_num_heads=_KEY_HEADS,
            do_rotary=1,
        )
        return self.product(mixed, self.quantise(f"{name}.o_proj"))

    def feed_forward(self, x: str, name: str) -> str:
        gate, up = (self.product(x, self.quantise(f"{name}.{p}_proj")) for p in ("gate", "up"))
        gated = self.add("Mul", self.add("Mul", gate, self.add("Sigmoid", gate)), up)
        return self.product(gated, self.quantise(f"{name}.down_proj"))

    def add_and_norm(self, x: str, change: str, gain: str) -> tuple[str, str]:
        """Return the sum's norm, and the sum."""
        outputs = [f"{gain}.normed", "", "", f"{gain}.sum"]
        operator = "SkipSimplifiedLayerNormalization"
        self.contributed(operator, x, change, gain, outputs=outputs, epsilon=_EPSILON)
        return outputs[0], outputs[3]
