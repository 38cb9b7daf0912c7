import errno
import logging
import os
import resource
import signal

import pytest

from shadercache import cache
from shadercache.cache import Manifest, Store, inventory, upkeep
from tests.backends.fresh_process import run_fresh
from tests.cache.test_store import ENTRY, IDENTITY, read

KEY, OTHER_KEY = "a" * 64, "b" * 64
CONTENT = bytes(range(256)) * 40


def put(folder, key=KEY, content=CONTENT):
    with Store(folder) as store:
        store.put_prepared(key, [memoryview(content[:100]), memoryview(content[100:])])
    return next(folder.rglob(key))


def get(folder, key=KEY):
    with Store(folder) as store:
        return store.prepared(key)


def test_the_content_comes_back_whole_and_read_only(tmp_path):
    large = os.urandom(17 << 20)
    put(tmp_path, content=large)
    assert get(tmp_path).tobytes() == large
    assert get(tmp_path).readonly
    assert get(tmp_path, OTHER_KEY) is None


def flip(position):
    def damage(content):
        content[position] ^= 0x10
        return content

    return damage


@pytest.mark.parametrize(
    "damage",
    [
        flip(0),
        flip(5000),
        flip(-1),
        lambda c: b"",
        lambda c: c[:16],
        lambda c: c[:-1],
        lambda c: c * 2,
    ],
)
def test_a_damaged_file_is_a_miss_that_heals(tmp_path, damage):
    path = put(tmp_path)
    path.write_bytes(damage(bytearray(path.read_bytes())))
    assert get(tmp_path) is None
    put(tmp_path)
    assert get(tmp_path) == CONTENT


def test_a_sound_file_under_another_key_is_a_miss(tmp_path):
    put(tmp_path).replace(put(tmp_path, OTHER_KEY))
    assert get(tmp_path, OTHER_KEY) is None


def test_a_mapping_outlives_replacing_and_clearing(tmp_path):
    put(tmp_path)
    mapped = get(tmp_path)
    put(tmp_path, content=b"shorter")
    upkeep.clear(tmp_path)
    assert mapped == CONTENT


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def pieces():
        yield memoryview(b"half")
        raise KeyboardInterrupt

    path = put(tmp_path)
    with pytest.raises(KeyboardInterrupt), Store(tmp_path) as store:
        store.put_prepared(KEY, pieces())
    assert get(tmp_path) == CONTENT
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("part", ["", "..", "../.."])
def test_a_file_that_others_could_have_written_is_a_miss(tmp_path, part):
    (put(tmp_path) / part).resolve().chmod(0o777)
    assert get(tmp_path) is None


def _store_with_little_room(folder):
    logging.basicConfig()
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    with Store(cache.resolve_folder(folder), optional=True) as store:
        store.put_prepared(KEY, [memoryview(bytes(2 << 20))])
        store.put_program(ENTRY)


def test_no_room_for_weights_costs_a_warning_but_not_the_machine_code(tmp_path):
    stderr = run_fresh(_store_with_little_room, tmp_path).stderr
    assert stderr.count(os.strerror(errno.EFBIG)) == 1
    assert read(tmp_path) == ENTRY
    assert list(tmp_path.rglob(f"{KEY}*")) == []


def test_listings_count_prepared_files_and_clear_removes_only_those(tmp_path):
    paths = [put(tmp_path, key) for key in (KEY, OTHER_KEY)]
    with Store(tmp_path) as store:
        for path in paths:  # one model, as two versions of shadercache prepared it
            store.put_manifest(Manifest("net", path.name, "digest", IDENTITY, ()))
    (model,) = inventory.list_models(tmp_path)
    assert model.size_bytes == sum(path.stat().st_size for path in paths)

    paths[0].with_suffix(".1f.partial").write_bytes(b"left by a killed process")
    ours = sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())
    (theirs := paths[0].with_name("notes.txt")).write_text("mine")
    assert inventory.stats(tmp_path).size_bytes == upkeep.clear(tmp_path).size_bytes == ours
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [theirs]
