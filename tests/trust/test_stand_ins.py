"""Drivers that this machine lacks, played by `stand_in`. Its log says what was really compiled."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import pytest

import shadercache as sc
from shadercache.cache import StartupEntry, Store
from tests.trust.application import ROOT, start, write_model
from tests.trust.test_drivers import command

pytestmark = pytest.mark.slow


class Activity(NamedTuple):
    compiled: list[str]
    devices: int
    threads: int


@pytest.fixture
def driver(here, monkeypatch, tmp_path_factory):
    """Give every new process a stand-in. Returns what its driver has done since the last call."""
    (here / "site").mkdir()
    (here / "site/sitecustomize.py").write_text("import tests.trust.stand_in")
    (log := here / "log").touch()
    beneath = tmp_path_factory.getbasetemp() / "beneath the stand-in"
    variables = {
        "PYTHONPATH": os.pathsep.join([str(here / "site"), str(ROOT)]),
        "STAND_IN": "nvidia",
        "STAND_IN_LOG": log,
        "MESA_SHADER_CACHE_DIR": beneath,
        "XDG_RUNTIME_DIR": here,
        "SHADERCACHE_KERNELS": "software",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))

    def activity():
        events = [line.split() for line in log.read_text().splitlines()]
        log.write_text("")
        compiles = [event for event in events if event[0] == "compile"]
        threads = {tuple(event[2:]) for event in compiles}
        return Activity(sorted(e[1] for e in compiles), len(events) - len(compiles), len(threads))

    return activity


@pytest.fixture
def on(backend, monkeypatch):
    monkeypatch.setenv("SHADERCACHE_BACKEND", backend)


@pytest.fixture
def other(here):
    """Neither it nor the large model has all the other's programs."""
    return write_model(here, "total")


def assert_warm(driver, *models, **options):
    driver()
    assert all(start(model, workers=4, **options).is_warm for model in models)
    assert driver() == ([], len(models), 0)


def status(model):
    checked = command("check", model, "--json")
    (verdict,) = json.loads(checked.stdout)
    assert checked.returncode == (verdict["status"] == "miss")
    return verdict["status"]


@pytest.mark.usefixtures("on")
def test_a_cold_load_compiles_once_on_its_own_threads_and_the_next_is_warm(large, driver):
    cold = start(large, workers=4)
    compiled, devices, threads = driver()
    assert len(compiled) == len(set(compiled)) == cold.compiled == cold.programs
    assert (devices, threads > 1) == (1, True)
    assert_warm(driver, large)
    assert (status(large), sc.Cache().models()[0].cached) == ("warm", cold.programs)


@pytest.mark.usefixtures("on")
def test_precompile_takes_one_worker_and_a_later_model_extends_its_files(large, other, driver):
    assert command("precompile", large, "--workers=4").returncode == 0
    first = driver()
    assert (first.devices, first.threads > 1) == (1, True)
    assert start(other, workers=4).compiled == len(set(driver().compiled) - set(first.compiled))
    assert_warm(driver, large, other)
    with Store(sc.Cache().folder) as store:
        assert len(store.startups(os.environ["SHADERCACHE_BACKEND"])) == 1


def test_files_that_are_written_at_exit_are_kept(small, large, driver, monkeypatch):
    monkeypatch.setenv("STAND_IN", "nvidia writes-at-exit")
    assert command("precompile", small).returncode == 0
    assert start(large).compiled == 1
    assert_warm(driver, small, large)


@pytest.mark.parametrize("quirk", ["writes-last", "indexes-last"])
def test_a_driver_that_writes_after_python_has_ended_is_left_its_own_folder(
    small, driver, monkeypatch, quirk
):
    monkeypatch.setenv("STAND_IN", f"nvidia {quirk}")
    assert not any(start(small).is_warm for _ in range(2))
    assert_warm(driver, small)


