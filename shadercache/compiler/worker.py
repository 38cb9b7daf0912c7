"""A worker process: it opens a device, then builds programs until its input ends."""

import os
import signal
import sys
import threading
import time
from typing import IO

from shadercache.backends import open_backend
from shadercache.compiler.capture import build
from shadercache.compiler.messages import Failure, Opened, receive, send
from shadercache.errors import ShaderCacheError


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    wanted = receive(requests)
    try:
        backend = open_backend(wanted.backend, wanted.device, opengl_first=wanted.opengl_first)
    except ShaderCacheError as error:
        send(replies, Failure(type(error).__name__, str(error)))
        return
    send(replies, Opened(backend.device, backend.identity, backend.limits, backend.opening_files))
    while job := receive(requests):
        try:
            send(replies, build(backend, job))
        except ShaderCacheError as error:
            send(replies, Failure(type(error).__name__, str(error)))


def _follow(parent: int) -> None:
    """End with the parent, even in the middle of a compile that would never finish."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def main() -> None:
    # Ctrl-C reaches the whole process group, and what it means is for the parent to decide.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_follow, args=[os.getppid()], daemon=True).start()
    # Whatever a driver prints must stay out of the replies.
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as replies:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        serve(sys.stdin.buffer, replies)


if __name__ == "__main__":
    main()
