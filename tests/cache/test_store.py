import os
import pickle
import random
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace
from unittest.mock import patch

import pytest

from shadercache import cache
from shadercache.cache import (
    Manifest,
    ProgramEntry,
    ProgramRef,
    Store,
    Totals,
    entries,
    inventory,
    upkeep,
)
from shadercache.device import Identity
from shadercache.errors import CacheError
from tests.backends.fresh_process import fresh

IDENTITY = Identity("wgpu", "1.0", "GPU", "Mesa 1", "x86_64", "")
ENTRY = ProgramEntry(
    "add", "k1", "fn main() {}", IDENTITY, 0.5, False, {"ab/cd": bytes(range(256))}
)
OTHER = replace(ENTRY, name="copy", key="k2", files={"ef/01": b"code"})
REF = ProgramRef("add", "k1")


def fill(folder):
    with Store(folder) as store:
        store.put_program(ENTRY)
        store.put_program(OTHER)
        store.put_manifest(
            Manifest("[b]net", "m1", "digest", IDENTITY, (REF, ProgramRef("x", "y")))
        )
        store.add_to_totals(Totals(hits=1, misses=2, compile_seconds=1.0))


def read(folder):
    with Store(folder) as store:
        return store.program("wgpu", REF)


def database_in(folder):
    (path,) = folder.rglob("cache.db")
    return path


def execute(folder, statement, *values):
    with closing(sqlite3.connect(database_in(folder))) as connection, connection:
        connection.execute(statement, values)


@pytest.mark.parametrize("name", ["plain", "with space, é and $HOME ${PATH}"])
def test_an_entry_comes_back_from_the_folder_that_was_named(tmp_path, name):
    fill(tmp_path / name)
    assert read(tmp_path / name) == ENTRY
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert database_in(tmp_path / name).is_file()


@pytest.mark.parametrize(
    "value",
    [
        "CAST(substr(value, 1, 100) || 'x' || substr(value, 102) AS BLOB)",
        "substr(value, 1, 100)",
        "x''",
        "NULL",
        "42",
        "(SELECT value FROM Cache WHERE key LIKE '%copy')",
    ],
)
def test_a_damaged_entry_is_a_miss_that_heals(tmp_path, value):
    fill(tmp_path)
    execute(tmp_path, f"UPDATE Cache SET value = {value} WHERE key LIKE '%add'")
    with Store(tmp_path) as store:
        assert store.program("wgpu", REF) is None
        assert store.is_damaged("wgpu", REF)
        assert store.programs() == [OTHER]
        store.put_program(ENTRY)
    assert read(tmp_path) == ENTRY


def stopped_clock():
    """A database holds times, so without this a seed would not always choose the same damage."""
    return patch("time.time", return_value=4e9 + 0.1)


def flip_bits(content, rng):
    damaged = bytearray(content)
    occupied = [index for index, byte in enumerate(content) if byte]
    for index in rng.sample(occupied, 3):
        damaged[index] ^= 1 << rng.randrange(8)
    return damaged


@pytest.mark.parametrize(
    "damage",
    [
        lambda content, rng: b"",
        lambda content, rng: rng.randbytes(len(content)),
        lambda content, rng: content[: rng.randrange(len(content))],
        flip_bits,
    ],
    ids=["emptied", "overwritten", "truncated", "flipped"],
)
def test_a_damaged_database_never_gives_a_wrong_entry_and_heals(tmp_path, damage):
    with stopped_clock():
        fill(tmp_path)
    sound = database_in(tmp_path).read_bytes()
    for seed in range(25):
        database_in(tmp_path).write_bytes(damage(sound, random.Random(seed)))
        assert read(tmp_path) in (None, ENTRY)
        fill(tmp_path)
        fill(tmp_path)  # damage that the first one met half way cost the entries before it
        assert read(tmp_path) == ENTRY


