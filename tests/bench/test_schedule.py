"""The order of trials, and what becomes of those that fail."""

import pytest

from bench.results import Results, Setup
from bench.schedule import Comparison, TrialError, measure


@pytest.fixture
def results():
    return Results(Setup("processor", 2, "system", {"wgpu": "device"}, "wgpu", {}))


def noting(calls, *runtimes, subject="model", costly=False):
    trials = {
        runtime: lambda runtime=runtime: calls.append(runtime) or {"call": len(calls)}
        for runtime in runtimes
    }
    return Comparison("speed", subject, trials, costly)


def test_the_runtimes_take_turns_at_going_first(results):
    calls = []
    list(measure([noting(calls, "a", "b")], results, rounds=3))
    assert "".join(calls) == "abbaab"
    assert results.medians("speed", "model", "a") == {"call": 4}


def test_a_costly_comparison_runs_in_every_third_round(results):
    calls = []
    list(measure([noting(calls, "a"), noting(calls, "B", costly=True)], results, rounds=4))
    assert "".join(calls) == "aBaaaB"


def test_with_no_time_left_the_first_round_is_still_whole(results):
    calls = []
    list(measure([noting(calls, "a", "b"), noting(calls, "c")], results, rounds=3, seconds=0))
    assert "".join(calls) == "abc"


def test_a_runtime_that_fails_once_loses_its_samples_and_the_others_keep_theirs(results):
    answers = [{"time": 1}]

    def right_only_once():
        if not answers:
            raise TrialError("wrong")
        return answers.pop()

    trials = {"flaky": right_only_once, "sound": lambda: {"time": 2}}
    assert len(list(measure([Comparison("speed", "model", trials)], results, rounds=3))) == 5
    assert results.medians("speed", "model", "flaky") == {}
    assert results.medians("speed", "model", "sound") == {"time": 2}
    assert [(each.runtime, each.failure) for each in results.failures()] == [("flaky", "wrong")]
