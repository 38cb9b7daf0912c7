"""Recording the machine, the devices and the versions that a run's figures belong to."""

import os
import platform
import re
from pathlib import Path

from bench.harness import Harness
from bench.probes.machine import devices, versions
from bench.results import Setup
from bench.schedule import TrialError


def describe_machine(harness: Harness) -> Setup:
    with harness.empty_caches() as caches:
        found: dict[str, str] = harness.call(caches, devices)
        installed = harness.call(caches, versions)
    if not found:
        raise TrialError("shadercache finds no device with this driver")
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return Setup(
        processor=named[1] if named else platform.machine(),
        cores=len(os.sched_getaffinity(0)),
        system=platform.freedesktop_os_release()["PRETTY_NAME"],
        devices=found,
        default_backend=next(iter(found)),
        versions={"Python": platform.python_version(), **installed},
    )
