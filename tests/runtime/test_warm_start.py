"""Prepared models: what a warm start is spared, and that it never runs a stale one."""

import os
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import shadercache as sc
from shadercache.cache import file_digests
from shadercache.compiler import keys
from shadercache.runtime import content
from shadercache.tools.check import check
from tests.backends.fresh_process import fresh

SIZE = 600  # the weights are over a megabyte
X = np.linspace(-1, 1, 2 * SIZE, dtype=np.float32).reshape(2, SIZE)
OPTIONS = {"backend": "moderngl", "workers": 0}

layouts = pytest.mark.parametrize("external", [False, True], ids=["one file", "external data"])


def weights(seed):
    return np.random.default_rng(seed).standard_normal((SIZE, SIZE), np.float32)


def write_model(folder, seed, *, external=False):
    import onnx

    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        net (float[rows, {SIZE}] x) => (float[rows, {SIZE}] y) {{ p = MatMul(x, w) y = Relu(p) }}
    """)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights(seed), "w"))
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "net.onnx", save_as_external_data=external, location="net.data")
    return folder / "net.onnx"


def assert_answers(model, seed, **options):
    with sc.load(model, **{**OPTIONS, **options}) as loaded:
        np.testing.assert_allclose(loaded.run(X)["y"], np.maximum(X @ weights(seed), 0), atol=1e-3)
        return loaded


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SHADERCACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def watch(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(given) or function(*given))
    return calls


def let_files_settle(monkeypatch):
    monkeypatch.setattr(file_digests, "_SETTLING_NS", 20_000_000)
    time.sleep(0.03)


def _start_and_list_imports(path, backend):
    assert_answers(path, 1, backend=backend, workers=2, on_miss="error")
    return list(sys.modules)


@pytest.mark.slow
def test_after_precompile_a_start_imports_no_reader_rewriter_or_other_backend(backend, tmp_path):
    path = write_model(tmp_path, 1, external=backend == "wgpu")
    sc.precompile(path, backend=backend)
    modules = set(fresh(_start_and_list_imports, path, backend))
    own = {"wgpu": "shadercache.backends.wgpu.backend", "moderngl": "moderngl"}
    assert modules & set(own.values()) == {own[backend]}
    assert not modules & {"onnx", "google.protobuf", "cffi", "rich"}
    cold_only = ("programs.glsl", "compiler.worker_process", "planner.preparing")
    assert not modules & {f"shadercache.{name}" for name in cold_only}


@layouts
def test_a_copy_under_another_name_is_not_parsed(tmp_path, monkeypatch, external):
    assert_answers(write_model(tmp_path / "a", 1, external=external), 1)
    copy = shutil.copytree(tmp_path / "a", tmp_path / "b")
    reads = watch(monkeypatch, content, "read_model")
    loaded = assert_answers((copy / "net.onnx").rename(copy / "copy.onnx"), 1)
    assert "copy.onnx" in repr(loaded)
    assert reads == []


def test_bytes_and_a_message_share_the_files_prepared_graph(tmp_path, monkeypatch):
    import onnx

    from shadercache.planner import preparing

    path = write_model(tmp_path, 1)
    prepared = watch(monkeypatch, preparing, "prepare")
    for model in (path.read_bytes(), path, onnx.load(path)):
        assert_answers(model, 1)
    assert len(prepared) == 1


@layouts
def test_an_unchanged_model_is_not_even_read(tmp_path, monkeypatch, external):
    def bytes_read():
        return int(Path("/proc/thread-self/io").read_text().split()[1])

    path = write_model(tmp_path, 1, external=external)
    let_files_settle(monkeypatch)
    assert_answers(path, 1)
    before = bytes_read()
    assert_answers(path, 1)
    assert bytes_read() - before < weights(1).nbytes / 2


@layouts
@pytest.mark.parametrize("settled", [False, True], ids=["at once", "later"])
def test_weights_replaced_in_place_give_the_new_answer(tmp_path, monkeypatch, external, settled):
    path = write_model(tmp_path / "old", 1, external=external)
    retrained = write_model(tmp_path / "new", 2, external=external)
    if settled:
        let_files_settle(monkeypatch)
    assert_answers(path, 1)
    victim = path.with_name("net.data") if external else path
    before = victim.stat()
    victim.write_bytes(retrained.with_name(victim.name).read_bytes())
    os.utime(victim, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert victim.stat().st_size == before.st_size
    assert_answers(path, 2)


@layouts
def test_a_model_replaced_while_it_is_read_is_not_mistaken_later(tmp_path, monkeypatch, external):
    for seed in (1, 2):
        write_model(tmp_path / str(seed), seed, external=external)
    let_files_settle(monkeypatch)
    current, read_model = tmp_path / "current", content.read_model
    current.symlink_to("1")

    def read_and_deploy(model):
        graph = read_model(model)
        current.unlink()
        current.symlink_to("2")
        return graph

    monkeypatch.setattr(content, "read_model", read_and_deploy)
    assert_answers(current / "net.onnx", 1)
    assert_answers(current / "net.onnx", 2)


def test_deleted_external_data_is_an_error_even_with_a_prepared_graph(tmp_path):
    path = write_model(tmp_path, 1, external=True)
    assert_answers(path, 1)
    path.with_name("net.data").unlink()
    with pytest.raises(sc.ModelError, match=r"net\.data"):
        sc.load(path, **OPTIONS)


def test_a_damaged_weight_is_a_miss_that_check_reports_and_load_heals(tmp_path, folder):
    path = write_model(tmp_path, 1)
    assert_answers(path, 1)
    (file,) = folder.glob("*/prepared/*")
    sound = file.read_bytes()
    file.write_bytes(sound[:-9000] + bytes(4000) + sound[-5000:])
    verdict = check(path, backend="moderngl")
    assert (verdict.status, verdict.graph_cached) == ("warm", False)
    assert_answers(path, 1, on_miss="error")
    assert file.read_bytes() == sound
    assert check(path, backend="moderngl").graph_cached


def test_a_loaded_model_no_longer_maps_its_file(tmp_path, folder):
    path = write_model(tmp_path, 1)
    assert_answers(path, 1)
    with sc.load(path, **OPTIONS):
        assert str(folder) not in Path("/proc/self/maps").read_text()


def test_other_code_prepares_the_model_again(tmp_path, monkeypatch):
    path = write_model(tmp_path, 1)
    package = shutil.copytree(Path(sc.__file__).parent, tmp_path / "package")
    monkeypatch.setattr(keys, "_PACKAGE", package)
    monkeypatch.setattr(keys, "code_digest", keys.code_digest.__wrapped__)
    assert_answers(path, 1)
    assert check(path, backend="moderngl").graph_cached
    with (package / "graph" / "fusion.py").open("a") as source:
        source.write("\n")
    assert not check(path, backend="moderngl").graph_cached
