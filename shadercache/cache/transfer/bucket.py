"""Objects on a remote, through obstore: many at a time, within a deadline, and with no secrets.

obstore's errors quote URLs and servers' replies, either of which may hold a credential. So none
of their text is passed on but a few known phrases.
"""

import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, as_completed
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar
from urllib.request import url2pathname

from shadercache.errors import CacheError
from shadercache.system.extras import import_extra

T = TypeVar("T")

_URL = re.compile(r"(s3|gs|az)://[\w.-]+(/[^@?#]*)?|file://(localhost)?(?P<path>/[^?]*)")
_ONE_WORD = re.compile(r"AWS_(ACCESS_KEY_ID|SESSION_TOKEN|(DEFAULT_)?REGION|ENDPOINT.*)")
_AT_ONCE = 16
_RETRIES = {"max_retries": 2, "retry_timeout": timedelta(seconds=3)}
_NO_BUCKET = "NoSuchBucket|ContainerNotFound"
_CAUSES = {
    _NO_BUCKET: "it has no such bucket",
    r"\b40[13] (Unauthorized|Forbidden)": "it refused the credentials, or what they may do",
    r"[Rr]edirect": "its bucket is in another region",
    r"non-2xx status code: (\d{3})": r"it answered with an error, HTTP \1",
    r"BadScheme|scheme is not allowed": "plain HTTP needs AWS_ALLOW_HTTP=true",
    r"api/token|metadata|oauth2": "no credentials were found for it",
    r"[Cc]onnection ?[Rr]efused": "it refused the connection",
    r"[Tt]imed ?[Oo]ut": "it did not answer in time",
    r"dns error": "its host's name is unknown",
    r"[Cc]ertificate": "its certificate is not trusted",
    r"Permission ?[Dd]enied|Read-only file": "permission was denied",
    r"No space left": "its disk is full",
    r"No such file|Not a directory|File exists": "there is no such folder",
}


class Bucket:
    """Failures raise `CacheError`. If there is an `allowance`, all calls share those seconds."""

    def __init__(self, url: str, folder: str, *, create: bool) -> None:
        """`folder` is ours within the URL. `create` makes a `file://` one that is missing."""
        parts = _URL.fullmatch(url.strip())
        if not parts:
            raise CacheError(
                "a remote is s3://BUCKET/FOLDER, gs://..., az://... or file:///FOLDER; "
                "its credentials belong in the environment, not in the URL"
            )
        if parts[1] == "s3":
            _require_well_formed(os.environ)
        self.url = parts[0]
        self.allowance: float | None = None
        self._path = parts["path"] and url2pathname(parts["path"])
        self._folder, self._create = folder, create
        self._obstore = import_extra("obstore", "remote")
        self._store: Any = None

    def get(self, names: Iterable[str], largest: int) -> dict[str, bytes]:
        """Those that exist. One that passes `largest` is not downloaded, and reads as empty."""

        def get_one(name: str) -> bytes | None:
            try:
                found = self._store.get(f"{self._folder}/{name}")
            except (FileNotFoundError, self._obstore.exceptions.NotFoundError) as error:
                if re.search(_NO_BUCKET, str(error)):
                    raise
                return None
            return bytes(found.bytes()) if found.meta["size"] <= largest else b""

        contents = self._for_each(names, get_one)
        return {name: content for name, content in contents.items() if content is not None}

    def put(self, objects: Mapping[str, bytes]) -> None:
        """Each object appears whole or not at all."""

        def put_one(name: str) -> None:
            path = f"{self._folder}/{name}"
            self._store.put(path, objects[name], use_multipart=False)

        self._for_each(objects, put_one)

    def names(self) -> list[str]:
        def list_one(folder: str) -> list[str]:
            objects = self._store.list(folder).collect()
            return [each["path"].removeprefix(f"{folder}/") for each in objects]

        return sorted(self._for_each([self._folder], list_one)[self._folder])

    def _for_each(self, names: Iterable[str], call: Callable[[str], T]) -> dict[str, T]:
        if _first_process() != os.getpid():
            raise CacheError(
                f"cannot use the remote {self.url} after a fork from a process that has used one; "
                "precompile every model before forking"
            )
        try:
            if self._store is None:  # even this can hang, on a dead network file system
                (self._store,) = self._timed(self._open, [self.url]).values()
            return self._timed(call, names)
        except (OSError, ValueError, self._obstore.exceptions.BaseError) as error:
            cause = _cause_of(error)
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # Rust's, which cannot be imported
                raise
            cause = "its endpoint or a credential is malformed"
        # Raised out here, it does not keep the other error as its context.
        raise CacheError(f"cannot use the remote {self.url}: {cause}")

    def _timed(self, call: Callable[[str], T], names: Iterable[str]) -> dict[str, T]:
        started = time.monotonic()
        results = _in_parallel(call, names, self.allowance)
        if self.allowance is not None:
            self.allowance -= time.monotonic() - started
        return results

    def _open(self, url: str) -> Any:
        stores = self._obstore.store
        if self._path:
            return stores.LocalStore(self._path, mkdir=self._create)
        # Any client option given here would displace all of those in the environment.
        return stores.from_url(url, retry_config=_RETRIES)


def _require_well_formed(variables: Mapping[str, str]) -> None:
    """At these common slips obstore panics, which prints to stderr and names no variable."""
    for name, value in variables.items():
        if _ONE_WORD.fullmatch(name) and re.search(r"\s", value):
            raise CacheError(f"{name} holds a space or a line break")
        if name.startswith("AWS_ENDPOINT") and value and not re.match("(?i)https?://", value):
            raise CacheError(f"{name} must start with https:// or http://")


@cache
def _first_process() -> int:
    """obstore starts its threads once, and a forked child would wait for them in vain."""
    return os.getpid()


def _in_parallel(
    call: Callable[[str], T], names: Iterable[str], seconds: float | None
) -> dict[str, T]:
    """At the first failure or the deadline, calls that are under way are left to themselves.

    An executor would wait for them at exit.
    """
    outcomes: dict[str, Future[T]] = {name: Future() for name in names}
    queue = iter(list(outcomes.items()))

    def serve() -> None:
        for name, outcome in queue:
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(call(name))
                except BaseException as error:  # noqa: BLE001 - raised again in the calling thread
                    outcome.set_exception(error)

    try:
        for _ in range(min(_AT_ONCE, len(outcomes))):
            threading.Thread(target=serve, name="shadercache-remote", daemon=True).start()
        for outcome in as_completed(outcomes.values(), seconds):
            outcome.result()
    finally:
        for outcome in outcomes.values():
            outcome.cancel()
    return {name: outcome.result() for name, outcome in outcomes.items()}


def _cause_of(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    known = (
        m.expand(cause) for sign, cause in _CAUSES.items() if (m := re.search(sign, str(error)))
    )
    return next(known, "its settings are wrong, or its answer made no sense")
