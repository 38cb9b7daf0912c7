"""examples/segment_photo.py, run as a script on photographs as cameras and editors save them."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image
from skimage import data

from bench.folder import download_folder
from tests.tflite.mediapipe import SELFIE, fetch

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parents[2] / "examples" / "segment_photo.py"
PHOTO = Image.fromarray(data.astronaut()[:400])
FACE, SHUTTLE = np.s_[90:150, 190:260], np.s_[20:220, 370:460]


@pytest.fixture
def segment(monkeypatch, tmp_path):
    def run(photo, model=None, result="result.png"):
        arguments = [SCRIPT, model or fetch(SELFIE), tmp_path / photo, tmp_path / result]
        monkeypatch.setattr(sys, "argv", list(map(str, arguments)))
        runpy.run_path(str(SCRIPT), run_name="__main__")
        with Image.open(tmp_path / result) as picture:
            return picture.copy()

    return run


def detail(picture, region):
    return np.abs(np.diff(np.asarray(picture.convert("L"), float)[region])).mean()


def assert_only_the_background_is_blurred(result):
    assert result.size == PHOTO.size
    assert detail(result, FACE) == pytest.approx(detail(PHOTO, FACE), rel=0.1)
    assert detail(result, SHUTTLE) < 0.5 * detail(PHOTO, SHUTTLE)


def test_the_face_stays_sharp_and_the_shuttle_is_blurred_with_the_model_in_its_wheel(
    segment, tmp_path
):
    PHOTO.save(tmp_path / "photo.png")
    fetch(SELFIE)
    wheel = next(download_folder().glob("mediapipe-0.10.14/*.whl"))
    assert_only_the_background_is_blurred(segment("photo.png", wheel))


def test_a_photo_stored_on_its_side_comes_out_upright(segment, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    PHOTO.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "phone.jpg", exif=exif, quality=98)
    result = segment("phone.jpg", result="result.jpg")
    assert_only_the_background_is_blurred(result)
    assert ExifTags.Base.Orientation not in result.getexif()


@pytest.mark.parametrize("mode", ["L", "I;16", "CMYK"])
def test_grey_and_printers_photos_work(mode, segment, tmp_path):
    deep = Image.fromarray(np.asarray(PHOTO.convert("L"), np.uint16) * 257)
    (deep if mode == "I;16" else PHOTO.convert(mode)).save(tmp_path / "photo.tiff")
    assert_only_the_background_is_blurred(segment("photo.tiff"))


def test_transparency_is_kept_where_the_format_has_it(segment, tmp_path):
    photo = PHOTO.copy()
    photo.putalpha(Image.linear_gradient("L").resize(PHOTO.size))
    photo.save(tmp_path / "photo.png")
    result = segment("photo.png")
    assert_only_the_background_is_blurred(result)
    assert result.getchannel("A").tobytes() == photo.getchannel("A").tobytes()
    assert_only_the_background_is_blurred(segment("photo.png", result="result.JPG"))


@pytest.mark.parametrize(
    ("result", "message"), [("result.png", "cannot identify image"), ("notes.jpg", "overwrite")]
)
def test_a_mistake_is_a_message_and_loses_nothing(result, message, segment, tmp_path, capsys):
    (tmp_path / "notes.jpg").write_text("not a picture")
    with pytest.raises(SystemExit, match="2"):
        segment("notes.jpg", result=result)
    assert message in capsys.readouterr().err
    assert (tmp_path / "notes.jpg").read_text() == "not a picture"
