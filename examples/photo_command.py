"""The command line and the files of the two examples that edit a photograph."""

import argparse
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import shadercache as sc

IN_WHEEL = "mediapipe/modules/selfie_segmentation/selfie_segmentation.tflite"


def main(description: str, edit: Callable[[sc.Model, Image.Image], Image.Image]) -> None:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("model", "photo", "result"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    if arguments.result.resolve() == arguments.photo.resolve():
        parser.error("the result would overwrite the photograph")
    try:
        photo = open_upright(arguments.photo)
        with sc.load(model_file(arguments.model)) as model:
            result = edit(model, photo)
        save(result, arguments.result, photo.info.get("icc_profile"))
    except (OSError, ValueError, KeyError, zipfile.BadZipFile, sc.ShaderCacheError) as error:
        parser.exit(2, f"error: {error}\n")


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
