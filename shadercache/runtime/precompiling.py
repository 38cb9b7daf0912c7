"""`precompile`. NumPy and the planner are imported late, so that the workers start meanwhile."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from shadercache.cache import CacheDir, Manifest, ProgramRef, Store, resolve_folder
from shadercache.compiler import CompileReport, Request
from shadercache.compiler.compile_pass import CompilePass
from shadercache.compiler.keys import digest_of, maker_digest, model_key
from shadercache.device import BackendChoice, DeviceChoice
from shadercache.runtime.settings import mention_software, resolve_request

if TYPE_CHECKING:
    from shadercache.graph import ModelSource
    from shadercache.runtime.kernel import Kernel

    Source = ModelSource | Kernel


def precompile(
    models: Source | Iterable[Source],
    *,
    backend: BackendChoice | None = None,
    device: DeviceChoice = None,
    cache_dir: CacheDir = None,
    workers: int | None = None,
    progress: bool = True,
) -> CompileReport:
    """Fill the cache for one or several models or kernels, so that loading them compiles nothing.

    It needs no inputs and no shapes. Unless `workers` is 0 or no worker can start, only worker
    processes open a device, so the caller may fork afterwards. The arguments are those of `load`,
    but an unusable cache folder raises `CacheError`.
    """
    request = resolve_request(backend, device, workers, progress)
    return _compile_ahead(request, cache_dir, partial(_start_models, _as_list(models)))


def precompile_catalogue(
    *,
    backend: BackendChoice | None = None,
    device: DeviceChoice = None,
    cache_dir: CacheDir = None,
    workers: int | None = None,
    progress: bool = True,
) -> CompileReport:
    """Like `precompile`, for every program that any supported model can need on this device."""
    request = resolve_request(backend, device, workers, progress)
    return _compile_ahead(request, cache_dir, _start_catalogue)


def _compile_ahead(
    request: Request, cache_dir: CacheDir, start: Callable[[Store, CompilePass], list[Manifest]]
) -> CompileReport:
    started = time.perf_counter()
    with (
        Store(resolve_folder(cache_dir)) as store,
        CompilePass(store, request, here=False) as compiler,
    ):
        manifests = start(store, compiler)
        device = compiler.info.device
        mention_software(request, device)
        reports = tuple(record.report() for record in compiler.finish())
        if compiler.problem:
            logging.getLogger("shadercache").warning(
                "every load on %s will compile: %s", device.name, compiler.problem
            )
        for manifest in manifests:
            store.put_manifest(manifest)
    return CompileReport(device, time.perf_counter() - started, reports)


def _start_models(models: list[Source], store: Store, compiler: CompilePass) -> list[Manifest]:
    from shadercache.runtime.kernel import Kernel, start_kernel
    from shadercache.runtime.preparation import prepare_model

    def start(model: Source) -> Manifest:
        """Only one model's weights are in memory at a time."""
        if isinstance(model, Kernel):
            return start_kernel(compiler, model)[1]
        prepared = prepare_model(store, compiler, model)
        programs = compiler.start(prepared.shaders, prepared.programs)
        prepared.store_graph(store)
        return prepared.manifest(programs)

    return [start(model) for model in models]


def _start_catalogue(store: Store, compiler: CompilePass) -> list[Manifest]:
    from shadercache.programs import catalogue

    identity, target = compiler.info.identity, compiler.info.target
    refs = tuple(ProgramRef(p.name, p.key) for p in compiler.start(catalogue(target)))
    digest = digest_of("catalogue", target.kernel_class)
    key = model_key(digest, identity, target)
    return [Manifest("(all programs)", key, digest, identity, refs, "catalogue", maker_digest())]


def _as_list(models: Source | Iterable[Source]) -> list[Source]:
    if isinstance(models, str | bytes | bytearray) or not isinstance(models, Iterable):
        return [models]
    return list(models)
