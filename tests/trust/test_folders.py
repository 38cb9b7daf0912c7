"""Folders that are full, odd, read-only, or open to other users."""

import os
import stat

import pytest

import shadercache as sc
from tests.trust.application import start

pytestmark = pytest.mark.slow


def file_size_limit(size):
    """Writes fail as on a full disk, which takes privileges to mount."""
    return (
        "sys.dont_write_bytecode = True; "  # Python would keep a cut one, and break later starts.
        "import resource, signal; signal.signal(signal.SIGXFSZ, signal.SIG_IGN); "
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"
    )


def chmod(folder, change):
    for path in (folder, *folder.rglob("*")):
        path.chmod(change(stat.S_IMODE(path.stat().st_mode)))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("workers", [0, 1])
def test_on_a_full_disk_the_model_runs_and_later_starts_warm(small, workers):
    start(small, workers=workers, before=file_size_limit(0))
    start(small)
    assert start(small).is_warm


def test_a_full_disk_still_serves_what_it_holds(filled, small):
    # The driver's own files are made first, as if on another disk. SQLite needs 32 KiB.
    full = "from shadercache.backends import open_backend; open_backend('moderngl')\n"
    full += file_size_limit(30_000)
    assert start(small, before=full) == (2, 0, [])


def test_with_no_temporary_folder_a_start_is_still_warm(filled, small):
    assert start(small, before="import tempfile; tempfile.tempdir = '/nonexistent'").is_warm


def test_with_no_room_for_the_drivers_files_the_model_still_runs(filled, small):
    nowhere = "from shadercache.system import scratch; scratch._parents = list"
    assert start(small, workers=1, before=nowhere).compiled == 2
    assert start(small).is_warm


def test_a_home_that_cannot_be_written_costs_one_warning(small):
    variables = {"SHADERCACHE_DIR": None, "XDG_CACHE_HOME": None, "HOME": small}
    (warning,) = start(small, variables=variables).warnings
    assert "SHADERCACHE_DIR" in warning


def test_a_folder_that_cannot_be_made_costs_a_warning_but_no_warm_start(small):
    starts = [start(small, variables={"SHADERCACHE_DIR": small / "cache"}) for _ in range(2)]
    assert [each.is_warm for each in starts] == [False, True]
    assert all(str(small / "cache") in each.warnings[0] for each in starts)


@pytest.mark.parametrize("home", [None, "/nonexistent"])
def test_a_user_with_no_home_and_no_account_starts_warm_the_second_time(here, small, users, home):
    variables = {"SHADERCACHE_DIR": None, "XDG_CACHE_HOME": None, "HOME": home}
    starts = [start(small, before=f"become({users[0]})", variables=variables) for _ in range(2)]
    assert [each.is_warm for each in starts] == [False, True]


def test_paths_with_spaces_dollars_and_accents_work(here, small):
    odd = here / "my $HOME ${PATH} é 100%25?#[a]"
    odd.mkdir()
    variables = {"SHADERCACHE_DIR": odd / "cache", "TMPDIR": odd}
    starts = [start(small, workers=1, variables=variables) for _ in range(2)]
    assert starts == [(2, 2, []), (2, 0, [])]
    assert [model.status for model in sc.Cache(odd / "cache").models()] == ["warm"]
    assert [path.name for path in odd.iterdir()] == ["cache"]


def assert_hits_and_misses_go_home(here, folder, small, large, before):
    sound = contents(folder)
    options = {"before": before, "variables": {"SHADERCACHE_DIR": folder}}
    assert start(small, **options) == (2, 0, [])
    first = start(large, **options)
    assert first.compiled == first.programs - 2
    assert "read-only" in first.warnings[0]
    assert start(large, **options) == (first.programs, 0, [])
    assert contents(folder) == sound
    assert list((here / "home/shadercache").glob("*/prepared/*"))