def test_files_that_a_worker_writes_at_exit_reach_the_remote(here, small, driver, monkeypatch):
    monkeypatch.setenv("STAND_IN", "nvidia writes-last")
    monkeypatch.setenv("SHADERCACHE_REMOTE", (here / "remote").as_uri())
    builder = {"SHADERCACHE_DIR": "builder", "SHADERCACHE_REMOTE_WRITE": "1"}
    assert command("precompile", small, variables=builder).returncode == 0
    assert_warm(driver, small)


def test_files_that_serve_an_upgraded_backend_unchanged_are_stored_for_it(small, large, driver):
    upgraded = {"STAND_IN": "nvidia upgraded"}
    start(large), start(small, variables=upgraded), start(large, variables=upgraded)
    assert "primed" not in [model.status for model in sc.Cache().models()]
    assert command("prune", "--other-devices", variables=upgraded).returncode == 0
    assert_warm(driver, large, variables=upgraded)


def test_check_counts_only_the_set_of_files_that_a_load_would_get(small, driver):
    start(small, variables={"SHADERCACHE_DIR": "whole"})
    with Store(sc.Cache("whole").folder) as source, Store(sc.Cache().folder) as store:
        (whole,) = source.startups("moderngl")
        halves = [replace(whole, key=key, programs=(key,)) for key in whole.programs]
        store.put_all([*source.programs(), *halves])
    assert status(small) == "miss"


def test_a_model_that_is_new_to_the_cache_gets_the_largest_set(here, small, large, driver):
    start(large)
    start(small, variables={"SHADERCACHE_DIR": "beside"})
    with Store(sc.Cache().folder) as store, Store(here / "beside") as beside:
        store.put_all(beside.startups("moderngl"))
    with closing(sqlite3.connect(next(here.glob("cache/*/cache.db")))) as database, database:
        database.execute("DELETE FROM Cache WHERE key LIKE 'model/%'")
    assert_warm(driver, large)


def test_a_second_model_whose_set_was_not_offered_is_compiled_into_the_first(large, other, driver):
    for model in (large, other):
        start(model, variables={"SHADERCACHE_DIR": model.stem})
        with Store(sc.Cache(model.stem).folder) as source, Store(sc.Cache().folder) as store:
            store.put_all([*source.programs(), *source.startups("moderngl"), *source.manifests()])
    first = f"sc.load({str(large)!r})"
    assert not start(other, before=first).is_warm
    assert_warm(driver, other, before=first)


def test_a_cache_that_was_removed_does_not_come_back_at_exit(here, small, driver):
    script = "import shadercache as sc, shutil, sys; sc.load(sys.argv[1]); shutil.rmtree('cache')"
    subprocess.run([sys.executable, "-c", script, small], check=True)
    assert not (here / "cache").exists()


def test_unchanged_files_are_no_hit_if_the_driver_compiled_all_the_same(small, driver):
    start(small)
    again = start(small, variables={"STAND_IN": "nvidia rejects-files"})
    assert again.compiled == again.programs
    assert_warm(driver, small)


def test_a_driver_that_ignores_our_folder_is_primed_and_keeps_its_own(small, driver, monkeypatch):
    monkeypatch.setenv("STAND_IN", "nvidia ignores-variables")
    assert not start(small).is_warm
    assert_warm(driver, small)
    assert status(small) == "primed"


def test_a_program_whose_files_are_gone_is_a_miss(here, small, driver):
    start(small)
    with closing(sqlite3.connect(next(here.rglob("cache.db")))) as database, database:
        database.execute("DELETE FROM Cache WHERE key LIKE 'opening/%'")
    assert sc.Cache().models()[0].cached == 0
    assert "files that held it" in command("check", small).stdout
    assert not start(small).is_warm
    assert_warm(driver, small)


def test_bundles_from_two_machines_both_start_warm(large, other, driver):
    for model in (large, other):
        start(model, variables={"SHADERCACHE_DIR": model.stem})
        sc.Cache(model.stem).export_bundle("bundle.zip")
        assert command("import", "bundle.zip").returncode == 0
    assert_warm(driver, large, other)


