"""Opens a model on a GPU: look up, compile what is missing, restore, upload."""

from __future__ import annotations

import logging
import time
from functools import partial
from typing import TYPE_CHECKING

from shadercache.cache import CacheDir, Store, resolve_folder
from shadercache.compiler import Request
from shadercache.compiler.arrivals import stats_of
from shadercache.compiler.compile_pass import CompilePass
from shadercache.runtime.settings import mention_software
from shadercache.system.threads import in_background

if TYPE_CHECKING:
    from shadercache.graph import ModelSource
    from shadercache.runtime.gpu_engine import GpuEngine
    from shadercache.runtime.load_task import LoadTask


def open_gpu(
    model: ModelSource, request: Request, cache_dir: CacheDir, may_compile: bool, opening: LoadTask
) -> GpuEngine:
    marks: list[tuple[str, float]] = []

    def mark(phase: str) -> None:
        marks.append((phase, time.perf_counter()))

    mark("start")
    with (
        Store(resolve_folder(cache_dir), optional=True) as store,
        CompilePass(store, request, here=True, may_compile=may_compile) as compiler,
        opening.interrupting(compiler.interrupt),
    ):
        # Imported late, so that the device and the workers start meanwhile.
        from shadercache.runtime.gpu_engine import GpuEngine
        from shadercache.runtime.preparation import obtain

        needs = obtain(store, compiler, model)
        mark("model and device")
        mention_software(request, compiler.device)
        opening.report("compiling", 0, len(needs.shaders))
        programs = compiler.order(needs.shaders, needs.programs)
        mark("cache lookup")
        # While the workers compile, the weights are packed, uploaded and stored.
        needs = needs.packed()
        storing = in_background(needs.store_graph, store)
        engine = GpuEngine(needs.prepared, compiler.backend, programs)
        mark("weights")
        try:
            engine.arrivals = compiler.collect(partial(opening.report, "compiling"))
            engine.stats = stats_of(engine.arrivals)
            mark("programs")
            store.put_manifest(needs.manifest(programs))
        except BaseException:
            engine.close()
            raise
        finally:
            storing.result()
    logging.getLogger("shadercache").info(
        "loaded %r on %s: %s", engine.name, engine.device.name, engine.stats
    )
    mark("storing")
    engine.load_marks = marks
    return engine