def test_a_moved_read_only_cache_hits_and_its_misses_go_home(here, filled, small, large):
    moved = filled.rename(here / "image")
    # Root could write whatever the mode says.
    before = "" if os.geteuid() else "become(54321)"
    chmod(moved, lambda mode: mode & ~0o222)
    assert_hits_and_misses_go_home(here, moved, small, large, before)


def test_roots_cache_hits_for_another_user_just_as_it_was_made(here, filled, small, large, users):
    assert_hits_and_misses_go_home(here, filled, small, large, f"become({users[0]})")


def test_in_a_folder_that_all_can_write_each_user_keeps_to_a_private_one(here, small, users):
    (here / "cache").mkdir()
    (here / "cache").chmod(0o777)
    starts = [start(small, before=f"become({user})") for user in (*users, users[0])]
    assert starts == [(2, 2, []), (2, 2, []), (2, 0, [])]
    stores = [path.stat() for path in sorted((here / "cache").iterdir())]
    assert [(each.st_uid, stat.S_IMODE(each.st_mode)) for each in stores] == [
        (user, 0o700) for user in users
    ]


def test_another_ordinary_users_entries_are_never_used(filled, small, users):
    (store,) = filled.iterdir()
    for path in (store, *store.rglob("*")):
        os.chown(path, users[0], users[0])
    theirs = contents(store)
    assert "another user could have" in sc.Cache().check(small).programs[0].reason
    first = start(small)
    assert first.compiled == first.programs
    assert "another user" in first.warnings[0]
    assert start(small) == (2, 0, [])
    sc.Cache().clear()
    assert contents(store) == theirs


@pytest.mark.parametrize("part", ["", "cache.db"])
def test_entries_that_others_could_have_changed_are_dropped(filled, small, part):
    (store,) = filled.iterdir()
    (store / part).chmod(0o775)
    assert sc.Cache().models() == []
    first = start(small)
    assert first.compiled == first.programs
    assert "other users could write" in first.warnings[0]
    assert start(small) == (2, 0, [])


def open_modes_under(folder):
    """Every mode under the folder reads as 0777, as on WSL's /mnt/c, which takes root to mount."""
    return f"""
def stat_with_open_modes(path, *, real=os.stat, **options):
    status = real(path, **options)
    is_inside = str(path).startswith({str(folder)!r})
    return os.stat_result((status.st_mode | 0o777, *status[1:])) if is_inside else status
os.stat = stat_with_open_modes
"""


@pytest.mark.parametrize("holds_home", [False, True])
def test_a_file_system_without_modes_costs_one_warning_and_is_left_alone(here, small, holds_home):
    (drive := here / "drive").mkdir()
    variables = {"SHADERCACHE_DIR": drive / "cache"}
    variables |= {"XDG_CACHE_HOME": drive / "home"} if holds_home else {}
    options = {"before": open_modes_under(drive), "variables": variables}
    (warning,) = start(small, **options).warnings
    assert f"the file system of {drive / 'cache'}" in warning
    assert f"went to {here / ('tmp' if holds_home else 'home')}" in warning
    assert start(small, **options) == (2, 0, [])
    assert list(drive.iterdir()) == []


def test_a_store_on_a_file_system_without_modes_is_neither_read_nor_emptied(filled, small):
    before = contents(filled)
    assert start(small, before=open_modes_under(filled)).compiled == 2
    assert contents(filled) == before


def test_a_generous_umask_opens_nothing_to_others(here, small):
    start(small, before="os.umask(0)")
    assert [path for path in (here / "cache").rglob("*") if path.stat().st_mode & 0o022] == []
    assert start(small).is_warm


@pytest.mark.parametrize(("parent", "mode"), [("home", 0o700), ("opt", 0o755)])
def test_only_the_default_folder_is_closed_to_readers(here, small, parent, mode):
    folder = here / parent / "shadercache"
    start(small, before="os.umask(0o022)", variables={"SHADERCACHE_DIR": folder})
    assert stat.S_IMODE((folder / "store-v1").stat().st_mode) == mode
