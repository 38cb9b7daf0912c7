"""`load`. This module imports almost nothing, so that loading in the background returns at once."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, get_args

from shadercache.device import BackendChoice, Device
from shadercache.errors import DeviceError
from shadercache.runtime.load_task import LoadTask, Progress
from shadercache.runtime.model import Model
from shadercache.system.forking import start_loader

if TYPE_CHECKING:
    from shadercache.cache import CacheDir
    from shadercache.graph import ModelSource
    from shadercache.runtime.engine import Engine


def load(
    model: ModelSource,
    *,
    backend: BackendChoice | Literal["cpu"] | None = None,
    device: Device | str | None = None,
    cache_dir: CacheDir = None,
    workers: int | None = None,
    progress: bool | Callable[[Progress], None] = True,
    on_miss: Literal["compile", "error"] = "compile",
    wait: bool | None = None,
    fallback: Literal["cpu"] | None = None,
) -> Model:
    """Return a model that runs, at any input shape, with no further compiling.

    Its programs are restored from the cache, and those that are missing are compiled and stored.

    Args:
        model: An ONNX or TFLite model, as a path or bytes, or an `onnx.ModelProto`.
        backend: Defaults to `SHADERCACHE_BACKEND`, then "auto", which never takes "cpu".
        device: One of `devices()`, part of a name, or "hardware" to refuse a software driver.
            Defaults to `SHADERCACHE_DEVICE`, then the best one.
        cache_dir: Defaults to `SHADERCACHE_DIR`, then the user's cache folder. If it is
            unusable, the model still loads, with a warning.
        workers: The most processes to compile in. With 0, this process compiles.
        progress: Whether to show a bar while compiling, if stderr is a terminal. A function is
            called instead, on the thread that loads; it may use the model only once it is ready.
        on_miss: With "error", raise `CacheMissError` rather than compile.
        wait: With False, return at once and load in the background. By default it waits for the
            fallback if there is one, and otherwise for the GPU.
        fallback: With "cpu", `run` answers from the CPU whenever the GPU cannot.
    """
    may_compile = allows_compiling(on_miss)
    if fallback not in ("cpu", None):
        raise ValueError(f'fallback must be "cpu" or None, not {fallback!r}')
    if backend and backend not in (known := (*get_args(BackendChoice), "cpu")):
        # Refused here, because a fallback would cover for the mistake.
        raise DeviceError(f"unknown backend {backend!r}: choose one of {', '.join(known)}")
    if not (wait or (wait is None and not fallback)) and isinstance(model, str | os.PathLike):
        model = os.path.abspath(model)  # noqa: PTH100 - the caller may change folder meanwhile

    def on_cpu(opening: LoadTask) -> Engine:
        from shadercache.runtime.cpu import open_cpu

        return open_cpu(model)

    def on_device(opening: LoadTask) -> Engine:
        from shadercache.runtime.settings import chosen_backend, resolve_request

        if chosen_backend(backend, device) == "cpu":
            return on_cpu(opening)
        from shadercache.runtime.gpu import open_gpu

        request = resolve_request(backend, device, workers, progress is True)
        return open_gpu(model, request, cache_dir, may_compile, opening)

    wanted = LoadTask(progress if callable(progress) else None)
    standby = LoadTask() if fallback else None
    # The fallback comes first, and has the cores to itself until it is open.
    steps = [(standby, on_cpu)] if standby else []
    steps.append((wanted, on_device))
    here = 1 if wait is None else len(steps) if wait else 0
    loaded = Model(wanted, standby)
    for opening, open_engine in steps[:here]:
        opening.carry_out(open_engine)
        loaded.device  # noqa: B018 - raises why it failed, unless the fallback covers that
    if steps[here:]:
        start_loader(lambda: _carry_out(*steps[here:]))
    return loaded


def allows_compiling(on_miss: str) -> bool:
    if on_miss not in ("compile", "error"):
        raise ValueError(f'on_miss must be "compile" or "error", not {on_miss!r}')
    return on_miss == "compile"


def _carry_out(*steps: tuple[LoadTask, Callable[[LoadTask], Engine]]) -> None:
    for opening, open_engine in steps:
        opening.carry_out(open_engine)
