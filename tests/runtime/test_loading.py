"""`load`, `precompile` and `check`, from a model file to the driver and back."""

import logging
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

import shadercache as sc
from shadercache.backends import open_backend
from shadercache.cache import StartupEntry, Store
from shadercache.cache.inventory import list_models, list_programs
from shadercache.compiler import scheduler
from shadercache.runtime.settings import resolve_request
from shadercache.tools.check import check
from tests.backends.fresh_process import fresh, run_fresh
from tests.backends.tiny_shaders import ADD
from tests.compiler.witness import Witness, children

X = np.array([[0, 1, 2, 3], [-1, 0, 0, 5]], np.float32)
SOFTMAX_OF_DOUBLE = np.exp(2 * X) / np.exp(2 * X).sum(axis=1, keepdims=True)


def write_model(path, body):
    import onnx

    text = f"""
        <ir_version: 8, opset_import: ["" : 17]>
        net (float[rows, 4] x) => (float[rows, 4] y) {{ {body} }}
    """
    onnx.save(onnx.parser.parse_model(text), path)
    return path


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "net.onnx", "double = Add(x, x) y = Softmax(double)")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache"


def _start(path, options):
    witness = Witness()
    model = sc.load(path, **options)
    during_load = witness.driver_files()
    np.testing.assert_allclose(model.run(X)["y"], SOFTMAX_OF_DOUBLE, atol=1e-5)
    return {
        **vars(model.stats),
        "programs": len(model.programs),
        "files during load": during_load,
        "files during run": witness.driver_files() - during_load,
        "workers started": witness.processes_started,
        "workers left": len(children()),
    }


@pytest.mark.slow
def test_after_precompile_the_driver_compiles_nothing(backend, model, folder, tmp_path):
    control = fresh(_start, model, {"backend": backend, "cache_dir": tmp_path / "x", "workers": 0})
    assert control["files during load"] >= control["compiled"] == control["programs"] > 0
    assert control["files during run"] == control["workers started"] == 0

    report = sc.precompile(model, backend=backend, cache_dir=folder)
    assert (report.compiled, report.cached) == (control["programs"], 0)

    warm = run_fresh(_start, model, {"backend": backend, "cache_dir": folder})
    assert (warm.stderr, warm.leftovers) == ("", [])
    assert warm.value["from_disk"] == control["programs"]
    assert warm.value["files during load"] == warm.value["files during run"] == 0
    assert warm.value["workers started"] == 0


def _start_on_many_cores(path, options):
    scheduler.usable_cores = lambda: 16
    return _start(path, options)


@pytest.mark.slow
def test_a_cold_load_shares_its_compiling_and_the_next_one_is_warm(model, folder):
    variables = {"SHADERCACHE_DIR": str(folder), "SHADERCACHE_BACKEND": "moderngl"}
    cold = run_fresh(_start_on_many_cores, model, {"workers": 1}, **variables)
    assert (cold.value["workers started"], cold.value["workers left"], cold.leftovers) == (1, 0, [])
    assert cold.value["compiled"] == cold.value["programs"]
    warm = fresh(_start, model, {"on_miss": "error"}, **variables)
    assert (warm["compiled"], warm["files during load"]) == (0, 0)
    assert [(m.name, m.cached) for m in list_models(folder)] == [("net.onnx", warm["programs"])]


def _start_strictly(path, folder):
    witness = Witness()
    with pytest.raises(sc.CacheMissError) as raised:
        sc.load(path, backend="moderngl", cache_dir=folder, on_miss="error")
    return str(raised.value), witness.processes_started


def test_on_miss_error_names_the_programs_and_compiles_none(model, folder):
    message, workers = fresh(_start_strictly, model, folder)
    assert "softmax: not in the cache" in message
    assert (workers, list_programs(folder)) == (0, [])


@pytest.mark.slow
def test_a_damaged_entry_is_explained_by_check_and_healed_by_load(model, folder):
    options = {"backend": "moderngl", "cache_dir": folder}
    assert check(model, **options).status == "miss"
    assert not folder.exists()
    sc.precompile(model, **options)
    assert check(model, **options).status == "warm"

    with closing(sqlite3.connect(next(folder.rglob("cache.db")))) as database, database:
        database.execute("UPDATE Cache SET value = substr(value, 1, 99) WHERE key LIKE '%/softmax'")
    misses = [(p.name, p.reason) for p in check(model, **options).programs if p.status == "miss"]
    assert misses == [("softmax", "the cached entry is damaged")]
    assert fresh(_start, model, options)["compiled"] == 1
    assert fresh(_start, model, options)["files during load"] == 0


def _check_after_compiling_something_else(path, backend, folder):
    open_backend(backend).build(ADD)
    return check(path, backend=backend, cache_dir=folder).status


@pytest.mark.slow
def test_check_overlooks_what_else_the_process_has_compiled(backend, model, folder):
    sc.precompile(model, backend=backend, cache_dir=folder)
    assert fresh(_check_after_compiling_something_else, model, backend, folder) == "warm"


def _check_each(path, folders):
    return [check(path, backend="wgpu", cache_dir=folder).status for folder in folders]


