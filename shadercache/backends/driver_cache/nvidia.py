"""The cache of NVIDIA's Linux driver, for Vulkan and OpenGL alike.

All of an application's programs share one pair of files, which can be neither split nor merged.
A compile makes them grow, and a hit leaves them as they are.
"""

import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from shadercache.backends.driver_cache.interface import (
    HIT_SPEEDUP,
    Build,
    DriverCache,
    DriverFiles,
    Job,
    write_file,
)
from shadercache.device import Device

_FOLDER = "GLCache"
_FILE = re.compile(rf"{_FOLDER}(/\w[\w.-]*)+", re.ASCII)
# Through wgpu a Tesla or a Quadro does not name its maker, but no other has such version numbers.
_DRIVER = re.compile(r"NVIDIA|^Vulkan \d{3}\.\d")
_CONTROL_NODES = ("/dev/nvidiactl", "/dev/nvhost-ctrl-gpu")
_HEADER_BYTES = 32
# What restoring may take however quick the compile was: the first, and each program.
_FIRST_RESTORE_SECONDS, _RESTORE_SECONDS = 0.05, 0.01
# And at most, since a compile on a busy machine is timed too long. 3 ms were measured.
_LONGEST_RESTORE_SECONDS = 0.1
_SETTLING_SECONDS = 0.005
_MOST_SETTLING_TURNS = 200


class NvidiaCache(DriverCache):
    @staticmethod
    def recognises(device: Device) -> bool:
        return sys.platform == "linux" and bool(_DRIVER.search(f"{device.driver} {device.name}"))

    @staticmethod
    def variables(folder: Path | None) -> dict[str, str]:
        """Until `restore` has been called, the driver is better off with its own folder."""
        if not (folder and (folder / _FOLDER).is_dir()):
            return {}
        return {
            "__GL_SHADER_DISK_CACHE": "1",
            "__GL_SHADER_DISK_CACHE_PATH": str(folder),
            "__GL_SHADER_DISK_CACHE_SKIP_CLEANUP": "1",
            # Otherwise the files are named after the executable.
            "__GL_SHADER_DISK_CACHE_APP_NAME": "shadercache",
        }

    @staticmethod
    def restore(folder: Path, files: DriverFiles) -> None:
        """A file that is there is left alone, since the driver may have it open."""
        if sys.platform == "linux":
            with suppress(OSError):
                (folder / _FOLDER).mkdir(exist_ok=True)
            for name in filter(_FILE.fullmatch, files):
                if not (folder / name).exists():
                    write_file(folder / name, files[name])

    @staticmethod
    def collect(folder: Path) -> dict[str, bytes]:
        return {name: (folder / name).read_bytes() for name in _sizes(folder)}

    shared_files = collect

    @staticmethod
    def may_share_files() -> bool:
        return any(os.access(node, os.F_OK) for node in _CONTROL_NODES)

    def build(self, jobs: Sequence[Job], threads: int) -> Iterator[Build]:
        return iter(self._compile(jobs, threads) if jobs[0].files is None else self._restore(jobs))

    def _compile(self, jobs: Sequence[Job], threads: int) -> list[Build]:
        """If the files do not grow, the driver uses others, as when the host started it."""
        before = _sizes(self._folder)
        builds = list(self._on_threads(self._build_one, jobs, threads))
        primed = _settled_sizes(self._folder) == before
        return [replace(build, files={}, primed=primed) for build in builds]

    def _restore(self, jobs: Sequence[Job]) -> list[Build]:
        """The files also stay as they are if the driver ignores them, so the clock must agree."""
        builds, unchanged, before = [], [], _sizes(self._folder)
        for job in jobs:
            build, after = self._build_one(job), _sizes(self._folder)
            if after == before:
                unchanged.append((job, build))
            else:
                builds.append(replace(build, files={}))
            before = after
        allowed = _FIRST_RESTORE_SECONDS + sum(
            min(_RESTORE_SECONDS + job.compile_seconds / HIT_SPEEDUP, _LONGEST_RESTORE_SECONDS)
            for job, _ in unchanged
        )
        quick = sum(build.working_seconds for _, build in unchanged) <= allowed
        return builds + [replace(build, hit=quick) for _, build in unchanged]


def _sizes(folder: Path | None) -> dict[str, int]:
    """Measure the files that hold programs. A pair holds none while either has only its header."""
    if folder is None:
        return {}
    named = ((path.relative_to(folder).as_posix(), path) for path in folder.glob(f"{_FOLDER}/**/*"))
    sizes = {name: p.stat().st_size for name, p in named if _FILE.fullmatch(name) and p.is_file()}
    empty = {Path(name).with_suffix("") for name, size in sizes.items() if size <= _HEADER_BYTES}
    return {name: size for name, size in sizes.items() if Path(name).with_suffix("") not in empty}


def _settled_sizes(folder: Path | None) -> dict[str, int]:
    """Wait until the files stand still, in case the driver writes from a thread."""
    sizes = _sizes(folder)
    for _ in range(_MOST_SETTLING_TURNS):
        time.sleep(_SETTLING_SECONDS)
        earlier, sizes = sizes, _sizes(folder)
        if sizes == earlier:
            break
    return sizes
