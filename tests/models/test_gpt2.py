"""GPT-2: a weight above the binding limit, and a key-value cache that starts empty and grows."""

from itertools import islice

import pytest

import shadercache as sc
from bench.models import Reference, gpt2, mismatches
from tests.backends.fresh_process import fresh

pytestmark = pytest.mark.slow

PROMPT = "I enjoy walking with my cute dog"


def continuation(run):
    return gpt2.decode(list(islice(gpt2.generate(run, gpt2.encode(PROMPT)), 20)))


def _both_continuations(backend):
    reference = Reference(gpt2.fetch())
    with sc.load(gpt2.fetch(), backend=backend) as model:

        def checked_run(inputs):
            outputs = model.run(inputs)
            assert mismatches(outputs, reference.run(inputs)) == []
            return outputs

        return continuation(checked_run), continuation(reference.run)


def test_it_generates_the_same_twenty_tokens_as_onnx_runtime(backend, quick_driver):
    actual, expected = fresh(_both_continuations, backend, SHADERCACHE_DIR=None, **quick_driver)
    assert "walk with my dog" in expected, "a graph that was built wrongly would babble"
    assert actual == expected
