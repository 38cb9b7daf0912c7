"""GPT-2: a weight above the binding limit, and a key-value cache that starts empty and grows."""

from itertools import islice

import pytest

from bench.models import Reference, gpt2, mismatches

pytestmark = pytest.mark.slow

PROMPT = "I enjoy walking with my cute dog"


@pytest.fixture(scope="module")
def reference():
    return Reference(gpt2.fetch())


def continuation(run):
    return gpt2.decode(list(islice(gpt2.generate(run, gpt2.encode(PROMPT)), 20)))


def test_it_generates_the_same_twenty_tokens_as_onnx_runtime(reference, load):
    expected = continuation(reference.run)
    assert "walk with my dog" in expected, "a graph that was built wrongly would babble"
    with load(gpt2.fetch()) as model:

        def checked_run(inputs):
            outputs = model.run(inputs)
            assert mismatches(outputs, reference.run(inputs)) == []
            return outputs

        assert continuation(checked_run) == expected
