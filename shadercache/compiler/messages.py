"""What a worker and its parent say to each other: one JSON value a line."""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

from shadercache import errors
from shadercache.backends import DriverFiles
from shadercache.compiler.capture import Build, Job
from shadercache.compiler.records import Request
from shadercache.device import Device, Identity, Limits, Shader


@dataclass(frozen=True)
class Opened:
    device: Device
    identity: Identity
    limits: Limits
    files: DriverFiles


@dataclass(frozen=True)
class Failure:
    kind: str
    message: str

    def error(self) -> errors.ShaderCacheError:
        kind = getattr(errors, self.kind, errors.CompileError)
        return kind(self.message)


_RECORDS: dict[str, Callable[..., object]] = {
    record.__name__: record
    for record in (Build, Device, Failure, Identity, Job, Limits, Opened, Request, Shader)
}


def send(stream: IO[bytes], message: Request | Opened | Job | Build | Failure) -> None:
    stream.write(json.dumps(message, default=_tag).encode() + b"\n")
    stream.flush()


def receive(stream: IO[bytes]) -> Any:
    """The next message, or None once the other side has gone."""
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
