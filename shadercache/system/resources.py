"""The cores and memory that this process may really use, inside a container or out of one."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress

_PROC, _CGROUPS = "/proc", "/sys/fs/cgroup"


def usable_cores() -> int:
    if sys.platform != "linux":
        return os.cpu_count() or 1
    cores = len(os.sched_getaffinity(0))
    for group, unified in _groups("cpu"):
        files = ["cpu.max"] if unified else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        with suppress(ValueError):  # no quota reads "max", or -1
            quota, period = map(int, " ".join(_read(f"{group}/{name}") for name in files).split())
            if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    return cores


def free_memory() -> float:
    """In bytes, and infinite where it cannot be told."""
    free = math.inf
    if kilobytes := _figure(f"{_PROC}/meminfo", "MemAvailable:"):
        free = 1024 * kilobytes
    for group, unified in _groups("memory"):
        ceiling, usage, droppable = (
            ("max", "current", "inactive_file")
            if unified
            else ("limit_in_bytes", "usage_in_bytes", "total_inactive_file")
        )
        with suppress(ValueError):
            if (limit := int(_read(f"{group}/memory.{ceiling}"))) < 2**60:
                used = int(_read(f"{group}/memory.{usage}"))
                free = min(free, limit - used + _figure(f"{group}/memory.stat", droppable))
    return free


def _groups(controller: str) -> Iterator[tuple[str, bool]]:
    """Each control group that holds this process, and whether it is of version 2."""
    for line in _read(f"{_PROC}/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root = f"{_CGROUPS}/{controller}" if controllers else _CGROUPS
            parts = path.rstrip("/").split("/")
            for depth in range(1, len(parts) + 1):
                yield root + "/".join(parts[:depth]), not controllers


def _figure(path: str, label: str) -> int:
    words = _read(path).split()
    return int(words[words.index(label) + 1]) if label in words else 0


def _read(path: str) -> str:
    """Every start comes through here, so it does without pathlib."""
    with suppress(OSError), open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return os.fsdecode(file.read(16384))
    return ""
