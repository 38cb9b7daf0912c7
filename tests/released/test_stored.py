"""What a release stored opens, whole, on any machine, and still hits where it was compiled."""

import hashlib
import json
import platform
import re
import sqlite3
import tarfile
from base64 import b64decode
from contextlib import closing
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import shadercache as sc
from tests.backends.fresh_process import fresh
from tests.released.interface import KERNEL, X
from tests.released.record import HERE, KEY

_LIBRARIES = {"moderngl": "moderngl", "wgpu": "wgpu.backends.wgpu_native"}
_INSTRUCTION_SETS = ("sse", "ssse", "avx", "fma", "f16c", "bmi", "popcnt", "asimd", "neon", "sve")


@pytest.fixture(params=sorted(HERE.glob("*/stored.tar.xz")), ids=lambda path: path.parent.name)
def stored(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    (tmp_path / "cache/store-v1").chmod(0o755)  # whatever the umask, or it would not be trusted
    (tmp_path / "cache/store-v1/prepared").chmod(0o755)
    return tmp_path


def connect(cache):
    return closing(sqlite3.connect(cache / "store-v1/cache.db", isolation_level=None))


def entries(cache, prefix):
    """The entries of a cache, read without shadercache."""
    with connect(cache) as database:
        rows = database.execute("SELECT key, value FROM Cache WHERE key GLOB ?", [f"{prefix}*"])
        return {key: json.loads(value[32:]) for key, value in rows}


def assert_lists_all_of(cache, original):
    programs, models = entries(original, "program/").values(), entries(original, "model/").values()
    assert (len(programs), len(models)) == (10, 6)
    assert {(x.key, x.name, x.source, x.size_bytes) for x in cache.programs()} == {
        (x["key"], x["name"], x["source"], sum(len(b64decode(f)) for f in x["files"].values()))
        for x in programs
    }
    assert {(x.name, x.digest, x.identity.driver, x.cached) for x in cache.models()} == {
        (x["name"], x["digest"], x["identity"]["driver"], len(x["programs"])) for x in models
    }
    assert cache.fsck().damaged == ()


def test_the_cache_lists_everything_and_passes_fsck(stored):
    cache = sc.Cache(stored / "cache")
    files = list(stored.glob("cache/store-v1/prepared/*"))
    assert cache.fsck().checked == len(entries(cache.folder, "")) + len(files)
    assert_lists_all_of(cache, stored / "cache")
    assert {listing.name for listing in cache.show(stored / "tiny.onnx")} == {"tiny.onnx"}


def test_the_bundle_imports_with_its_key_and_with_no_other(stored):
    cache = sc.Cache(stored / "new")
    with pytest.raises(sc.CacheError, match="another key"):
        cache.import_bundle(stored / "bundle.zip", key="not the key")
    report = cache.import_bundle(stored / "bundle.zip", key=KEY)
    assert (report.signed, report.new, report.weights) == (True, 10, 2)
    assert_lists_all_of(cache, stored / "cache")
    assert entries(cache.folder, "opening/").keys() == entries(stored / "cache", "opening/").keys()


def test_the_remote_pulls_and_lacks_nothing_that_the_cache_would_push(stored):
    cache, remote = sc.Cache(stored / "new"), (stored / "remote").as_uri()
    report = cache.pull(remote=remote, key=KEY)
    assert (report.signed, report.new, report.refused) == (True, 10, ())
    assert_lists_all_of(cache, stored / "cache")
    assert entries(cache.folder, "opening/").keys() == entries(stored / "cache", "opening/").keys()
    assert sc.Cache(stored / "cache").push(remote=remote, key=KEY).new == 0


def _run_model(folder, backend):
    with sc.load(f"{folder}/tiny.onnx", backend=backend, cache_dir=f"{folder}/cache") as model:
        return model.run(X)["y"].tolist()


def test_the_model_is_right_on_top_of_its_old_entries_and_leaves_them_there(stored, backend):
    before = entries(stored / "cache", "program/").keys()
    expected = np.tanh(X * [0.5, -1.25, 2, 3.5])
    np.testing.assert_allclose(fresh(_run_model, stored, backend), expected, rtol=2e-5)
    assert before <= entries(stored / "cache", "program/").keys()


# Machine code suits one processor and one build of the driver, so the recorded entries cannot hit
# here. These functions restate how the release named and wrote them, to make one that can.


def digest(*parts):
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def row_for(entry):
    """The database's key and value for a program, whose own key follows from its content."""
    entry = entry | {"key": digest(entry["source"], digest(*entry["identity"].values()))}
    path = f"program/{entry['identity']['backend']}/{entry['key']}/{entry['name']}"
    content = json.dumps(entry).encode()
    return path, hashlib.sha256(path.encode() + b"\0" + content).digest() + content


def identity_of(device):
    processor = platform.machine()
    if device["software"]:
        flags = re.search("^(flags|Features).*", Path("/proc/cpuinfo").read_text(), re.MULTILINE)[0]
        features = " ".join(sorted(f for f in flags.split() if f.startswith(_INSTRUCTION_SETS)))
        processor += f" {hashlib.sha256(features.encode()).hexdigest()[:8]}"
    return {
        "backend": device["backend"],
        "backend_version": import_module(_LIBRARIES[device["backend"]]).__version__,
        "device": device["name"],
        "driver": device["driver"],
        "processor": processor,
        "settings": "",
    }


def file_patterns(entry):
    return {re.sub("[0-9a-f]{2,}$|^[0-9a-f]{2}", "#", name) for name in entry["files"]}


def _load_kernel(cache, backend, on_miss):
    kernel = KERNEL.load(backend=backend, cache_dir=cache, workers=0, on_miss=on_miss)
    assert (kernel(x=X, y=X.shape)["y"] == 2 * X).all()
    return kernel.device, kernel.stats.compiled, kernel.stats.from_disk


def test_the_restated_format_reproduces_every_recorded_program_exactly(stored):
    with connect(stored / "cache") as database:
        rows = set(database.execute("SELECT key, value FROM Cache WHERE key GLOB 'program/*'"))
    assert rows == set(map(row_for, entries(stored / "cache", "program/").values()))


def test_an_entry_of_the_release_hits_if_its_program_and_driver_are_unchanged(stored, backend):
    device, *counts = fresh(_load_kernel, stored / "today", backend, "compile")
    assert counts == [1, 0]
    (today,) = entries(stored / "today", "program/").values()
    recorded = entries(stored / "cache", f"program/{backend}/*/double").values()
    old = next(entry for entry in recorded if file_patterns(entry) == file_patterns(today))
    here = {"identity": identity_of(device), "source": today["source"], "files": today["files"]}
    with connect(stored / "cache") as database:
        change = "UPDATE OR REPLACE Cache SET key = ?, value = ? WHERE key = ?"
        assert database.execute(change, [*row_for(old | here), row_for(old)[0]]).rowcount == 1
    assert fresh(_load_kernel, stored / "cache", backend, "error")[1:] == [0, 1]
