"""Building programs in parallel, in processes that can crash without harm.

Threads would not do: a driver compiles one program at a time for each device.
"""

import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from queue import SimpleQueue

from shadercache.backends import is_capturable
from shadercache.compiler.capture import Build, Job
from shadercache.compiler.messages import Opened
from shadercache.compiler.records import Request
from shadercache.compiler.worker_process import WorkerProcess
from shadercache.device import Identity
from shadercache.errors import CompileError


class Pool:
    def __init__(self, request: Request, variables: Mapping[str, str] | None = None) -> None:
        self._variables = variables or {}
        self._request = request
        self._workers: list[WorkerProcess] = []
        self._idle: SimpleQueue[WorkerProcess] = SimpleQueue()
        self._threads = ThreadPoolExecutor(request.workers, thread_name_prefix="shadercache-pool")
        self._pending: dict[Future[tuple[Build, Identity]], Job] = {}
        self._roster = threading.Lock()
        self._aborted = False

    def grow(self, size: int) -> None:
        """Start workers, without waiting, until there are `size` or as many as are allowed."""
        while len(self._workers) < min(size, self._request.workers):
            self._idle.put(self._start())

    def opened(self) -> Opened:
        """The device that the workers have. Ask before submitting anything."""
        self.grow(1)
        return self._workers[0].opened()

    def submit(self, jobs: Sequence[Job]) -> None:
        """Set the workers to these, without waiting."""
        compiles = sum(job.offered is None for job in (*self._pending.values(), *jobs))
        self.grow(max(1, compiles))
        for job in jobs:
            self._pending[self._threads.submit(self._build_one, job)] = job

    def results(self) -> Iterator[tuple[Job, Build, Identity]]:
        """Yield each as it comes, with the device that built it.

        A failure is raised last, so that the rest are kept.
        """
        pending, self._pending = self._pending, {}
        failures = []
        for future in as_completed(pending):
            try:
                yield pending[future], *future.result()
            except CompileError as error:
                failures.append(str(error))
        if failures:
            raise CompileError("\n".join(failures))

    def abort(self) -> None:
        with self._roster:
            self._aborted = True
            for worker in self._workers:
                worker.kill()

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.dismiss()
        while self._workers:
            self._workers.pop().close()

    def _build_one(self, job: Job) -> tuple[Build, Identity]:
        worker = self._idle.get()
        try:
            if not worker.alive:
                worker = self._replace(worker)
            result = worker.build(job)
            if (
                result.files == {}
                and worker.jobs_done > 1
                and is_capturable(worker.opened().device)
            ):
                # The driver reused, from memory, an earlier program's identical code.
                worker = self._replace(worker)
                result = worker.build(job)
            return result, worker.opened().identity
        finally:
            self._idle.put(worker)

    def _start(self) -> WorkerProcess:
        with self._roster:
            if self._aborted:
                raise CompileError("compiling was interrupted")
            self._workers.append(WorkerProcess(self._request, self._variables))
            return self._workers[-1]

    def _replace(self, worker: WorkerProcess) -> WorkerProcess:
        successor = self._start()
        with self._roster:
            self._workers.remove(worker)
        worker.close()
        return successor
