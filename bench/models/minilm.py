"""MiniLM, a sentence encoder, in float32 and with its matrices quantised to 8 bits."""

from functools import cache
from pathlib import Path

from bench.models.downloads import from_hub
from bench.models.inputs import Shape, sentences
from bench.models.reference import Tensors

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"


@cache
def fetch() -> Path:
    return from_hub(_REPOSITORY, "onnx/model.onnx")


@cache
def fetch_quantised() -> Path:
    return from_hub(_REPOSITORY, "onnx/model_quantized.onnx")


def inputs(shape: Shape) -> Tensors:
    return sentences(shape, _vocabulary())


@cache
def _vocabulary() -> list[str]:
    return from_hub(_REPOSITORY, "vocab.txt").read_text(encoding="utf-8").split("\n")
