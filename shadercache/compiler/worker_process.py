"""The parent's handle on one worker."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, cast

from shadercache.backends import is_capturable
from shadercache.compiler.capture import Build, Job
from shadercache.compiler.messages import Failure, Opened, receive, send
from shadercache.compiler.records import Request
from shadercache.errors import CompileError, DeviceError, ShaderCacheError

_EXIT_SECONDS = 10
_LOG_LINES = 10


class WorkerProcess:
    def __init__(self, wanted: Request) -> None:
        """Start a worker, without waiting for it."""
        self.jobs_done = 0
        self._opened: Opened | None = None
        try:
            with ExitStack() as resources:
                # The worker's temporary files go here, so that killing it leaves none behind.
                self._scratch = resources.enter_context(
                    tempfile.TemporaryDirectory(
                        prefix="shadercache-worker-", ignore_cleanup_errors=True
                    )
                )
                self._log = Path(self._scratch, "stderr")
                self._process = _spawn(self._scratch, self._log)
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
            self._opened = self._reply(DeviceError, "opening the device")
        return self._opened

    def build(self, job: Job) -> Build:
        self.opened()
        self._send(job)
        result: Build = self._reply(CompileError, f"compiling program {job.shader.name}")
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

    def _reply(self, crash: type[ShaderCacheError], activity: str) -> Any:
        reply = receive(self._replies)
        if isinstance(reply, Failure):
            raise reply.error()
        if reply is None:
            ending = _describe_exit(self._process.wait())
            log = self._log.read_text(errors="replace").splitlines()[-_LOG_LINES:]
            raise crash("\n".join([f"a worker crashed ({ending}) while {activity}", *log]))
        return reply


def _spawn(scratch: str, log: Path) -> "subprocess.Popen[bytes]":
    # The worker imports from where this process does, whatever its script did to `sys.path`.
    search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    with log.open("wb") as stderr:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "shadercache.compiler.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env={**os.environ, "PYTHONPATH": search_path, "TMPDIR": scratch},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def _describe_exit(code: int) -> str:
    return (signal.strsignal(-code) if code < 0 else None) or f"exit status {code}"
