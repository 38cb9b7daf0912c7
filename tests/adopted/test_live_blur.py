"""examples/live_blur.py in a window, and its steps with no window on both backends."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ImageGrab

import shadercache as sc
from tests.backends.counting import spy
from tests.tflite.mediapipe import SELFIE, fetch
from tests.tflite.test_example import FACE, PHOTO, SHUTTLE, detail

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parents[2] / "examples" / "live_blur.py"
_PATIENCE_SECONDS = 300


def test_a_frame_becomes_litert_s_mask_with_nothing_read_back(host, monkeypatch):
    pixels = np.asarray(PHOTO.convert("RGBA"))
    with sc.load(fetch(SELFIE), backend="cpu") as reference:
        small = cv2.resize(pixels[..., :3] / np.float32(255), (256, 256))
        (expected,) = reference.run(small[None]).values()
    assert 0.2 < expected.mean() < 0.8

    model = sc.load(fetch(SELFIE), device=host.device, workers=0)
    blank = np.zeros((256, 256, 1), np.uint8)
    frame, target = host.texture(pixels), host.texture(blank)
    runs = spy(monkeypatch, model.device.opened, "run")
    x = sc.DeviceArray.from_texture(frame, model.device, shape=(1, 256, 256, 3), layout="NHWC")
    (mask,) = model.run(x, on_device=True).values()
    mask.reshape((256, 256)).to_texture(target)
    assert [reads for _, _, reads in runs] == [[]] * 3
    np.testing.assert_allclose(host.pixels(target, blank), 255 * expected[0], atol=0.6)


def test_the_window_shows_a_sharp_face_before_a_blurred_shuttle(display, tmp_path):
    video = cv2.VideoWriter(tmp_path / "in.avi", cv2.VideoWriter.fourcc(*"MJPG"), 5, PHOTO.size)
    for _ in range(2):
        video.write(np.ascontiguousarray(np.asarray(PHOTO)[..., ::-1]))
    video.release()
    command = [sys.executable, SCRIPT, fetch(SELFIE), tmp_path / "in.avi"]
    variables = os.environ | {"DISPLAY": display, "WAYLAND_DISPLAY": ""}
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with subprocess.Popen(command, env=variables) as example:
        try:
            while detail(shot := _window(display), FACE) < 0.9 * detail(PHOTO, FACE):
                assert (example.poll(), time.monotonic() < deadline) == (None, True)
                time.sleep(0.3)
        finally:
            example.send_signal(signal.SIGINT)
    assert example.returncode == 0
    assert 0 < detail(shot, SHUTTLE) < 0.5 * detail(PHOTO, SHUTTLE)
    np.testing.assert_allclose(*(np.asarray(x)[FACE].mean((0, 1)) for x in (shot, PHOTO)), atol=4)


def _window(display):
    """With no window manager, it lies in the screen's corner."""
    return ImageGrab.grab((0, 0, *PHOTO.size), xdisplay=display)
