"""A worker process: it opens a device, then builds programs until its input ends.

It and its parent send each other one JSON value a line.
"""

import json
import os
import signal
import sys
import threading
import time
from base64 import b64decode, b64encode
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from shadercache import errors
from shadercache.backends import backends_for
from shadercache.backends.driver_cache import Build, Job, Traits, use_folder
from shadercache.compiler.context import DeviceInfo, open_context
from shadercache.compiler.records import Request
from shadercache.device import Device, Identity, Limits, Shader

# It ends the last line of whatever a start-up hook has printed, and the replies follow.
GREETING = b"shadercache worker\n"


@dataclass(frozen=True)
class Failure:
    kind: str
    message: str

    def error(self) -> errors.ShaderCacheError:
        return getattr(errors, self.kind, errors.CompileError)(self.message)


_RECORDS: dict[str, Callable[..., object]] = {
    record.__name__: record
    for record in (
        Build,
        Device,
        DeviceInfo,
        Failure,
        Identity,
        Job,
        Limits,
        Request,
        Shader,
        Traits,
    )
}


def send(stream: IO[bytes], message: object) -> None:
    stream.write(json.dumps(message, default=_tag).encode() + b"\n")
    stream.flush()


def receive(stream: IO[bytes]) -> Any:
    """Return the next message, or None once the other side has gone."""
    line = stream.readline()
    return json.loads(line, object_hook=_untag) if line.endswith(b"\n") else None


def _tag(value: object) -> dict[str, Any]:
    if isinstance(value, bytes):
        return {"$": "bytes", "base64": b64encode(value).decode()}
    return {"$": type(value).__name__, **vars(value)}


def _untag(fields: dict[str, Any]) -> object:
    kind = fields.pop("$", None)
    if kind is None:
        return fields
    if kind == "bytes":
        return b64decode(fields["base64"])
    return _RECORDS[kind](**{k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()})


def _serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    request, scratch = receive(requests)
    for backend in backends_for(request.backend, request.device):
        use_folder(backend, scratch and Path(scratch, backend))
    try:
        context = open_context(request).result()
        # Here there is no host to disturb, so the variables can hold until the driver's last write.
        os.environ.update(context.folder.variables())
        send(replies, context.info)
        while order := receive(requests):
            jobs, threads = order
            context.build(jobs, threads, partial(send, replies))
    except errors.ShaderCacheError as error:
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
    # Whatever a driver or a hook prints must stay out of the replies.
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)
        replies.write(GREETING)
        replies.flush()
        _serve(sys.stdin.buffer, replies)


if __name__ == "__main__":
    main()
