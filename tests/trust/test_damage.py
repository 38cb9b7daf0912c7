"""Whatever happens to a file of the cache, the answer is right and the next start is warm."""

import random
import sqlite3
from contextlib import closing

import pytest

import shadercache as sc
from tests.trust.application import start

pytestmark = pytest.mark.slow


def flip(path):
    content, rng = bytearray(path.read_bytes()), random.Random(0)
    for position in rng.sample(range(len(content)), 40):
        content[position] ^= 1 << rng.randrange(8)
    path.write_bytes(content)


DAMAGE = {
    "flipped": flip,
    "truncated": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "emptied": lambda path: path.write_bytes(b""),
    "deleted": lambda path: path.unlink(),
}
# It leaves the entries in SQLite's log, as a process does that is killed.
_DIE_WITH_THE_DATABASE_OPEN = """
import atexit, sqlite3
from shadercache.cache.database import Database
Database.close = lambda self: globals().setdefault("kept", []).append(self._cache)
atexit.register(lambda: (sys.stdout.flush(), os._exit(0)))
"""


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["cache.db", "prepared/*"])
def test_a_damaged_file_heals(filled, small, name, damage):
    (path,) = filled.glob(f"*/{name}")
    DAMAGE[damage](path)
    assert start(small).is_warm == (name != "cache.db")
    assert start(small).is_warm
    assert sc.Cache().check(small).graph_cached


@pytest.mark.parametrize("damage", ["flipped", "truncated"])
def test_a_damaged_log_of_a_killed_process_heals(here, small, damage):
    start(small, before=_DIE_WITH_THE_DATABASE_OPEN)
    for name in ("cache.db-wal", "cache.db-shm"):
        DAMAGE[damage](next(here.rglob(name)))
    start(small)
    assert start(small).is_warm


def test_damaged_machine_code_never_reaches_the_driver(filled, small):
    with closing(sqlite3.connect(next(filled.rglob("cache.db")))) as database, database:
        key, value = database.execute(
            "SELECT key, value FROM Cache WHERE key LIKE '%/copy'"
        ).fetchone()
        at = value.index(b'"files"') + 500
        flipped = value[:at] + bytes([value[at] ^ 1]) + value[at + 1 :]
        database.execute("UPDATE Cache SET value = ? WHERE key = ?", (flipped, key))
    assert sc.Cache().fsck().damaged == (key,)
    assert start(small).compiled == 1
    assert sc.Cache().stats().misses_by_reason["the cached entry is damaged"] == 1
    assert start(small).is_warm
    assert sc.Cache().fsck().damaged == ()
