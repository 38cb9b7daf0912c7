"""The parent's handle on one worker, which can crash or hang without harm."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self, cast

from shadercache.backends import backends_for
from shadercache.backends.driver_cache import Build, DriverFolder, Job
from shadercache.cache import StartupEntry
from shadercache.compiler.context import DeviceInfo, offer
from shadercache.compiler.records import Request
from shadercache.compiler.worker import GREETING, Failure, receive, send
from shadercache.errors import CompileError, DeviceError
from shadercache.system.scratch import Scratch

_EXIT_SECONDS = 10
_LOG_LINES = 10
_DEFAULT_TIMEOUT = "120"


class WorkerStartError(DeviceError):
    """Python did not start, or did not get as far as running the worker."""


class WorkerProcess:
    """After a crash it starts another process, whose driver finds the same folder."""

    def __init__(self, request: Request, offered: Sequence[StartupEntry] = ()) -> None:
        """Start the worker, without waiting for it."""
        if not can_start_workers():
            raise WorkerStartError(f"a worker needs Python, and {sys.executable!r} is not that")
        self._request, self._timeout = request, _timeout()
        self._process: subprocess.Popen[bytes] | None = None
        self._info: DeviceInfo | None = None
        self._timed_out = self._killed = False
        # All its temporary files go here, so that killing it leaves none behind.
        self._scratch: Scratch | None = None
        with suppress(OSError):  # on a full disk it can still compile
            self._scratch = scratch = Scratch("worker")
            for backend in backends_for(request.backend, request.device):
                (scratch.path / backend).mkdir()
                offer(self.folder(backend), backend, offered)
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if failure:
            self.kill()
        self.close()

    def folder(self, backend: str) -> DriverFolder:
        return DriverFolder(self._scratch.path / backend if self._scratch else None)

    def info(self) -> DeviceInfo:
        """Wait for the worker to open its device."""
        if self._info is None:
            _, replies = self._pipes()
            with self._watchdog():
                greeted = any(line.endswith(GREETING) for line in replies)
            if not (greeted or self._timed_out):
                raise WorkerStartError(self._post_mortem("starting"))
            self._info = self._receive()
        if self._info is None:
            raise DeviceError(self._post_mortem("opening the device"))
        return self._info

    def build(self, jobs: Sequence[Job], threads: int, deliver: Callable[[Build], None]) -> None:
        """Like `DeviceContext.build`. A crash or a hang is the error of the job that caused it."""
        self.info()
        self._send((jobs, threads))
        left = {job.shader: job for job in jobs}
        while left and (build := self._receive()):
            del left[build.shader]
            deliver(build)
        if left and len(jobs) == 1:
            shader = jobs[0].shader
            deliver(Build(shader, error=self._post_mortem(f"compiling program {shader.name}")))
        elif left:
            self.stop()
            for job in left.values():  # singly, to find which it was
                self.build([job], 1, deliver)

    def kill(self) -> None:
        """End it for good. This is safe from any thread, and ends another's wait for a reply."""
        self._killed = True
        self._kill_process()

    def stop(self) -> int | None:
        """End the process, and return its status. Asking for more starts another."""
        if (process := self._process) is None:
            return None
        with suppress(OSError):
            self._pipes()[0].close()
        # A driver whose code was not handed over may write its cache only as the process exits.
        if self._info and not self._info.traits.restores_while_open:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_EXIT_SECONDS)
        process.kill()
        self._pipes()[1].close()
        self._process = self._info = None
        return process.wait()

    def close(self) -> None:
        self.stop()
        if self._scratch:
            self._scratch.close()

    def _start(self) -> "subprocess.Popen[bytes]":
        scratch = self._scratch.path if self._scratch else None
        try:
            process = self._process = _spawn(scratch)
        except OSError as error:
            raise WorkerStartError(f"cannot start a worker: {error}") from error
        self._timed_out = False
        if self._killed:
            self.stop()
            raise CompileError("compiling was interrupted")
        self._send((self._request, scratch and str(scratch)))
        return process

    def _pipes(self) -> tuple[IO[bytes], IO[bytes]]:
        process = self._process or self._start()
        return cast("tuple[IO[bytes], IO[bytes]]", (process.stdin, process.stdout))

    def _send(self, message: object) -> None:
        requests, _ = self._pipes()
        with self._watchdog(), suppress(OSError):  # it is dead, as waiting for its reply will show
            send(requests, message)

    def _receive(self) -> Any:
        with self._watchdog():
            reply = receive(self._pipes()[1])
        if isinstance(reply, Failure):
            raise reply.error()
        return reply

    @contextmanager
    def _watchdog(self) -> Iterator[None]:
        timer = threading.Timer(self._timeout, self._give_up)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _give_up(self) -> None:
        self._timed_out = True
        self._kill_process()

    def _kill_process(self) -> None:
        if process := self._process:
            process.kill()

    def _post_mortem(self, activity: str) -> str:
        with suppress(subprocess.TimeoutExpired):  # its pipes close just before it has a status
            if self._process:
                self._process.wait(_EXIT_SECONDS)
        status = self.stop() or 0
        if self._timed_out:
            return (
                f"a worker hung for {self._timeout:g} s while {activity}; "
                "SHADERCACHE_COMPILE_TIMEOUT allows it more seconds"
            )
        ending = (signal.strsignal(-status) if status < 0 else None) or f"exit status {status}"
        log = (self._scratch.path / "stderr").read_text(errors="replace") if self._scratch else ""
        lines = log.splitlines()[-_LOG_LINES:]
        return "\n".join([f"a worker crashed ({ending}) while {activity}", *lines])


def can_start_workers() -> bool:
    """In a frozen or embedding application, `sys.executable` would start the application again."""
    return not getattr(sys, "frozen", False) and "py" in Path(sys.executable or "").name.lower()


def _timeout() -> float:
    text = os.environ.get("SHADERCACHE_COMPILE_TIMEOUT", "").strip() or _DEFAULT_TIMEOUT
    with suppress(ValueError):
        if float(text) > 0:
            return min(float(text), threading.TIMEOUT_MAX)
    raise CompileError(f"SHADERCACHE_COMPILE_TIMEOUT is {text!r}; set it to a number of seconds")


def _spawn(scratch: Path | None) -> "subprocess.Popen[bytes]":
    # The worker imports from where this process does, whatever its script did to `sys.path`.
    search_path = []
    for entry in sys.path:
        with suppress(OSError):  # a relative one, in a working folder that has been deleted
            search_path.append(str(Path(entry).absolute()))
    variables = {"PYTHONPATH": os.pathsep.join(search_path)}
    if scratch:
        variables["TMPDIR"] = str(scratch)
    with (scratch / "stderr" if scratch else Path(os.devnull)).open("wb") as stderr:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "shadercache.compiler.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=os.environ | variables,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
