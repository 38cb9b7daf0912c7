import hashlib
import os
import random
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from shadercache.cache import Store, file_digests
from shadercache.cache.file_digests import file_digest, note_digest, stamp_of

CONTENT = random.Random(0).randbytes(2 << 20)
# One byte differs, where no sample falls.
EDITED = CONTENT[:1000] + bytes([CONTENT[1000] ^ 1]) + CONTENT[1001:]
RETRAINED = random.Random(1).randbytes(len(CONTENT))


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def bytes_read():
    return int(Path("/proc/thread-self/io").read_text().split()[1])


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "cache") as opened:
        yield opened


@pytest.fixture
def path(tmp_path):
    (tmp_path / "model").write_bytes(CONTENT)
    return tmp_path / "model"


@pytest.fixture
def _files_settle_at_once(monkeypatch):
    """This file system's clock is fine enough for a far shorter wait."""
    monkeypatch.setattr(file_digests, "_SETTLING_NS", 20_000_000)
    time.sleep(0.03)


@pytest.fixture
def settled(path, store, _files_settle_at_once):
    assert file_digest(store, path) == sha256(CONTENT)
    return path


def test_an_unchanged_file_is_not_read_again(store, settled):
    before = bytes_read()
    assert file_digest(store, settled) == sha256(CONTENT)
    assert bytes_read() - before < len(CONTENT) / 20


def rewrite(path):
    path.write_bytes(EDITED)


def rename_over(path):
    path.with_name("new").write_bytes(EDITED)
    path.with_name("new").replace(path)


def link_elsewhere(path):
    path.with_name("new").write_bytes(EDITED)
    path.unlink()
    path.symlink_to("new")


@pytest.mark.parametrize("change", [rewrite, rename_over, link_elsewhere])
def test_a_change_that_keeps_the_size_and_the_modification_time_is_noticed(store, settled, change):
    before = settled.stat()
    change(settled)
    os.utime(settled, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file_digest(store, settled) == sha256(EDITED)


def freeze_times(monkeypatch, nanoseconds):
    """A file system whose clock has not ticked, or that keeps no times."""
    fstat = os.fstat

    def frozen(descriptor):
        real = fstat(descriptor)
        times = {"st_mtime_ns": nanoseconds, "st_ctime_ns": nanoseconds}
        return SimpleNamespace(st_dev=1, st_ino=1, st_size=real.st_size, **times)

    monkeypatch.setattr(file_digests, "os", SimpleNamespace(fstat=frozen, fsencode=os.fsencode))


def test_a_rewrite_within_one_tick_of_a_coarse_clock_is_noticed(store, path, monkeypatch):
    freeze_times(monkeypatch, 10**18)
    monkeypatch.setattr(file_digests, "time", SimpleNamespace(time_ns=lambda: 10**18 + 10**9))
    assert file_digest(store, path) == sha256(CONTENT)
    rewrite(path)
    assert file_digest(store, path) == sha256(EDITED)


def test_new_weights_are_noticed_where_files_have_no_times(store, path, monkeypatch):
    freeze_times(monkeypatch, 0)
    assert file_digest(store, path) == sha256(CONTENT)
    path.write_bytes(RETRAINED)
    assert file_digest(store, path) == sha256(RETRAINED)


@pytest.mark.usefixtures("_files_settle_at_once")
def test_a_link_that_moves_during_a_read_does_not_mix_its_two_files(store, path):
    other, link = path.with_name("other"), path.with_name("link")
    other.write_bytes(EDITED)
    link.symlink_to(path)
    time.sleep(0.03)
    before = stamp_of(link)
    link.unlink()
    link.symlink_to(other)
    note_digest(store, link, before, sha256(link.read_bytes()))
    link.unlink()
    link.symlink_to(path)
    assert file_digest(store, link) == sha256(CONTENT)
