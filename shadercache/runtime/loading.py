"""`load`. This module imports almost nothing, so that loading in the background returns at once."""

from __future__ import annotations

import os
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from shadercache.device import BackendChoice, DeviceChoice
from shadercache.errors import DeviceError
from shadercache.runtime.load_task import LoadTask, Progress
from shadercache.runtime.model import Model
from shadercache.runtime.settings import (
    absolute_cache_dir,
    chosen_backend,
    chosen_device,
    chosen_fallback,
    resolve_request,
)
from shadercache.system.forking import start_loader
from shadercache.system.pipes import drain_if_pipe

if TYPE_CHECKING:
    from shadercache.cache import CacheDir
    from shadercache.graph import ModelSource
    from shadercache.runtime.engine import Engine


def load(
    model: ModelSource,
    *,
    backend: BackendChoice | Literal["cpu"] | None = None,
    device: DeviceChoice = None,
    cache_dir: CacheDir = None,
    workers: int | None = None,
    progress: bool | Callable[[Progress], None] = True,
    on_miss: Literal["compile", "error"] = "compile",
    wait: bool | None = None,
    fallback: Literal["cpu", "none"] | None = None,
) -> Model:
    """Return a model that runs, at any input shape, with no further compiling.

    Its programs are restored from the cache, and those that are missing are compiled and stored.

    Args:
        model: An ONNX or TFLite model, as a path or bytes, or an `onnx.ModelProto`.
        backend: Defaults to `SHADERCACHE_BACKEND`, then "auto", which never takes "cpu".
        device: One of `devices()`, part of a name, or "hardware" to refuse a software driver.
            Or the application's own `moderngl.Context` or `wgpu.GPUDevice`.
            Defaults to `SHADERCACHE_DEVICE`, then the best one.
        cache_dir: Defaults to `SHADERCACHE_DIR`, then the user's cache folder. If it is
            unusable, the model still loads, with a warning.
        workers: The most threads or processes to compile in. With 0, the loading thread does.
        progress: Whether to show a bar while compiling, if stderr is a terminal. A function is
            called instead, on the thread that loads; it may use the model only once it is ready.
        on_miss: With "error", raise `CacheMissError` rather than compile.
        wait: With False, return at once and load in the background. By default it waits for the
            fallback if there is one, and otherwise for the GPU.
        fallback: With "cpu", `run` answers from the CPU whenever the GPU cannot. Defaults to
            `SHADERCACHE_FALLBACK`, then "none".
    """
    may_compile, has_fallback = allows_compiling(on_miss), bool(chosen_fallback(fallback))
    if backend and chosen_backend(backend, device) not in (*get_args(BackendChoice), "cpu"):
        # Refused here, because a fallback would cover for the mistake.
        raise DeviceError(f"unknown backend {backend!r}: choose one of auto, wgpu, moderngl, cpu")
    waits_for_device = wait or (wait is None and not has_fallback)
    # What the arguments mean must not depend on what the caller does next.
    choice, device = chosen_backend(backend, device), chosen_device(device)
    if has_fallback or choice == "cpu":  # These read the model more than once.
        model = drain_if_pipe(model)
    if not waits_for_device:
        model, cache_dir = _snapshot(model), absolute_cache_dir(cache_dir)

    def on_cpu(task: LoadTask) -> Engine:
        from shadercache.runtime.cpu import open_cpu

        return open_cpu(model)

    def on_gpu(task: LoadTask) -> Engine:
        from shadercache.runtime.gpu import load_on_gpu

        request = resolve_request(choice, device, workers, progress is True)
        return load_on_gpu(model, request, cache_dir, may_compile, task)

    wanted = LoadTask(
        on_cpu if choice == "cpu" else on_gpu, progress if callable(progress) else None
    )
    standby = LoadTask(on_cpu) if has_fallback else None
    loaded = Model(wanted, standby)
    # The fallback comes first, and has the cores to itself until it is open.
    tasks = [standby, wanted] if standby else [wanted]
    while tasks and (waits_for_device or (wait is None and tasks[0] is standby)):
        tasks.pop(0).run()
        loaded.device  # noqa: B018 - raises why it failed, unless the fallback covers that
    if tasks:
        start_loader(partial(_run_all, tasks))
    return loaded


def allows_compiling(on_miss: str) -> bool:
    if on_miss not in ("compile", "error"):
        raise ValueError(f'on_miss must be "compile" or "error", not {on_miss!r}')
    return on_miss == "compile"


def _snapshot(model: ModelSource) -> ModelSource:
    """Return the same model in a form that the caller cannot change while it loads."""
    if isinstance(model, str | os.PathLike):
        try:
            return Path(model).absolute()  # which leaves ".." after a link to the system
        except FileNotFoundError:  # The working folder is gone, as reading will report.
            return model
    if isinstance(model, bytearray | memoryview):
        return bytes(model)
    return deepcopy(model) if type(model).__name__ == "ModelProto" else model


def _run_all(tasks: list[LoadTask]) -> None:
    for task in tasks:
        task.run()
