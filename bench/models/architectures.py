"""Well-known architectures with random weights. They are built in code, and need no network."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import onnx

from bench.models import inputs, llama
from bench.models.convolutional import deeplabv3, resnet50, text_detector
from bench.models.downloads import from_graph
from bench.models.encoders import BERT_TOKENS, minilm, vit, whisper_encoder
from bench.models.inputs import Shape
from bench.models.named import MODELS, RealModel
from bench.models.reference import Tensors


def _built(
    name: str, build: Callable[[], onnx.ModelProto], make: Callable[[Shape], Tensors], shape: Shape
) -> RealModel:
    return RealModel(name, cache(lambda: from_graph(name, build())), make, ((shape,),), (shape,))


def _photographs(shape: Shape) -> Tensors:
    return {"pixels": inputs.imagenet_astronaut(shape)}


def _page(shape: Shape) -> Tensors:
    return {"pixels": inputs.printed_text(shape)}


def _spectrogram(shape: Shape) -> Tensors:
    return {"features": np.random.default_rng(0).standard_normal(shape, np.float32)}


def _tokens(shape: Shape) -> Tensors:
    """Return a sentence pair whose last eighth is padding."""
    place = np.arange(shape[1])[None] / shape[1]
    return {
        "input_ids": np.random.default_rng(0).integers(0, BERT_TOKENS, shape, np.int64),
        "attention_mask": (place < 7 / 8).astype(np.int64),
        "token_type_ids": (place > 1 / 2).astype(np.int64),
    }


MINILM = _built("minilm-l6", minilm, _tokens, (1, 128))
DETECTOR = _built("text-detector", text_detector, _page, (1, 3, 736, 960))
NARROW_VIT = _built("vit-narrow", partial(vit, 1, width=192), _photographs, (1, 3, 224, 224))
DECODER = _built("llama-step", llama.decoder, llama.step_inputs, (1, 1))

FULL_SIZE = (
    MODELS["selfie"],
    _built("resnet50", partial(resnet50, 1), _photographs, (1, 3, 224, 224)),
    _built("resnet50-batch", partial(resnet50, 32), _photographs, (32, 3, 224, 224)),
    _built("deeplabv3", deeplabv3, _photographs, (1, 3, 520, 520)),
    MINILM,
    _built("vit-b16", partial(vit, 1), _photographs, (1, 3, 224, 224)),
    _built("vit-b16-batch", partial(vit, 16), _photographs, (16, 3, 224, 224)),
    _built("whisper-tiny-encoder", whisper_encoder, _spectrogram, (1, 80, 3000)),
    DETECTOR,
)

_THIN = (2, 1, 1, 1)
MINIATURE = (
    MODELS["selfie"],
    _built("resnet-mini", partial(resnet50, 2, 32, 8, _THIN), _photographs, (2, 3, 32, 32)),
    _built("deeplab-mini", partial(deeplabv3, 40, 8, _THIN), _photographs, (1, 3, 40, 40)),
    _built("minilm-mini", partial(minilm, 16, 64, 1), _tokens, (1, 16)),
    _built("vit-mini", partial(vit, 2, 32, 128, 1), _photographs, (2, 3, 32, 32)),
    _built("whisper-mini", partial(whisper_encoder, 40, 128, 1), _spectrogram, (1, 80, 40)),
    _built("detector-mini", partial(text_detector, 8, _THIN), _page, (1, 3, 64, 96)),
)
"""The same architectures, small enough for a software driver."""

NAMED = MODELS | {model.name: model for model in (*FULL_SIZE, *MINIATURE, NARROW_VIT, DECODER)}
"""These and the real models."""
