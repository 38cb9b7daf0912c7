"""Piper, which turns phonemes into speech. The length of its output depends on its data."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bench.models.downloads import from_hub
from bench.models.reference import Tensors

_REPOSITORY = "rhasspy/piper-voices"
_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
_START, _GAP, _END = "^_$"


@cache
def fetch() -> Path:
    return from_hub(_REPOSITORY, _VOICE)


def sample_rate() -> int:
    return int(_config()["audio"]["sample_rate"])


def inputs(phonemes: str, *, noise: bool) -> Tensors:
    """`phonemes` is a sentence in IPA. With `noise`, the voice varies as its makers advise."""
    numbers, advice = _config()["phoneme_id_map"], _config()["inference"]
    symbols = _GAP.join([_START, *phonemes, _END])
    ids = [number for symbol in symbols for number in numbers[symbol]]
    scales = [noise * advice["noise_scale"], advice["length_scale"], noise * advice["noise_w"]]
    return {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        "scales": np.array(scales, np.float32),
    }


@cache
def _config() -> Any:
    return json.loads(from_hub(_REPOSITORY, f"{_VOICE}.json").read_bytes())
