"""Where programs are built: on threads of this process, in worker processes, or one by one."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import cached_property
from queue import SimpleQueue
from typing import TYPE_CHECKING, Self

from shadercache.backends.driver_cache import Build, DriverFolder, Job, drain
from shadercache.cache import StartupEntry
from shadercache.compiler.context import DeviceContext, DeviceInfo, open_context
from shadercache.compiler.records import Request
from shadercache.device import AdoptedDevice, Device, Shader
from shadercache.errors import CompileError, DeviceError
from shadercache.system.resources import usable_cores
from shadercache.system.threads import in_background

if TYPE_CHECKING:
    from shadercache.compiler.worker_process import WorkerProcess

# A software driver compiles about this much shader text in the time that a worker takes to start.
_TEXT_PER_WORKER = 10_000


class Scheduler:
    """Making one starts to open the device: in this process if `here`, or else in a worker."""

    def __init__(
        self, request: Request, offered: Sequence[StartupEntry] = (), *, here: bool
    ) -> None:
        self._request, self._offered = request, offered
        self._opening: Future[DeviceContext] | None = None
        self._workers: list[WorkerProcess] = []
        self._idle: list[WorkerProcess] = []
        self._tasks: set[Future[None]] = set()
        # A job waits in `_queue`, where any process may take it, or in `_restores`.
        self._queue: deque[Job] = deque()
        self._restores: list[Job] = []
        self._finished: SimpleQueue[Build | Future[None]] = SimpleQueue()
        self._jobs: dict[Shader, Job] = {}
        self._most_workers = 1
        self._interrupted = False
        if here or not request.workers or isinstance(request.device, AdoptedDevice):
            self._opening = open_context(request, offered)
            return
        try:
            self._idle.append(self._start_worker(request))
        except DeviceError as error:
            self._do_without_workers(error)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if failure:
            self.interrupt()
        wait(self._tasks)
        if self._opening:
            wait([self._opening])
        while self._workers:
            self._workers.pop().close()

    @cached_property
    def info(self) -> DeviceInfo:
        """Wait for the device."""
        if self._opening is None:
            from shadercache.compiler.worker_process import WorkerStartError

            try:
                return self._workers[0].info()
            except WorkerStartError as error:
                self._do_without_workers(error)
        assert self._opening
        return self._opening.result().info

    @property
    def context(self) -> DeviceContext | None:
        """The device, if it is open in this process."""
        return self._opening.result() if self.info and self._opening else None

    @property
    def folder(self) -> DriverFolder:
        """The driver's folder. A driver with shared files has no more than one worker."""
        context = self.context
        return context.folder if context else self._workers[0].folder(self.info.device.backend)

    @property
    def offered(self) -> Sequence[StartupEntry]:
        """What lay in that folder as the driver started."""
        return self.context.offered if self.context else self._offered

    def submit(self, jobs: Sequence[Job], *, share: bool = True) -> None:
        """Start to compile the jobs that have no files, without waiting.

        Without `share`, what another process compiles is known to be of no use here.
        """
        context, traits = self.context, self.info.traits
        self._jobs |= {job.shader: job for job in jobs}
        # Starting a slow program last would leave the other threads or workers waiting for it.
        jobs = sorted(jobs, key=lambda job: (job.files is not None, -len(job.shader.wgsl)))
        built = context.built if context else ()
        misses = [job for job in jobs if job.files is None and job.shader not in built]
        threads = self._threads
        if context is None:  # Hits go to the workers too, since only the driver can accept them.
            self._queue += jobs
            self._most_workers = max(self._most_workers, 1 + self._helpers(misses, share))
            self._share_out(self._most_workers)
        elif misses and threads > 1 and traits.captures_here:
            self._run(in_background(context.build, jobs, threads, self._finished.put))
        else:
            self._queue += misses
            self._restores += [job for job in jobs if job not in misses]
            # This process takes jobs from the queue too, once its weights are uploaded.
            helpers = min(self._helpers(misses, share), usable_cores() - 1)
            self._share_out(max(helpers, share and not traits.captures_here))

    def results(self) -> Iterator[tuple[Build, ...]]:
        """Yield each job's builds as it is done: a worker's, this process's, or both.

        A program that does not compile is raised last, so that the rest are kept.
        """
        failures = []
        while self._jobs:
            if self._finished.empty():
                self._work()
            outcome = self._finished.get()
            if self._interrupted:
                raise CompileError("compiling was interrupted")
            if isinstance(outcome, Future):
                self._tasks.remove(outcome)
                outcome.result()
                continue
            builds = self._with_restore(self._jobs.pop(outcome.shader), outcome)
            if error := builds[-1].error:
                failures.append(error)
            else:
                yield builds
        if failures:
            raise CompileError("\n".join(failures))

    def stop_workers(self) -> None:
        """End the workers' processes, so that their drivers have written all that they will."""
        wait(self._tasks)
        for worker in self._workers:
            worker.stop()

    def interrupt(self) -> None:
        """Kill the workers, and start no more jobs. Any thread may call this."""
        self._interrupted = True
        self._queue.clear()
        for worker in list(self._workers):
            worker.kill()

    @property
    def _threads(self) -> int:
        return self._request.workers if self.info.traits.compiles_at_link else 1

    def _helpers(self, misses: Sequence[Job], share: bool) -> int:
        """Return how many more processes would have enough to compile to pay for their start."""
        traits = self.info.traits
        if traits.compiles_at_link or not (share and traits.restores_while_open):
            return 0
        text = sum(len(job.shader.wgsl) for job in misses)
        return max(0, min(len(misses) - 1, text // _TEXT_PER_WORKER))

    def _share_out(self, workers: int) -> None:
        """Set up to that many workers to the queue. Each has its first jobs before it starts."""
        threads, running = self._threads, sum(not task.done() for task in self._tasks)
        for _ in range(min(workers, self._request.workers) - running):
            if jobs := self._take(threads):
                worker = self._idle.pop() if self._idle else None
                self._run(in_background(self._serve, worker, jobs, threads))

    def _take(self, threads: int) -> list[Job]:
        jobs = drain(self._queue)
        return list(jobs) if threads > 1 else list(filter(None, [next(jobs, None)]))

    def _run(self, task: Future[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._finished.put)

    def _serve(self, worker: WorkerProcess | None, jobs: list[Job], threads: int) -> None:
        """Keep one worker busy. If it cannot open the same device, others get its jobs."""
        device = self.info.device
        device = device.plain if isinstance(device, AdoptedDevice) else device
        try:
            worker = worker or self._start_worker(replace(self._request, device=device))
            # The host may have changed its environment since its own device opened.
            if worker.info().identity != self.info.identity:
                raise DeviceError("a worker opened another device")
        except DeviceError as error:
            self._queue.extendleft(jobs)
            if not (self.context or self._idle or len(self._tasks) > 1):
                raise
            self._most_workers = 1
            logging.getLogger("shadercache").info("compiling with one worker less: %s", error)
            return
        while jobs:
            worker.build(jobs, threads, self._finished.put)
            jobs = self._take(threads)
        self._idle.append(worker)

    def _work(self) -> None:
        """Make sure that an outcome is on its way, by building something here if need be."""
        context, traits = self.context, self.info.traits
        if context is None:
            self._share_out(self._most_workers)
        elif self._restores:
            jobs, self._restores = self._restores, []
            context.build(jobs, 1, self._finished.put)
        elif (traits.captures_here or not self._tasks) and (jobs := self._take(1)):
            context.build(jobs, 1, self._finished.put)
        elif self._interrupted and not self._tasks:
            raise CompileError("compiling was interrupted")

    def _with_restore(self, job: Job, build: Build) -> tuple[Build, ...]:
        """Bring what a worker has compiled onto the device, if that is here."""
        builds = [build]
        if build.worker and not (build.error or build.reused) and (context := self.context):
            job = replace(job, files=build.files, compile_seconds=build.seconds)
            context.build([job], 1, builds.append)
        return tuple(builds)

    def _start_worker(self, request: Request) -> WorkerProcess:
        from shadercache.compiler.worker_process import WorkerProcess  # A warm start needs none.

        worker = WorkerProcess(request, self._offered)
        self._workers.append(worker)
        if self._interrupted:
            worker.kill()
        return worker

    def _do_without_workers(self, error: DeviceError) -> None:
        logging.getLogger("shadercache").info("compiling in this process, since %s", error)
        self._request = replace(self._request, workers=0)
        self._opening = open_context(self._request, self._offered)


def probe(backend: str, device: Device | str | None) -> DeviceInfo:
    """Describe a device. A worker opens it if one can start, so that this process holds none."""
    with Scheduler(Request(backend, device, workers=1, progress=False), here=False) as scheduler:
        return scheduler.info
