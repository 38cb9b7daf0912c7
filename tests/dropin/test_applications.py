"""Two real applications, unchanged, once on ONNX Runtime and once after `install`."""

import logging
import logging.handlers
import sys
import wave
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from tests.backends.fresh_process import fresh

pytestmark = pytest.mark.slow

LINES = ["The first frame is on time", "Invoice 40217, total 93.50"]


def _forbid_the_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise RuntimeError("the application tried to download something")


def _start(application, installed, *arguments):
    sys.addaudithook(_forbid_the_network)
    log = logging.handlers.BufferingHandler(1000)
    logging.getLogger("shadercache").addHandler(log)
    logging.getLogger("shadercache").setLevel(logging.INFO)
    if installed:
        import shadercache.onnxruntime

        shadercache.onnxruntime.install()
    return {
        "result": globals()[application](*arguments),
        "loaded": [each.args[0] for each in log.buffer if each.msg.startswith("loaded")],
        "native": "onnxruntime_pybind11_state" in Path("/proc/self/maps").read_text(),
    }


def _read(picture):
    from rapidocr import RapidOCR

    # By default it enlarges a picture to 736 pixels a side, which is slow on a software driver.
    found = RapidOCR(params={"Det.limit_side_len": 96})(picture)
    return {"text": found.txts, "scores": found.scores, "boxes": found.boxes.tolist()}


def _speak(voice, sentence, destination):
    from piper import PiperVoice, SynthesisConfig

    steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    with wave.open(destination, "wb") as file:
        PiperVoice.load(voice).synthesize_wav(sentence, file, steady)


def _samples(path):
    with wave.open(str(path)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16) / 2**15


def test_rapidocr_reads_the_same_text(tmp_path):
    picture = Image.new("RGB", (416, 128), "white")
    for row, line in enumerate(LINES):
        ImageDraw.Draw(picture).text((16, 16 + 56 * row), line, "black", ImageFont.load_default(30))
    picture.save(path := tmp_path / "page.png")

    theirs = fresh(_start, "_read", False, path)
    ours = fresh(_start, "_read", True, path, SHADERCACHE_BACKEND="moderngl")
    assert (theirs["native"], theirs["loaded"]) == (True, [])
    assert (ours["native"], len(set(ours["loaded"]))) == (False, 3)
    assert ours["result"]["text"] == theirs["result"]["text"] == LINES
    assert ours["result"]["boxes"] == theirs["result"]["boxes"]
    assert ours["result"]["scores"] == pytest.approx(theirs["result"]["scores"], abs=1e-3)


def test_piper_speaks_the_same_sentence(tmp_path):
    from bench.models import piper

    voice, rate = piper.fetch(), piper.sample_rate()  # the second fetches the voice's settings
    sentence = "The cache is warm."
    theirs = fresh(_start, "_speak", False, voice, sentence, tmp_path / "theirs.wav")
    ours = fresh(
        _start, "_speak", True, voice, sentence, tmp_path / "ours.wav", SHADERCACHE_BACKEND="wgpu"
    )
    assert (theirs["native"], theirs["loaded"]) == (True, [])
    assert (ours["native"], ours["loaded"]) == (False, [voice.name])
    expected = _samples(tmp_path / "theirs.wav")
    assert len(expected) > rate / 2
    assert expected.std() > 0.02
    np.testing.assert_allclose(_samples(tmp_path / "ours.wav"), expected, rtol=0, atol=2e-3)
