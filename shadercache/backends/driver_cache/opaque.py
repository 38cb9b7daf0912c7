"""A driver whose cache, if it has one, is its own: Metal, Direct3D, SwiftShader and the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from shadercache.backends.driver_cache.interface import Build, DriverCache, Job
from shadercache.device import Device


class OpaqueCache(DriverCache):
    """It leaves the driver alone. All that can be kept is an OpenGL program's binary."""

    @staticmethod
    def recognises(device: Device) -> bool:
        return True

    def build(self, jobs: Sequence[Job], threads: int) -> Iterator[Build]:
        return self._on_threads(self._prime, jobs, threads)

    def _prime(self, job: Job) -> Build:
        if (build := self._build_one(job)).error:
            return build
        return replace(build, hit=None, primed=True, files=job.files or self._binary_of(job.shader))