def test_a_database_that_loses_writes_without_an_error_heals(tmp_path):
    fill(tmp_path)
    execute(tmp_path, "UPDATE Cache SET value = x'00' WHERE key LIKE '%add'")
    path = database_in(tmp_path)
    path.write_bytes(path.read_bytes().replace(b"INTEGER PRIMARY", b"INTEGER PRIMARX"))
    fill(tmp_path)
    assert read(tmp_path) == ENTRY


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("columns", ["mode = 4, value = ?", "raw = 0, key = ?"])
def test_nothing_is_unpickled(tmp_path, columns):
    fill(tmp_path)
    pickled = pickle.dumps(MakesAFolder(tmp_path / "unpickled"))
    execute(tmp_path, f"UPDATE Cache SET {columns} WHERE key LIKE '%add'", pickled)
    with Store(tmp_path) as store:
        assert store.programs() == [OTHER]
    assert not (tmp_path / "unpickled").exists()


def test_a_file_name_in_the_database_is_not_followed(tmp_path):
    fill(tmp_path)
    precious = tmp_path / "precious"
    precious.write_text("mine")
    execute(tmp_path, "UPDATE Cache SET mode = 2, value = NULL, filename = ?", str(precious))
    fill(tmp_path)
    assert precious.read_text() == "mine"


def test_an_entry_in_another_format_is_a_miss(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(entries, "FORMAT", entries.FORMAT + 1)
        fill(tmp_path)
    assert read(tmp_path) is None


def test_an_unusable_folder_raises_unless_the_store_is_optional(tmp_path, caplog, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file" / "home"))
    with pytest.raises(CacheError, match="Not a directory"):
        fill(tmp_path / "file" / "cache")
    with Store(tmp_path / "file", optional=True) as store:
        store.put_program(ENTRY)
        assert store.program("wgpu", REF) is None
    assert len(caplog.records) == 1


def test_listings_and_stats_describe_what_was_stored(tmp_path):
    fill(tmp_path)
    fill(tmp_path)
    (model,) = inventory.list_models(tmp_path)
    assert (model.name, model.programs, model.cached, model.size_bytes) == ("[b]net", 2, 1, 256)
    programs = inventory.list_programs(tmp_path)
    assert [(p.name, p.models) for p in programs] == [("add", ("[b]net",)), ("copy", ())]
    size = database_in(tmp_path).stat().st_size
    assert inventory.stats(tmp_path) == inventory.CacheStats(
        tmp_path, size, 5 * 10**9, 1, 2, 2, 4, {}, 2.0, 0.0
    )


def test_looking_at_a_missing_cache_does_not_create_it(tmp_path):
    assert inventory.list_models(tmp_path / "none") == []
    assert inventory.stats(tmp_path / "none").size_bytes == 0
    assert upkeep.clear(tmp_path / "none").size_bytes == 0
    assert list(tmp_path.iterdir()) == []


def test_clear_deletes_only_what_shadercache_wrote(tmp_path):
    (tmp_path / "cache.db").write_text("someone else's")
    fill(tmp_path)
    assert upkeep.clear(tmp_path).size_bytes > 0
    assert [path.name for path in tmp_path.iterdir()] == ["cache.db"]


def _list_and_name_heavy_imports(folder):
    return len(inventory.list_programs(folder)), sorted(
        {"moderngl", "wgpu", "numpy"} & set(sys.modules)
    )


def test_listing_loads_no_driver(tmp_path):
    fill(tmp_path)
    assert fresh(_list_and_name_heavy_imports, tmp_path) == [2, []]


def test_an_argument_overrides_the_variable_which_overrides_the_default(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("SHADERCACHE_DIR", "")
    assert cache.resolve_folder(None) == tmp_path / "shadercache"
    monkeypatch.setenv("SHADERCACHE_DIR", str(tmp_path / "variable"))
    assert cache.resolve_folder(None) == tmp_path / "variable"
    assert cache.resolve_folder(tmp_path / "argument") == tmp_path / "argument"
