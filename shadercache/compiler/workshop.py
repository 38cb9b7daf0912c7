"""Where one pass has its programs built: on a device in this process, in workers, or both."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from shadercache.backends import backends_for, shares_files
from shadercache.cache import StartupEntry, Store
from shadercache.compiler.capture import Build, Job, is_out_of_reach
from shadercache.compiler.keys import device_key
from shadercache.compiler.records import Request
from shadercache.compiler.resident import Resident, has_resident_programs, open_resident
from shadercache.compiler.search import note_choice, with_hindsight
from shadercache.device import Device, Identity, Target

if TYPE_CHECKING:
    from shadercache.compiler.pool import Pool

# Workers started before the model is read. Few models need fewer programs than this.
_EARLY_WORKERS = 4


class Workshop:
    """Entering starts to open the device, in this process if `here` and otherwise in a worker.

    Whatever needs the device waits for that.
    """

    def __init__(self, store: Store, request: Request, *, here: bool, may_compile: bool) -> None:
        self._store = store
        self._request = with_hindsight(store, request)
        self._here = here or not request.workers
        self._may_compile = may_compile
        self._pool: Pool | None = None
        self._resident: Future[Resident] | None = None
        self._together: list[Job] = []

    def __enter__(self) -> Self:
        try:
            if self._request.workers and self._may_compile and self._is_cold():
                self._workers().grow(_EARLY_WORKERS)
            if self._here:
                self._resident = open_resident(self._store, self._request)
            else:
                self._workers().grow(1)
        except BaseException as error:
            self.__exit__(type(error))
            raise
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if failure:
            self.interrupt()
        if self._pool:
            self._pool.close()
        if self._resident:
            wait([self._resident])

    @property
    def resident(self) -> Resident | None:
        return self._resident.result() if self._resident else None

    @property
    def device(self) -> Device:
        return self._opened[0]

    @property
    def opening(self) -> StartupEntry:
        return self._opened[1]

    @property
    def can_restore(self) -> bool:
        """Whether what is compiled elsewhere is of any use to the device."""
        return not (self.resident and is_out_of_reach(self.resident.backend))

    @property
    def target(self) -> Target:
        if self.resident:
            return self.resident.backend.target
        return Target.of(self.device, self._limits)

    def submit(self, jobs: Sequence[Job]) -> None:
        """Give these to the workers, without waiting."""
        if jobs and shares_files(self.device):
            self._together += jobs
        elif jobs:
            self._workers().submit(jobs)

    def results(self) -> Iterator[tuple[Job, Build, Identity]]:
        """Yield each submitted job as it is done, with the device that built it."""
        jobs, self._together = self._together, []
        if jobs:
            from shadercache.compiler.shared_files import build_together

            yield from build_together(self._store, self.opening.identity, jobs, self._lone_worker)
        elif self._pool:
            yield from self._pool.results()

    def interrupt(self) -> None:
        """Kill the workers. Any thread may call this."""
        if self._pool:
            self._pool.abort()

    @cached_property
    def _opened(self) -> tuple[Device, StartupEntry]:
        if self.resident:
            device, opening = self.resident.backend.device, self.resident.opening
        else:
            opened = self._workers().opened()
            device, self._limits = opened.device, opened.limits
            opening = StartupEntry(device_key(opened.identity), opened.identity, opened.files)
        if opening.files:
            self._store.put_startup(opening)
        note_choice(self._store, self._request, device)
        return device, opening

    def _is_cold(self) -> bool:
        """Whether there is sure to be work, so that workers may start before the model is read."""
        backends = backends_for(self._request.backend, self._request.device)
        return not (has_resident_programs() or any(map(self._store.has_programs, backends)))

    def _workers(self) -> Pool:
        if self._pool is None:
            from shadercache.compiler.pool import Pool  # a warm start never needs it

            self._pool = Pool(self._request)
        return self._pool

    def _lone_worker(self, variables: dict[str, str]) -> Pool:
        from shadercache.compiler.pool import Pool

        self._workers().close()
        self._pool = Pool(replace(self._request, workers=1), variables)
        return self._pool
