"""examples/video_loop.py, run as a script on a video file."""

import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.operators.building import Input, op, typed_model
from tests.tflite.mediapipe import SELFIE, fetch
from tests.tflite.test_example import FACE, PHOTO, SHUTTLE, detail

SCRIPT = Path(__file__).parents[2] / "examples" / "video_loop.py"
FRAMES = 12


def read(path):
    video = cv2.VideoCapture(path)
    return [
        Image.fromarray(video.read()[1]) for _ in range(int(video.get(cv2.CAP_PROP_FRAME_COUNT)))
    ]


@pytest.mark.slow
def test_every_frame_is_masked_and_the_first_does_not_wait_for_the_gpu(tmp_path):
    source, result = tmp_path / "in.mp4", tmp_path / "out.mp4"
    writer = cv2.VideoWriter(source, cv2.VideoWriter.fourcc(*"mp4v"), 30, PHOTO.size)
    for _ in range(FRAMES):
        writer.write(np.ascontiguousarray(np.asarray(PHOTO)[..., ::-1]))
    writer.release()
    command = [sys.executable, SCRIPT, fetch(SELFIE), source, "--output", result]
    assert subprocess.check_output(command, text=True).startswith("frame 0: cpu\n")
    pairs = list(zip(read(source), read(result), strict=True))
    assert len(pairs) == FRAMES
    for before, after in pairs:
        assert detail(after, FACE) > 0.8 * detail(before, FACE)
        assert detail(after, SHUTTLE) < 0.5 * detail(before, SHUTTLE)


@pytest.mark.slow
def test_a_model_of_another_kind_is_refused(tmp_path):
    source, model = tmp_path / "in.mp4", tmp_path / "planar.onnx"
    writer = cv2.VideoWriter(source, cv2.VideoWriter.fourcc(*"mp4v"), 30, (16, 16))
    writer.write(np.zeros((16, 16, 3), np.uint8))
    writer.release()
    planar = Input(np.float32(0), "x", (1, 3, 8, 8))
    model.write_bytes(typed_model(op.Relu(planar)).SerializeToString())
    done = subprocess.run([sys.executable, SCRIPT, model, source], capture_output=True, text=True)
    assert (done.returncode, "channels-last" in done.stderr) == (2, True)
