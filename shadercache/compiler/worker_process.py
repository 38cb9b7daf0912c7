"""The parent's handle on one worker."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, cast

from shadercache.backends import is_capturable
from shadercache.compiler.capture import Build, Job
from shadercache.compiler.messages import Failure, Opened, receive, send
from shadercache.compiler.records import Request
from shadercache.errors import CompileError, DeviceError, ShaderCacheError
from shadercache.system.scratch import Scratch

_EXIT_SECONDS = 10
_LOG_LINES = 10
_DEFAULT_TIMEOUT = "120"


class WorkerProcess:
    def __init__(self, wanted: Request, variables: Mapping[str, str]) -> None:
        """Start a worker with these extra `variables`, without waiting for it."""
        self._timeout = _timeout()
        self._timed_out = False
        self.jobs_done = 0
        self._opened: Opened | None = None
        try:
            with ExitStack() as resources:
                # The worker's temporary files go here, so that killing it leaves none behind.
                self._log = None
                with suppress(OSError):  # on a full disk it can still compile
                    self._log = resources.enter_context(Scratch("worker")).path / "stderr"
                self._process = _spawn(self._log, variables)
                self._resources = resources.pop_all()
        except OSError as error:
            raise CompileError(
                f"cannot start a compile worker: {error}; pass workers=0 to do without"
            ) from error
        self._requests = cast("IO[bytes]", self._process.stdin)
        self._replies = cast("IO[bytes]", self._process.stdout)
        self._send(wanted)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def opened(self) -> Opened:
        """Wait for the worker to open its device."""
        if self._opened is None:
            self._opened = self._ask(None, DeviceError, "opening the device")
        return self._opened

    def build(self, job: Job) -> Build:
        self.opened()
        result: Build = self._ask(job, CompileError, f"compiling program {job.shader.name}")
        self.jobs_done += 1
        return result

    def kill(self) -> None:
        """Safe while another thread waits for a reply, and ends that wait."""
        self._process.kill()

    def dismiss(self) -> None:
        """Make it end, without waiting."""
        with suppress(OSError):
            self._requests.close()
        # Any other driver may write its own cache only as the process exits.
        if self._opened is None or is_capturable(self._opened.device):
            self.kill()

    def close(self) -> None:
        self.dismiss()
        if self._opened and not is_capturable(self._opened.device):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_EXIT_SECONDS)
            self.kill()
        self._process.wait()
        self._replies.close()
        self._resources.close()

    def _send(self, message: Request | Job) -> None:
        with suppress(OSError):  # the worker is dead, which waiting for its reply will report
            send(self._requests, message)

    def _ask(self, job: Job | None, crash: type[ShaderCacheError], activity: str) -> Any:
        watchdog = threading.Timer(self._timeout, self._give_up)
        watchdog.daemon = True
        watchdog.start()
        try:
            if job:
                self._send(job)
            reply = receive(self._replies)
        finally:
            watchdog.cancel()
        if isinstance(reply, Failure):
            raise reply.error()
        if reply is None:
            raise crash(self._post_mortem(activity))
        return reply

    def _give_up(self) -> None:
        self._timed_out = True
        self.kill()

    def _post_mortem(self, activity: str) -> str:
        ending = _describe_exit(self._process.wait())
        if self._timed_out:
            return (
                f"a worker hung for {self._timeout:g} s while {activity}; "
                "SHADERCACHE_COMPILE_TIMEOUT allows it more seconds"
            )
        log = self._log.read_text(errors="replace").splitlines() if self._log else []
        return "\n".join([f"a worker crashed ({ending}) while {activity}", *log[-_LOG_LINES:]])


def _timeout() -> float:
    text = os.environ.get("SHADERCACHE_COMPILE_TIMEOUT") or _DEFAULT_TIMEOUT
    with suppress(ValueError):
        if float(text) > 0:
            return min(float(text), threading.TIMEOUT_MAX)
    raise CompileError(f"SHADERCACHE_COMPILE_TIMEOUT is {text!r}; set it to a number of seconds")


def _spawn(log: Path | None, variables: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    # The worker imports from where this process does, whatever its script did to `sys.path`.
    search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    scratch = {"TMPDIR": str(log.parent)} if log else {}
    with (log or Path(os.devnull)).open("wb") as stderr:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "shadercache.compiler.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env={**os.environ, "PYTHONPATH": search_path, **scratch, **variables},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def _describe_exit(code: int) -> str:
    return (signal.strsignal(-code) if code < 0 else None) or f"exit status {code}"
