"""The quantised MiniLM.

One value on a rounding boundary redraws the quantisation noise of every later layer, even between
two settings of ONNX Runtime. So it is the embeddings' directions that must agree.
"""

import numpy as np
import pytest

from bench.models import Reference, minilm

pytestmark = pytest.mark.slow

SHAPES = [(1, 8), (2, 10), (1, 17), (3, 17), (4, 5), (1, 64)]


def embeddings(model):
    """A unit vector for each sentence: the mean of its tokens, as the model's makers define it."""
    sums = np.concatenate(
        [
            np.einsum("bt,btd->bd", x["attention_mask"], model.run(x)["last_hidden_state"])
            for x in map(minilm.inputs, SHAPES)
        ]
    )
    return sums / np.linalg.norm(sums, axis=-1, keepdims=True)


def test_each_sentence_embedding_has_a_cosine_of_at_least_099_to_onnx_runtimes(load):
    with load(minilm.fetch_quantised()) as model:
        cosines = embeddings(model) @ embeddings(Reference(minilm.fetch_quantised())).T
    assert cosines.diagonal().min() >= 0.99
    assert np.median(cosines) < 0.9, "embeddings that were all alike would prove nothing"
