"""Blur the background of a photograph, with MediaPipe's selfie segmentation model.

    pip install pillow
    pip download --no-deps mediapipe==0.10.14
    python examples/segment_photo.py mediapipe-0.10.14-*.whl photo.jpg blurred.jpg

The first argument is that wheel, or a selfie model's own .tflite file.
"""

import numpy as np
import photo_command
from PIL import Image, ImageFilter

import shadercache as sc

BLUR_RADIUS = 0.02
"""As a share of the photograph's longer side."""


def person_mask(model: sc.Model, photo: Image.Image) -> Image.Image:
    """White where there is a person."""
    _, height, width, _ = model.inputs[0].shape
    small = photo.convert("RGB").resize((width, height), Image.Resampling.BILINEAR)
    (chances,) = model.run(np.asarray(small, np.float32)[None] / 255).values()
    mask = Image.fromarray(np.rint(255 * chances[0, :, :, 0]).astype(np.uint8))
    return mask.resize(photo.size, Image.Resampling.BILINEAR)


def blur_background(model: sc.Model, photo: Image.Image) -> Image.Image:
    blurred = photo.filter(ImageFilter.GaussianBlur(BLUR_RADIUS * max(photo.size)))
    result = Image.composite(photo, blurred, person_mask(model, photo))
    if photo.mode == "RGBA":
        result.putalpha(photo.getchannel("A"))
    return result


if __name__ == "__main__":
    photo_command.main(__doc__, blur_background)