def test_a_first_load_takes_the_files_from_the_remote(here, small, large, driver, monkeypatch):
    monkeypatch.setenv("SHADERCACHE_REMOTE", (here / "remote").as_uri())
    for model in (small, large):
        start(model, variables={"SHADERCACHE_DIR": "builder", "SHADERCACHE_REMOTE_WRITE": "1"})
    assert_warm(driver, large)
    assert command("pull", "--cache-dir=node").returncode == 0
    assert_warm(driver, small, variables={"SHADERCACHE_DIR": "node", "SHADERCACHE_REMOTE": None})


def test_files_as_the_first_release_stored_them_still_hit(small, driver):
    start(small, variables={"SHADERCACHE_DIR": "new"})
    with Store(sc.Cache("new").folder) as new, Store(sc.Cache().folder) as old:
        (files,) = new.startups("moderngl")
        old.put_startup(StartupEntry("f" * 64, files.identity, files.files))
        old.put_all(replace(program, primed=True) for program in new.programs())
    assert_warm(driver, small)


def test_exec_keeps_and_extends_the_files_of_another_program(here, driver):
    script = (
        "import sys; from tests.trust.stand_in import _Files; from tests.backends.tiny_shaders "
        "import scaling; files = _Files('game'); [files.link(scaling(n)) for n in sys.argv[1:]]"
    )

    def play(cache, *levels):
        options = ["--name=game", f"--cache-dir={cache}"]
        done = command("exec", *options, "--", sys.executable, "-c", script, *levels)
        assert (done.returncode, done.stderr) == (0, "")
        return driver().compiled

    assert (play("tester", "1"), play("tester", "2")) == (["scale_1"], ["scale_2"])
    sc.Cache("tester").export_bundle("game.zip")
    assert command("import", "game.zip", "--cache-dir=player").returncode == 0
    assert play("player", "1", "2", "3") == ["scale_3"]


@pytest.mark.parametrize(
    ("kind", "outcome"),
    [("nvidia", "captured"), ("nvidia rejects-files", "failed"), ("own", "primed")],
)
def test_doctor_says_what_the_driver_keeps(driver, kind, outcome):
    done = command("doctor", "--json", variables={"STAND_IN": kind, "VK_ICD_FILENAMES": "/none"})
    assert [trip["outcome"] for trip in json.loads(done.stdout)["round_trips"]] == [outcome]
    assert done.returncode == (outcome == "failed")


@pytest.mark.usefixtures("on")
def test_two_loads_show_that_a_driver_keeps_its_own_code_with_no_worker(small, driver, monkeypatch):
    monkeypatch.setenv("STAND_IN", "own")
    assert not start(small, workers=4).is_warm
    assert driver().devices == 1
    assert_warm(driver, small)
    assert status(small) == "primed"


def test_a_driver_that_keeps_nothing_is_never_called_primed(here, small, driver, monkeypatch):
    monkeypatch.setenv("STAND_IN", "own")
    monkeypatch.setenv("MESA_SHADER_CACHE_DISABLE", "true")
    assert [start(small, workers=4).compiled for _ in range(3)] == [2, 2, 2]
    assert driver().devices == 3
    checked = command("check", small)
    assert (checked.returncode, "keeps no machine code" in checked.stdout) == (1, True)
    assert (sc.Cache().models()[0].cached, sc.Cache().programs()) == (0, [])

    shutil.rmtree(here / "cache")
    runs = [command("precompile", small, "--json") for _ in range(2)]
    assert [json.loads(run.stdout)["compiled"] for run in runs] == [2, 0]
    assert all("keeps no machine code" in run.stderr for run in runs)
    assert sc.Cache().programs() == []


def test_program_binaries_are_kept_where_they_help(small, driver, monkeypatch):
    monkeypatch.setenv("STAND_IN", "binaries")
    assert command("precompile", small).returncode == 0
    assert_warm(driver, small)
    assert status(small) == "primed"
