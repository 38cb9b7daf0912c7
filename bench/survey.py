"""Recording the machine, the devices and the versions that a run's figures belong to."""

import os
import platform
import re
from pathlib import Path

from bench.lab import Lab
from bench.probes.survey import devices, versions
from bench.results import Setup
from bench.schedule import TrialError


def survey(lab: Lab) -> Setup:
    with lab.empty_home() as home:
        found: dict[str, str] = lab.call(home, devices)
        installed = lab.call(home, versions)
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