@pytest.mark.slow
def test_check_overlooks_the_files_that_another_cache_has_for_another_device(
    model, folder, tmp_path
):
    sc.precompile(model, backend="wgpu", cache_dir=folder)
    with Store(folder) as store, Store(tmp_path / "other") as other:
        identity = replace(store.manifests()[0].identity, driver="another")
        other.put_startup(StartupEntry("0" * 64, identity, {f"ab/{'c' * 38}": b"code"}))
    assert fresh(_check_each, model, [tmp_path / "other", folder]) == ["miss", "warm"]


@pytest.mark.slow
def test_another_vector_width_is_a_miss_that_names_the_setting(model, folder, monkeypatch):
    sc.precompile(model, backend="moderngl", cache_dir=folder)
    monkeypatch.setenv("LP_NATIVE_VECTOR_WIDTH", "128")
    report = sc.precompile(model, backend="moderngl", cache_dir=folder)
    assert report.cached == 0
    assert "settings changed: none -> LP_NATIVE_VECTOR_WIDTH=128" in report.programs[0].reason


@pytest.mark.slow
def test_precompile_takes_several_models_and_compiles_shared_programs_once(model, folder, tmp_path):
    other = write_model(tmp_path / "other.onnx", "y = Softmax(x)")
    options = {"backend": "moderngl", "cache_dir": folder}
    first = sc.precompile([model, other], **options)
    assert [program.name for program in first.programs].count("softmax") == 1
    assert [listing.name for listing in list_models(folder)] == ["net.onnx", "other.onnx"]
    again = sc.precompile(model.read_bytes(), **options)
    assert (again.compiled, again.cached) == (0, first.compiled)


def test_with_an_unusable_folder_load_warns_once_and_precompile_raises(model, caplog):
    options = {"backend": "moderngl", "cache_dir": model / "cache"}
    loaded = sc.load(model, **options)
    assert caplog.text.count("nothing can be stored in") == 1
    np.testing.assert_allclose(loaded.run(X)["y"], SOFTMAX_OF_DOUBLE, atol=1e-5)
    with pytest.raises(sc.CacheError, match="cannot use the cache"):
        sc.precompile(model, **options)


@pytest.mark.parametrize("entry_point", [sc.load, sc.precompile])
def test_an_unreadable_model_leaves_no_worker_behind(entry_point, folder, tmp_path):
    before = children()
    with pytest.raises(sc.ModelError):
        entry_point(tmp_path / "missing.onnx", cache_dir=folder)
    assert children() == before


@pytest.mark.slow
def test_a_script_needs_no_main_guard_and_can_fork_after_precompile(model, folder, tmp_path):
    script = tmp_path / "server.py"
    script.write_text(
        "import os, sys, shadercache as sc\n"
        "sc.precompile(sys.argv[1], backend='moderngl')\n"
        "if os.fork() == 0:\n"
        "    print(sc.load(sys.argv[1], backend='moderngl').stats.compiled)\n"
        "else:\n"
        "    os.wait()\n"
    )
    environment = {**os.environ, "SHADERCACHE_DIR": str(folder)}
    output = subprocess.check_output([sys.executable, script, model], env=environment, timeout=120)
    assert output.split() == [b"0"]


def _load_twice_with_auto(path, folder):
    logging.basicConfig(format="%(name)s: %(message)s")
    return [sc.load(path, cache_dir=folder, workers=0).device.software for _ in range(2)]


def test_auto_says_once_that_there_is_only_software(model, folder):
    outcome = run_fresh(_load_twice_with_auto, model, folder)
    assert outcome.stderr.count("no hardware GPU") == int(outcome.value[0])


def test_arguments_override_the_environment(monkeypatch):
    monkeypatch.setenv("SHADERCACHE_BACKEND", "wgpu")
    monkeypatch.setenv("SHADERCACHE_DEVICE", "hardware")
    default = resolve_request(None, None, None, progress=True)
    assert (default.backend, default.device) == ("wgpu", "hardware")
    chosen = resolve_request("moderngl", "llvm", None, progress=True)
    assert (chosen.backend, chosen.device) == ("moderngl", "llvm")
    device = sc.Device("moderngl", "Iris", "OpenGL", software=False)
    assert resolve_request(None, device, None, progress=True).backend == "moderngl"


def test_settings_may_be_in_any_case(monkeypatch):
    monkeypatch.setenv("SHADERCACHE_BACKEND", "WGPU ")
    monkeypatch.setenv("SHADERCACHE_DEVICE", "Hardware")
    request = resolve_request(None, None, None, progress=True)
    assert (request.backend, request.device) == ("wgpu", "hardware")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"backend": "cuda"}, sc.DeviceError, "unknown backend 'cuda'"),
        ({"device": 0}, TypeError, "device must be"),
        ({"workers": -1}, ValueError, "workers must be"),
        ({"on_miss": "ignore"}, ValueError, "on_miss must be"),
    ],
)
def test_a_bad_option_is_refused_by_name(model, options, error, message):
    with pytest.raises(error, match=message):
        sc.load(model, **options)


def test_importing_the_package_imports_nothing_else():
    script = "import sys, shadercache; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {m for m in modules if m.startswith(("shadercache.", "numpy"))} == {"shadercache.errors"}


def test_every_exported_name_resolves():
    assert [getattr(sc, name).__name__ for name in sc.__all__] == sc.__all__
    assert not hasattr(sc, "unheard_of")
