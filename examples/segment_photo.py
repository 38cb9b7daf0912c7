"""Blur the background of a photograph, with MediaPipe's selfie segmentation model.

    pip install pillow
    pip download --no-deps mediapipe==0.10.14
    python examples/segment_photo.py mediapipe-0.10.14-*.whl photo.jpg blurred.jpg

The first argument is that wheel, or a selfie model's own .tflite file.
"""

import argparse
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter, ImageOps

import shadercache as sc

IN_WHEEL = "mediapipe/modules/selfie_segmentation/selfie_segmentation.tflite"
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


def model_file(path: Path) -> Path | bytes:
    if path.suffix != ".whl":
        return path
    with zipfile.ZipFile(path) as wheel:
        return wheel.read(IN_WHEEL)


def open_upright(path: Path) -> Image.Image:
    """In RGB, or RGBA if it has transparency, and turned as the camera was held."""
    with Image.open(path) as stored:
        photo = ImageOps.exif_transpose(stored)
    if photo.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        photo = Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
    if photo.mode not in ("RGB", "RGBA", "P"):
        photo.info.pop("icc_profile", None)  # It describes grey or inks, not the result.
    return photo.convert("RGBA" if photo.has_transparency_data else "RGB")


def save(picture: Image.Image, path: Path, colour_profile: bytes | None) -> None:
    if Image.registered_extensions().get(path.suffix.lower()) == "JPEG":
        picture = picture.convert("RGB")
    picture.save(path, quality=95, icc_profile=colour_profile)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("model", "photo", "result"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    if arguments.result.resolve() == arguments.photo.resolve():
        parser.error("the result would overwrite the photograph")
    try:
        photo = open_upright(arguments.photo)
        with sc.load(model_file(arguments.model)) as model:
            result = blur_background(model, photo)
        save(result, arguments.result, photo.info.get("icc_profile"))
    except (OSError, ValueError, KeyError, zipfile.BadZipFile, sc.ShaderCacheError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
