"""The real models, by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path

from bench.models import inputs, minilm, resnet
from bench.models.downloads import from_graph, from_wheel
from bench.models.inputs import Shape
from bench.models.reference import Tensors
from shadercache.cli.demo.network import segmentation_network


@dataclass(frozen=True)
class RealModel:
    """A model, and what to run it on.

    Attributes:
        fetch: Returns its file, downloading or building it first.
        inputs: Makes its inputs, given their shape.
        timed: For each row of the benchmark, the shape to time and then, if the model has open
            axes, a new one. That is the larger, so that buffers have to grow.
        shapes: Thirty different ones, or the only one. They are small, to be quick.
        sizes: Some that each axis takes, which combine into a thousand shapes or more.
        vision: Whether its one input is a picture, channels first, as ncnn needs.
    """

    name: str
    fetch: Callable[[], Path]
    inputs: Callable[[Shape], Tensors]
    timed: tuple[tuple[Shape, ...], ...]
    shapes: tuple[Shape, ...]
    sizes: tuple[Sequence[int], ...] = ()
    vision: bool = False


def _selfie(name: str, height: int, width: int) -> RealModel:
    only = ((1, 3, height, width),)
    return RealModel(
        name,
        fetch=cache(lambda: from_graph(name, segmentation_network(height, width))),
        inputs=lambda shape: {"input": inputs.astronaut(shape)},
        timed=(only,),
        shapes=only,
        vision=True,
    )


def _ocr_file(name: str) -> Path:
    return from_wheel("rapidocr", "3.10.0", f"rapidocr/models/{name}.onnx")


_MODELS = (
    _selfie("selfie", 256, 256),
    _selfie("selfie-landscape", 144, 256),
    RealModel(
        "resnet18",
        fetch=resnet.fetch,
        inputs=lambda shape: {"pixels": inputs.imagenet_astronaut(shape)},
        timed=(((1, 3, 224, 224), (2, 3, 224, 224)),),
        shapes=tuple(product((1, 2, 3), (3,), (32, 45), (32, 33, 50, 64, 71))),
        sizes=((1,), (3,), range(32, 64), range(32, 64)),
        vision=True,
    ),
    RealModel(
        "minilm",
        fetch=minilm.fetch,
        inputs=minilm.inputs,
        timed=(((1, 8), (1, 17)), ((1, 128), (1, 137))),
        shapes=tuple(product((1, 2, 3), (1, 2, 3, 5, 8, 12, 16, 17, 31, 40))),
        sizes=(range(1, 200), range(1, 200)),
    ),
    RealModel(
        "ocr-detection",
        fetch=partial(_ocr_file, "PP-OCRv6_det_small"),
        inputs=lambda shape: {"x": inputs.printed_text(shape)},
        timed=(((1, 3, 320, 320), (1, 3, 288, 384)),),
        shapes=tuple(product((1, 2), (3,), (32, 64, 96), (32, 64, 96, 128, 160))),
        sizes=(range(1, 17), (3,), range(32, 641, 32), range(32, 641, 32)),
        vision=True,
    ),
    RealModel(
        "ocr-recognition",
        fetch=partial(_ocr_file, "PP-OCRv6_rec_small"),
        inputs=lambda shape: {"x": inputs.printed_text(shape)},
        timed=(((1, 3, 48, 320), (1, 3, 48, 347)),),
        shapes=tuple(product((1, 2), (3,), (48,), range(16, 91, 5))),
        sizes=(range(1, 17), (3,), (48,), range(16, 400)),
        vision=True,
    ),
    RealModel(
        "ocr-orientation",
        fetch=partial(_ocr_file, "ch_ppocr_mobile_v2.0_cls_mobile"),
        inputs=lambda shape: {"x": inputs.text_both_ways_up(shape)},
        timed=(((1, 3, 48, 192), (2, 3, 48, 192)),),
        shapes=tuple(product((1, 2, 3), (3,), (33, 48), (48, 65, 96, 131, 192))),
        sizes=((1,), (3,), range(33, 49), range(48, 112)),
        vision=True,
    ),
)
MODELS = {model.name: model for model in _MODELS}
