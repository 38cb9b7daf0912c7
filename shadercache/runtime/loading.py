"""`load` and `precompile`.

Both import the graph and the planner late, so that the device and the workers start meanwhile.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import TYPE_CHECKING, Literal

from shadercache.backends import BackendChoice, in_background
from shadercache.cache import CacheDir, Manifest, Store, resolve_folder
from shadercache.compiler import CompileReport, LoadStats, Request
from shadercache.compiler.compile_pass import CompilePass, count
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
        model: An ONNX or TFLite model, as a path or bytes, or an `onnx.ModelProto`.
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
        CompilePass(store, request, here=True, may_compile=on_miss == "compile") as compiler,
    ):
        from shadercache.runtime.model import Model
        from shadercache.runtime.preparation import obtain

        needs = obtain(store, compiler, model)
        _mention_software(request, compiler.device)
        programs = compiler.order(needs.shaders, needs.programs)
        # While the workers compile, the weights are packed, uploaded and stored.
        needs = needs.packed()
        storing = in_background(needs.store_graph, store)
        loaded = Model(needs.prepared, compiler.backend, programs, LoadStats())
        loaded.stats = count(compiler.collect())
        storing.result()
        store.put_manifest(needs.manifest(programs))
    return loaded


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
    return _compile_ahead(request, cache_dir, partial(_order_models, _as_list(models)))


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
    return _compile_ahead(request, cache_dir, _order_catalogue)


def _compile_ahead(
    request: Request, cache_dir: CacheDir, order: Callable[[Store, CompilePass], list[Manifest]]
) -> CompileReport:
    started = time.perf_counter()
    with (
        Store(resolve_folder(cache_dir)) as store,
        CompilePass(store, request, here=False) as compiler,
    ):
        manifests = order(store, compiler)
        device = compiler.device
        _mention_software(request, device)
        reports = tuple(arrival.report(device) for arrival in compiler.collect())
        for manifest in manifests:
            store.put_manifest(manifest)
    return CompileReport(device, time.perf_counter() - started, reports)


def _order_models(models: list[ModelSource], store: Store, compiler: CompilePass) -> list[Manifest]:
    from shadercache.runtime.preparation import obtain

    def order(model: ModelSource) -> Manifest:
        """Only one model's weights are in memory at a time."""
        needs = obtain(store, compiler, model)
        programs = compiler.order(needs.shaders, needs.programs)
        needs.store_graph(store)
        return needs.manifest(programs)

    return [order(model) for model in models]


def _order_catalogue(store: Store, compiler: CompilePass) -> list[Manifest]:
    from shadercache.programs import catalogue

    compiler.order(catalogue(class_of(compiler.device)))
    return []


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
