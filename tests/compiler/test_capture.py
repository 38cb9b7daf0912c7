"""Capture and restore on real drivers. Each call of `fresh` is one start of an application."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from shadercache.backends import open_backend
from shadercache.cache import Store
from shadercache.cache.inventory import stats
from shadercache.compiler import Request, scheduler
from shadercache.compiler.compile_pass import CompilePass
from shadercache.errors import CacheMissError
from shadercache.programs import catalogue
from shadercache.runtime.precompiling import precompile_catalogue
from tests.backends.fresh_process import fresh
from tests.backends.tiny_shaders import ADD, scaling
from tests.compiler.witness import Witness

pytestmark = pytest.mark.slow

# The same machine code as ADD, from other text.
TWIN = replace(ADD, name="twin", wgsl=ADD.wgsl.replace("addend", "offset"))
SHADERS = {shader.name: shader for shader in (ADD, TWIN, scaling(2), scaling(3))}


def provide(backend, folder, shaders, *, workers=0, here=True, may_compile=True):
    request = Request(backend, None, workers, progress=False)
    with (
        Store(Path(folder)) as store,
        CompilePass(store, request, here=here, may_compile=may_compile) as compiler,
    ):
        compiler.start(shaders)
        return compiler.finish()


def _start(backend, folder, names, workers):
    witness = Witness()
    records = provide(backend, folder, [SHADERS[name] for name in names], workers=workers)
    return {
        "origins": [record.origin for record in records],
        "reasons": [record.reason for record in records],
        "driver files": witness.driver_files(),
        "workers": witness.processes_started,
    }


def _restore_catalogue_backwards(backend, folder):
    """The driver's folder is emptied after each program, so none can lean on another's files."""
    witness = Witness()
    provide(backend, folder, [])
    shaders = reversed(catalogue(open_backend(backend).target))
    origins = [provide(backend, folder, [shader])[0].origin for shader in shaders]
    return origins, witness.driver_files()


def test_each_program_of_the_catalogue_restored_alone_hits(backend, tmp_path):
    report = precompile_catalogue(backend=backend, cache_dir=tmp_path, workers=2)
    assert report.compiled == len(catalogue(open_backend(backend).target))
    assert fresh(_restore_catalogue_backwards, backend, tmp_path) == [["disk"] * report.compiled, 0]


def test_a_program_that_shares_an_earlier_ones_code_hits_without_it(backend, tmp_path):
    cold = fresh(_start, backend, tmp_path, ["add", "twin"], 2)
    assert cold["origins"] == ["compiled", "compiled"]
    assert cold["workers"] == 0  # There is too little to share.
    warm = fresh(_start, backend, tmp_path, ["twin"], 2)
    assert warm == {"origins": ["disk"], "reasons": [None], "driver files": 0, "workers": 0}


def swap_machine_code(folder):
    """Leave an entry that is sound, but holds code that the driver will not ask for."""
    with Store(folder) as store:
        (victim,), (donor,) = store.programs("scale_2"), store.programs("scale_3")
        store.put_program(replace(victim, files=donor.files))


def test_an_entry_that_the_driver_ignores_is_reported_as_compiled_and_heals(backend, tmp_path):
    provide(backend, tmp_path, [scaling(2), scaling(3)], workers=1, here=False)
    swap_machine_code(tmp_path)
    stale = fresh(_start, backend, tmp_path, ["scale_2"], 1)
    assert stale["reasons"] == ["the driver did not accept the cached machine code"]
    assert stale["driver files"] > 0
    healed = fresh(_start, backend, tmp_path, ["scale_2"], 1)
    assert (healed["origins"], healed["driver files"]) == (["disk"], 0)


def test_workers_alone_also_find_and_heal_such_an_entry(tmp_path):
    def origins():
        records = provide("moderngl", tmp_path, [scaling(2), scaling(3)], workers=1, here=False)
        return [record.origin for record in records]

    origins()
    swap_machine_code(tmp_path)
    assert origins() == ["compiled", "disk"]
    assert origins() == ["disk", "disk"]
    assert (stats(tmp_path).hits, stats(tmp_path).misses) == (3, 3)


def _start_with_two_folders(first, second):
    return [provide("moderngl", folder, [ADD])[0].origin for folder in (first, second)]


def test_a_program_already_in_memory_still_fills_another_folder(tmp_path):
    assert fresh(_start_with_two_folders, tmp_path / "a", tmp_path / "b") == ["compiled", "memory"]
    warm = fresh(_start, "moderngl", tmp_path / "b", ["add"], 0)
    assert (warm["origins"], warm["driver files"]) == (["disk"], 0)


def _start_after_the_host(folder):
    import moderngl

    context = moderngl.create_context(standalone=True, backend="egl")
    with pytest.raises(CacheMissError, match="started it first"):
        provide("moderngl", folder, [ADD], may_compile=False)
    return provide("moderngl", folder, [ADD])[0].origin, context.error


def test_no_hit_is_claimed_when_the_host_started_the_driver_without_a_cache(tmp_path):
    provide("moderngl", tmp_path, [ADD], workers=1, here=False)
    outcome = fresh(_start_after_the_host, tmp_path, MESA_SHADER_CACHE_DISABLE="true")
    assert outcome == ["compiled", "GL_NO_ERROR"]
    assert fresh(_start, "moderngl", tmp_path, ["add"], 0)["origins"] == ["disk"]


def _start_and_change_the_environment(folder):
    provide("moderngl", folder, [ADD])
    os.environ["LP_NATIVE_VECTOR_WIDTH"] = "128"
    scheduler.usable_cores, scheduler._TEXT_PER_WORKER = lambda: 2, 1
    records = provide("moderngl", folder, [scaling(2), scaling(3)], workers=1)
    return [(record.origin, record.builds[0].worker) for record in records]


def test_code_that_a_worker_built_for_another_device_is_not_kept(tmp_path):
    assert fresh(_start_and_change_the_environment, tmp_path) == [["compiled", None]] * 2
    warm = fresh(_start, "moderngl", tmp_path, ["scale_2", "scale_3"], 0)
    assert (warm["origins"], warm["driver files"]) == (["disk"] * 2, 0)


def _compile_in_workers_only(folder):
    provide("auto", folder, [ADD], workers=1, here=False)
    return sorted({"moderngl", "shadercache.backends.wgpu.backend"} & set(sys.modules))


def test_workers_spare_their_parent_a_device(tmp_path):
    assert fresh(_compile_in_workers_only, tmp_path) == []
