"""Piper: shapes that depend on data, and random noise."""

import numpy as np
import pytest
from scipy.signal import welch

from bench.models import Reference, mismatches, piper

pytestmark = pytest.mark.slow

SENTENCE = "ðə kˈiːpə klˈaɪmd ðə tˈaʊə."  # noqa: RUF001  "The keeper climbed the tower."
GREETING = "həlˈəʊ."  # noqa: RUF001


@pytest.fixture(scope="module")
def reference():
    return Reference(piper.fetch())


@pytest.fixture(scope="module")
def model(load):
    with load(piper.fetch()) as loaded:
        yield loaded


def speech(speaker, *, noise):
    return speaker.run(piper.inputs(SENTENCE, noise=noise))["output"].ravel()


def spectrum(sound):
    return np.log(welch(sound, nperseg=128)[1])


def loudness_by_frame(sound, frame=512):
    return sound[: sound.size // frame * frame].reshape(-1, frame).std(axis=1)


@pytest.mark.parametrize("phonemes", [SENTENCE, GREETING], ids=["sentence", "greeting"])
def test_without_noise_it_speaks_as_on_onnx_runtime(model, reference, phonemes):
    inputs = piper.inputs(phonemes, noise=False)
    expected = reference.run(inputs)
    assert expected["output"].size > piper.sample_rate() / 4
    assert np.ptp(expected["output"]) > 0.1
    assert mismatches(model.run(inputs), expected) == []


def test_with_noise_it_gives_another_reading_in_the_same_voice(model, reference):
    noisy, plain = speech(model, noise=True), speech(reference, noise=False)
    shared = min(noisy.size, plain.size)
    assert np.abs(noisy[:shared] - plain[:shared]).max() > 0.05
    assert noisy.size == pytest.approx(plain.size, rel=0.25)
    assert 0.5 < noisy.std() / plain.std() < 2
    assert np.corrcoef(spectrum(noisy), spectrum(plain))[0, 1] > 0.9
    quiet, loud = np.percentile(loudness_by_frame(noisy), [10, 90])
    assert loud > 5 * quiet, "speech has syllables, and a hum or a hiss does not"
