"""Loading a model on a GPU. docs/architecture.md follows this file step by step."""

from __future__ import annotations

import logging
import time
from functools import partial
from typing import TYPE_CHECKING

from shadercache.cache import CacheDir, Store, resolve_folder
from shadercache.compiler.compile_pass import CompilePass
from shadercache.compiler.records import Request, stats_of
from shadercache.graph.limits import memory_as_limit
from shadercache.runtime.content import manifests_of
from shadercache.runtime.settings import mention_problem, mention_software
from shadercache.system.threads import in_background

if TYPE_CHECKING:
    from shadercache.graph import ModelSource
    from shadercache.runtime.gpu_engine import GpuEngine
    from shadercache.runtime.load_task import LoadTask


@memory_as_limit()
def load_on_gpu(
    model: ModelSource, request: Request, cache_dir: CacheDir, may_compile: bool, task: LoadTask
) -> GpuEngine:
    marks = [("start", time.perf_counter())]

    def mark(phase: str) -> None:
        marks.append((phase, time.perf_counter()))

    # 1. The device starts to open, on another thread.
    with (
        Store(resolve_folder(cache_dir), optional=True) as store,
        CompilePass(
            store,
            request,
            here=True,
            may_compile=may_compile,
            manifests=partial(manifests_of, store, model),
        ) as compiler,
        task.interrupting(compiler.interrupt),
    ):
        # 2. Meanwhile NumPy is imported, and the model's prepared graph is restored or derived.
        from shadercache.runtime.gpu_engine import GpuEngine
        from shadercache.runtime.preparation import prepare_model

        prepared = prepare_model(store, compiler, model)
        mention_software(request, compiler.info.device)
        mention_problem(compiler.info.device, compiler.problem)
        mark("model and device")

        # 3. Its programs are looked up, and the missing ones start to compile.
        task.report("compiling", 0, len(prepared.shaders))
        programs = compiler.start(prepared.shaders, prepared.programs)
        mark("cache lookup")

        # 4. Meanwhile its weights are packed, stored and uploaded.
        prepared = prepared.packed()
        storing = in_background(prepared.store_graph, store)
        try:
            engine = GpuEngine(prepared.graph, compiler.backend, programs)
            manifest = prepared.manifest(programs)
            del prepared  # The compilers can use the memory of its weights.
            mark("weights")

            try:
                # 5. Meanwhile a model with fixed shapes is planned.
                engine.plan_ahead()

                # 6. The cached programs are restored, and the compiled ones stored.
                engine.records = compiler.finish(partial(task.report, "compiling"))
                engine.stats = stats_of(engine.records)
                store.put_manifest(manifest)
                engine.bind_ahead()
            except BaseException:
                engine.close()
                raise
            mark("programs")
        finally:
            storing.result()
    mark("storing")
    engine.load_marks = marks
    logging.getLogger("shadercache").info(
        "loaded %r on %s: %s", engine.name, engine.device.name, engine.stats
    )
    return engine
