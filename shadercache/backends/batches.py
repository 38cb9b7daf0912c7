"""Cuts a run into batches of launches that each keep the device busy for a tenth of a second.

An operating system resets a GPU that spends too long on one submission: Windows after two seconds,
and macOS sooner. Between batches, other threads get the device and Ctrl-C gets through.
"""

from bisect import bisect_right
from collections.abc import Hashable, Mapping, Sequence
from itertools import accumulate
from typing import Any, TypeVar

from shadercache.device import Launch

T = TypeVar("T")

BATCH_SECONDS = 0.1
_MOST_LAUNCHES = 4096

# Guesses for a slow device, since a batch that is too short costs only one more wait.
_HARDWARE_WORKGROUP_SECONDS = 10e-6
_SOFTWARE_WORKGROUP_SECONDS = 80e-6
_LAUNCH_COST_IN_WORKGROUPS = 1
# The guesses then stand for 50 and 6 GFLOP/s.
_OPERATIONS_PER_WORKGROUP = 500_000
# A program's later launches may do more in each workgroup, so its estimate falls only gradually.
_LEAST_CORRECTION = 1 / 4
# A launch that grows by more may have had too small a share of its batch's time.
_MOST_GROWTH = 2

_FIRST_PART_LAUNCHES = 16
_MOST_PART_LAUNCHES = 256


def size_of(launch: Launch[Any]) -> int:
    """Return a launch's work, in ordinary workgroups."""
    return max(launch.workgroups, launch.operations // _OPERATIONS_PER_WORKGROUP)


class Batcher:
    """Knows how long each launch of one recording takes: by estimate, until it has been timed.

    A launch cannot be cut, so one that takes longer than a batch is a batch by itself.
    """

    def __init__(
        self, programs: Sequence[Hashable], sizes: Sequence[int], *, software: bool
    ) -> None:
        self.count = len(programs)
        self._programs, self._sizes, self._software = programs, sizes, software
        guess = _SOFTWARE_WORKGROUP_SECONDS if software else _HARDWARE_WORKGROUP_SECONDS
        self._workgroup_seconds = dict.fromkeys(programs, guess)
        self._seconds = [0.0] * self.count
        self._timed = 0  # launches, from the first

    def revised(self, changes: Mapping[int, tuple[Hashable, int]]) -> "Batcher":
        """Return one with other programs and sizes at some positions.

        It keeps the timings if the launches are much the same, as a decoder's are for each token.
        """
        programs, sizes, seconds = list(self._programs), list(self._sizes), self._seconds.copy()
        cost, is_alike = _LAUNCH_COST_IN_WORKGROUPS, True
        for index, (program, size) in changes.items():
            growth = (size + cost) / (sizes[index] + cost)
            is_alike = is_alike and growth <= _MOST_GROWTH and program == programs[index]
            programs[index], sizes[index], seconds[index] = program, size, growth * seconds[index]
        batcher = Batcher(programs, sizes, software=self._software)
        if is_alike:
            batcher._seconds, batcher._timed = seconds, self._timed
            batcher._workgroup_seconds = self._workgroup_seconds.copy()
        return batcher

    def end_of_batch(self, start: int) -> int:
        """Return where the batch that begins with launch `start` ends."""
        end = min(start + _MOST_LAUNCHES, self.count)
        for index in range(self._timed, end):
            size = self._sizes[index] + _LAUNCH_COST_IN_WORKGROUPS
            self._seconds[index] = size * self._workgroup_seconds[self._programs[index]]
        fitting = bisect_right(list(accumulate(self._seconds[start:end])), BATCH_SECONDS)
        return min(start + max(fitting, 1), end)

    def seconds(self, start: int, stop: int) -> float:
        """Return how long a batch is expected to take."""
        return sum(self._seconds[start:stop])

    def learn(self, start: int, stop: int, seconds: float) -> None:
        """Share a batch's time among its launches, and correct the estimates of those to come."""
        expected = self._seconds[start:stop]
        if not (expected and seconds > 0):
            return
        ratio = seconds / sum(expected)
        self._seconds[start:stop] = [ratio * each for each in expected]
        if stop > self._timed:
            for program in set(self._programs[self._timed : stop]):
                self._workgroup_seconds[program] *= max(ratio, _LEAST_CORRECTION)
            self._timed = stop


def in_parts(batch: Sequence[T]) -> list[Sequence[T]]:
    """Split a batch into submissions, so that a GPU works on one while the host encodes the next.

    The first is short, to start the GPU early. No part is left with only a few launches.
    """
    parts, start, size = [], 0, _FIRST_PART_LAUNCHES
    while len(batch) - start >= size + _FIRST_PART_LAUNCHES:
        parts.append(batch[start : start + size])
        start, size = start + size, min(2 * size, _MOST_PART_LAUNCHES)
    return [*parts, batch[start:]]
