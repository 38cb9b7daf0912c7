"""examples/blur_on_device.py, against the same steps in scikit-image, SciPy and LiteRT."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import uniform_filter
from skimage import data, transform

import shadercache as sc
from tests.tflite.mediapipe import SELFIE, fetch

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parents[2] / "examples" / "blur_on_device.py"
PHOTO = data.astronaut()[:400]


def resized(picture, size):
    return transform.resize(picture, size, order=1, mode="edge", anti_aliasing=False)


def test_only_the_finished_picture_leaves_the_device(backend, traffic, monkeypatch, tmp_path):
    photo, result = tmp_path / "photo.png", tmp_path / "result.png"
    Image.fromarray(PHOTO).save(photo)
    with sc.load(fetch(SELFIE), backend="cpu") as reference:
        (chances,) = reference.run(resized(PHOTO / 255, (256, 256))[None]).values()
    mask = resized(chances[0], PHOTO.shape[:2])
    assert 0.2 < mask.mean() < 0.8
    expected = mask * PHOTO + (1 - mask) * uniform_filter(1.0 * PHOTO, (21, 21, 1), mode="nearest")

    monkeypatch.setenv("SHADERCACHE_BACKEND", backend)
    monkeypatch.setattr(sys, "argv", list(map(str, [SCRIPT, fetch(SELFIE), photo, result])))
    runpy.run_path(str(SCRIPT), run_name="__main__")

    # Each of three passes rounds to 8 bits.
    with Image.open(result) as picture:
        np.testing.assert_allclose(np.asarray(picture)[..., :3], expected, atol=1.5)
    assert [nbytes for nbytes in traffic if nbytes > 4] == [4 * 400 * 512]


@pytest.mark.parametrize(
    ("result", "message"), [("result.png", "cannot identify image"), ("notes.jpg", "overwrite")]
)
def test_a_mistake_is_a_message_and_loses_nothing(result, message, monkeypatch, tmp_path, capsys):
    (notes := tmp_path / "notes.jpg").write_text("not a picture")
    arguments = [SCRIPT, fetch(SELFIE), notes, tmp_path / result]
    monkeypatch.setattr(sys, "argv", list(map(str, arguments)))
    with pytest.raises(SystemExit, match="2"):
        runpy.run_path(str(SCRIPT), run_name="__main__")
    assert message in capsys.readouterr().err
    assert notes.read_text() == "not a picture"
