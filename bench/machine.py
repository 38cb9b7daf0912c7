"""Recording the machine, the devices and the versions that a run's figures belong to."""

import platform
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from bench.harness import ROOT, Harness
from bench.probes.machine import devices, versions
from bench.results import Kind, Setup
from bench.schedule import TrialError
from shadercache.system.resources import usable_cores


def describe_machine(harness: Harness, kind: Kind, baseline: str) -> Setup:
    with harness.empty_caches() as caches:
        found = harness.call(caches, devices)
        installed = harness.call(caches, versions)
    if not found:
        raise TrialError("shadercache finds no device with this driver")
    best: dict[str, str] = {}
    for backend, name, is_software in found:
        if kind == "rehearsal" or is_software == (kind == "software"):
            best.setdefault(backend, name)
    if not best:
        raise TrialError(_absence(kind, [name for _, name, _ in found]))
    is_linux = sys.platform == "linux"
    return Setup(
        processor=_processor(),
        cores=usable_cores(),
        system=platform.freedesktop_os_release()["PRETTY_NAME"]
        if is_linux
        else platform.platform(),
        devices=best,
        default_backend=next(iter(best)),
        versions={"Python": platform.python_version(), **installed},
        kind=kind,
        commit=_commit(),
        baseline=baseline,
    )


def _absence(kind: Kind, names: list[str]) -> str:
    if kind == "software":
        return f"there is no software driver, only {'; '.join(names)}. Use --device hardware"
    return (
        f"there is no hardware GPU, only {'; '.join(names)}. Install the GPU's graphics driver "
        "and, in a container, pass the GPU through. --device rehearsal runs without one"
    )


def _processor() -> str:
    with suppress(OSError):
        if named := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return named[1]
    return platform.processor() or platform.machine()


def _commit() -> str:
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "rev-parse", "--short", "HEAD"]
        return subprocess.check_output(command, cwd=ROOT, text=True, stderr=subprocess.PIPE).strip()
    return "unknown"
