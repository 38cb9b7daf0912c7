"""`load` and `precompile`.

Both import the model reader late, so that the workers start while it loads.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import TYPE_CHECKING, Literal

from shadercache.backends import BackendChoice
from shadercache.cache import CacheDir, Store, resolve_folder
from shadercache.compiler import CompileReport, Request
from shadercache.compiler.compile_pass import Arrival, CompilePass, count
from shadercache.device import Device, class_of
from shadercache.runtime.settings import resolve_request

if TYPE_CHECKING:
    from shadercache.graph import ModelSource
    from shadercache.runtime.model import Model


def load(
    model: ModelSource,
    *,
    backend: BackendChoice | None = None,
    device: Device | str | None = None,
    cache_dir: CacheDir = None,
    workers: int | None = None,
    progress: bool = True,
    on_miss: Literal["compile", "error"] = "compile",
) -> Model:
    """Return a model that is ready to run, at any input shape, with no further compiling.

    Its programs are restored from the cache, and those that are missing are compiled and stored.

    Args:
        model: An ONNX model, as a path, bytes or an `onnx.ModelProto`.
        backend: Defaults to `SHADERCACHE_BACKEND`, then "auto".
        device: One of `devices()`, part of a name, or "hardware" to refuse a software driver.
            Defaults to `SHADERCACHE_DEVICE`, then the best one.
        cache_dir: Defaults to `SHADERCACHE_DIR`, then the user's cache folder. If it is
            unusable, the model still loads, with a warning.
        workers: The most processes to compile in. With 0, this process compiles.
        progress: Show a bar while compiling, if stderr is a terminal.
        on_miss: With "error", raise `CacheMissError` rather than compile.
    """
    if on_miss not in ("compile", "error"):
        raise ValueError(f'on_miss must be "compile" or "error", not {on_miss!r}')
    request = resolve_request(backend, device, workers, progress)
    with (
        Store(resolve_folder(cache_dir), optional=True) as store,
        CompilePass(store, request) as compiler,
    ):
        if on_miss == "compile":
            compiler.anticipate()
        from shadercache.graph import read_model
        from shadercache.planner import prepare
        from shadercache.runtime.model import Model

        graph = read_model(model)
        prepared = prepare(graph)
        gpu = compiler.open_here()
        _mention_software(request, gpu.device)
        shaders = prepared.shaders(class_of(gpu.device))
        arrivals = compiler.provide(shaders, may_compile=on_miss == "compile")
        programs = tuple(arrival.program for arrival in arrivals)
        compiler.remember(graph.name, graph.digest, programs)
    return Model(prepared, gpu, programs, count(arrivals))


def precompile(
    models: ModelSource | Iterable[ModelSource],
    *,
    backend: BackendChoice | None = None,
    device: Device | str | None = None,
    cache_dir: CacheDir = None,
    workers: int | None = None,
    progress: bool = True,
) -> CompileReport:
    """Fill the cache for one model or several, so that `load` compiles nothing.

    It needs no inputs and no shapes. Unless `workers` is 0, only worker processes open a device,
    so the caller may fork afterwards. The arguments are those of `load`, but an unusable cache
    folder raises `CacheError`.
    """
    request = resolve_request(backend, device, workers, progress)
    return _compile_ahead(request, cache_dir, partial(_provide_models, _as_list(models)))


def precompile_catalogue(
    *,
    backend: BackendChoice | None = None,
    device: Device | str | None = None,
    cache_dir: CacheDir = None,
    workers: int | None = None,
    progress: bool = True,
) -> CompileReport:
    """Like `precompile`, for every program that any supported model can need on this device."""
    request = resolve_request(backend, device, workers, progress)
    return _compile_ahead(request, cache_dir, _provide_catalogue)


def _compile_ahead(
    request: Request, cache_dir: CacheDir, provide: Callable[[CompilePass, Device], list[Arrival]]
) -> CompileReport:
    started = time.perf_counter()
    with Store(resolve_folder(cache_dir)) as store, CompilePass(store, request) as compiler:
        compiler.anticipate(at_least=1)
        device = compiler.open_in_workers() if request.workers else compiler.open_here().device
        _mention_software(request, device)
        reports = tuple(arrival.report(device) for arrival in provide(compiler, device))
    return CompileReport(device, time.perf_counter() - started, reports)


def _provide_models(
    models: list[ModelSource], compiler: CompilePass, device: Device
) -> list[Arrival]:
    from shadercache.graph import read_model
    from shadercache.planner import prepare

    graphs = map(read_model, models)
    needs = [(g.name, g.digest, prepare(g).shaders(class_of(device))) for g in graphs]
    shaders = list(dict.fromkeys(shader for _, _, needed in needs for shader in needed))
    arrivals = dict(zip(shaders, compiler.provide(shaders), strict=True))
    for name, digest, needed in needs:
        compiler.remember(name, digest, [arrivals[shader].program for shader in needed])
    return list(arrivals.values())


def _provide_catalogue(compiler: CompilePass, device: Device) -> list[Arrival]:
    from shadercache.programs import catalogue

    return compiler.provide(catalogue(class_of(device)))


def _as_list(models: ModelSource | Iterable[ModelSource]) -> list[ModelSource]:
    if isinstance(models, str | bytes | bytearray) or not isinstance(models, Iterable):
        return [models]
    return list(models)


def _mention_software(request: Request, device: Device) -> None:
    if device.software and request.backend == "auto" and request.device is None:
        _log_once(f"shadercache found no hardware GPU, and runs on the CPU through {device.name}")


@cache
def _log_once(message: str) -> None:
    logging.getLogger("shadercache").warning(message)
