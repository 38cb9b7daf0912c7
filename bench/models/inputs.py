"""Inputs of any size that give a real output. On noise, a mask is nearly constant.

The items of a batch all differ, so that mixing them up shows.
"""

from itertools import cycle, islice

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from skimage import data

Shape = tuple[int, ...]
Pictures = NDArray[np.float32]

# Each word is one token in BERT's vocabulary.
_PROSE = (
    "every morning the old keeper climbed the tower to clean the great lamp and watch the "
    "fishing boats leave the harbor while his daughter wrote down the wind and the weather in "
    "a small green book that nobody else was allowed to read"
)
_LINE_HEIGHT = 48
_FONT_SIZE = 32


def astronaut(shape: Shape) -> Pictures:
    """Ever closer views of a person, channels first, from 0 to 1."""
    batch, _, height, width = shape
    photo = Image.fromarray(data.astronaut())
    margins = np.linspace(0, photo.width / 4, batch, endpoint=False)
    boxes = [(margin, 0, photo.width - margin, photo.height - 2 * margin) for margin in margins]
    return _stacked([photo.resize((width, height), box=box) for box in boxes])


def imagenet_astronaut(shape: Shape) -> Pictures:
    mean, deviation = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
    return (astronaut(shape) - mean[:, None, None]) / deviation[:, None, None]


def printed_text(shape: Shape) -> Pictures:
    """As many lines of black print as fit, channels first, from -1 to 1."""
    batch, _, height, width = shape
    font = ImageFont.load_default(_FONT_SIZE)
    pages = [Image.new("RGB", (width, height), "white") for _ in range(batch)]
    for number, page in enumerate(pages):
        for line, top in enumerate(range(0, height, _LINE_HEIGHT)):
            text = " ".join(_words(first=number + 7 * line, count=1 + width // _FONT_SIZE))
            ImageDraw.Draw(page).text((4, top + 2), text, "black", font)
    return _stacked(pages) * 2 - 1


def text_both_ways_up(shape: Shape) -> Pictures:
    pages = printed_text(shape)
    pages[1::2] = pages[1::2, :, ::-1, ::-1]
    return pages


def sentences(shape: Shape, vocabulary: list[str]) -> dict[str, NDArray[np.int64]]:
    """BERT's inputs. The first row is full, and each later one has more padding."""
    batch, length = shape
    ids = np.zeros(shape, np.int64)
    for row in range(batch):
        used = length - row * length // batch
        tokens = ["[CLS]", *_words(first=row, count=max(used - 2, 0)), "[SEP]"][:used]
        ids[row, :used] = [vocabulary.index(token) for token in tokens]
    mask = (ids != 0).astype(np.int64)
    second_half = mask * (np.arange(length) > length // 2)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": second_half}


def _words(first: int, count: int) -> list[str]:
    return list(islice(cycle(_PROSE.split()), first, first + count))


def _stacked(pictures: list[Image.Image]) -> Pictures:
    pixels = np.stack([np.asarray(picture) for picture in pictures]).transpose(0, 3, 1, 2)
    return np.ascontiguousarray(pixels, np.float32) / 255
