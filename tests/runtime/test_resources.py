"""The default number of workers, on machines described by the files that Linux shows."""

import os

import pytest

from shadercache.runtime.settings import resolve_request
from shadercache.system import resources

GIB = 1 << 30
V1 = "4:memory:/docker/1\n3:cpu,cpuacct:/docker/1\n"
V2 = "0::/pods/one\n"


def workers(asked=None):
    return resolve_request("auto", None, asked, progress=False).workers


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        (V2, {"cgroup/pods/one/cpu.max": "max 100000", "cgroup/pods/one/memory.max": "max"}, 6),
        (V2, {"cgroup/pods/one/cpu.max": "250000 100000"}, 3),
        (V2, {"cgroup/pods/one/cpu.max": "max 100000", "cgroup/pods/cpu.max": "10000 100000"}, 1),
        ("0::/\n", {"cgroup/cpu.max": "200000 100000"}, 2),
        (V1, {"cgroup/cpu/cpu.cfs_quota_us": 400000, "cgroup/cpu/cpu.cfs_period_us": 100000}, 4),
        (V1, {"cgroup/cpu/cpu.cfs_quota_us": -1, "cgroup/cpu/cpu.cfs_period_us": 100000}, 6),
        (V2, {"proc/meminfo": "MemFree: 1 kB\nMemAvailable: 1100000 kB"}, 2),
        (V2, {"proc/meminfo": "MemAvailable: 1000 kB"}, 1),
        (V2, {"cgroup/pods/memory.max": 4 * GIB, "cgroup/pods/memory.current": 3 * GIB}, 2),
        (
            V1,
            {
                "cgroup/memory/memory.limit_in_bytes": 4 * GIB,
                "cgroup/memory/memory.usage_in_bytes": 4 * GIB,
                "cgroup/memory/memory.stat": f"rss 5\ntotal_inactive_file {2 * GIB}",
            },
            4,
        ),
    ],
)
def test_workers_follow_the_quota_and_free_memory(tmp_path, monkeypatch, groups, files, expected):
    for name, content in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    monkeypatch.setattr(resources, "_PROC", tmp_path / "proc")
    monkeypatch.setattr(resources, "_CGROUPS", str(tmp_path / "cgroup"))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(6)))
    assert workers() == expected
    assert workers(7) == 7


def test_workers_follow_the_affinity():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert workers() == 1
    finally:
        os.sched_setaffinity(0, cores)
