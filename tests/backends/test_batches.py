"""How a run is cut, against a simulated device whose launches take known times."""

from itertools import pairwise

import numpy as np
import pytest

from shadercache.backends.batches import Batcher, in_parts


def run(batcher, seconds):
    """Return how long each batch of one run takes."""
    edges = [0]
    while edges[-1] < len(seconds):
        start = edges[-1]
        edges.append(stop := batcher.end_of_batch(start))
        batcher.learn(start, stop, sum(seconds[start:stop]))
    assert edges[-1] == len(seconds)
    return [sum(seconds[start:stop]) for start, stop in pairwise(edges)]


def test_a_first_run_is_cut_by_the_number_of_workgroups():
    small, large = (Batcher(["a"] * 100, [n] * 100, software=False) for n in (10, 10_000))
    assert small.end_of_batch(0) == 100
    assert large.end_of_batch(0) <= 2


@pytest.mark.parametrize("launch_seconds", [1e-4, 1e-3, 0.03])
def test_a_wrong_estimate_is_corrected_within_the_first_run(launch_seconds):
    count = round(1 / launch_seconds)
    batcher = Batcher(["a"] * count, [1000] * count, software=False)
    took = run(batcher, [launch_seconds] * count)
    assert all(0.07 < seconds <= 0.1001 for seconds in took[4:-1])
    assert len(took) > 5


def test_a_fast_device_soon_takes_the_run_in_one_batch():
    batcher, seconds = Batcher(["a"] * 60, [50_000] * 60, software=False), [3e-4] * 60
    assert len(run(batcher, seconds)) <= 6
    assert len(run(batcher, seconds)) == 1


def test_a_quick_program_says_nothing_about_another():
    batcher = Batcher(["quick"] * 500 + ["slow"] * 500, [1000] * 1000, software=False)
    assert max(run(batcher, [1e-5] * 500 + [5e-3] * 500)) < 0.3


def test_a_launch_that_is_longer_than_a_batch_runs_alone():
    batcher, seconds = Batcher("aba", [1, 100_000, 1], software=False), [1e-4, 3.0, 1e-4]
    assert run(batcher, seconds) == run(batcher, seconds) == seconds


def test_one_stall_does_not_slow_later_runs_for_good():
    batcher, seconds = Batcher(["a"] * 50, [1] * 50, software=False), [1e-4] * 50
    run(batcher, [60.0] * 50)
    run(batcher, seconds)
    assert len(run(batcher, seconds)) == 1


@pytest.mark.parametrize("seed", range(20))
def test_mixed_launches_settle_into_batches_far_below_any_watchdog(seed):
    random = np.random.default_rng(seed)
    programs, workgroups = random.integers(6, size=600), random.integers(1, 2000, size=600)
    seconds = (workgroups * 10 ** random.uniform(-8, -4.5, 6)[programs]).tolist()
    batcher = Batcher(programs.tolist(), workgroups.tolist(), software=False)
    for _ in range(3):
        took = run(batcher, seconds)
    assert max(took) < 0.3
    assert len(took) <= 2 + sum(seconds) / 0.04


def test_parts_hold_every_launch_once_and_in_order():
    for count in range(800):
        parts = in_parts(range(count))
        assert [launch for part in parts for launch in part] == list(range(count))
        assert all(min(count, 16) <= len(part) < 256 + 16 for part in parts)
