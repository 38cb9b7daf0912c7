"""Random operators, by their distributions. Each bound would fail once in a billion runs."""

import numpy as np
import pytest
from scipy import special, stats

import shadercache as sc
from tests.operators.building import Input, build, op

DRAWS = 100_000
UNLIKELY = 1e-9


def twice(backend, *results):
    model, feeds = build(*results)
    with sc.load(model, backend=backend, workers=0) as loaded:
        return [list(loaded.run(feeds).values()) for _ in range(2)]


def test_uniform_noise_is_even_and_new_on_each_run_unless_it_has_a_seed(backend):
    fresh = op.RandomUniformLike(Input(np.zeros(DRAWS, "i4")), low=-2.0, high=3.0, dtype=1)
    (first, seeded), (second, again) = twice(
        backend, fresh, op.RandomUniform(shape=[DRAWS], seed=1.0)
    )
    assert stats.kstest(first, stats.uniform(-2, 5).cdf).pvalue > UNLIKELY
    assert stats.kstest(seeded, stats.uniform().cdf).pvalue > UNLIKELY
    np.testing.assert_allclose(
        np.corrcoef([first, second, np.roll(first, 1)]), np.eye(3), atol=0.025
    )
    np.testing.assert_array_equal(seeded, again)


@pytest.mark.parametrize(("code", "low", "high"), [(1, 2.0**23, 2.0**23 + 4), (10, 0.0, 1.0)])
def test_uniform_noise_never_rounds_up_to_its_upper_bound(backend, code, low, high):
    (drawn,), _ = twice(backend, op.RandomUniform(shape=[DRAWS], low=low, high=high, dtype=code))
    assert low <= drawn.min() < drawn.max() == np.nextafter(drawn.dtype.type(high), 0)


@pytest.mark.parametrize(("code", "dtype"), [(None, "float32"), (9, "bool"), (7, "int64")])
def test_bernoulli_gives_one_with_the_chance_that_it_is_given(backend, code, dtype):
    chances = np.float32([0, 0.02, 0.7, 1])
    (drawn,), _ = twice(backend, op.Bernoulli(Input(np.tile(chances, (DRAWS, 1))), dtype=code))
    assert drawn.dtype == dtype
    for ones, chance in zip(drawn.sum(0), chances, strict=True):
        assert stats.binomtest(int(ones), DRAWS, float(chance)).pvalue > UNLIKELY


def test_multinomial_follows_the_softmax_of_each_row(backend):
    logits = np.float32([[0, 1, -np.inf, 2.5, -1], [1e7, 1e7 + 1, -np.inf, 1e7 - 2, 1e7]])
    (drawn,), _ = twice(backend, op.Multinomial(Input(logits), sample_size=DRAWS))
    assert (drawn.dtype, drawn.shape) == ("int32", (2, DRAWS))
    for row, chances in zip(drawn, special.softmax(logits.astype(float), 1), strict=True):
        counts = np.bincount(row, minlength=5)
        assert counts[2] == 0
        assert stats.chisquare(counts[chances > 0], DRAWS * chances[chances > 0]).pvalue > UNLIKELY
