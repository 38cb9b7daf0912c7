"""`show`, `stats`, `fsck` and `prune`, on caches whose entries are made up."""

import hashlib
import random
import time
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from rich.cells import cell_len

import shadercache as sc
from shadercache.cache import Manifest, ProgramEntry, ProgramRef, Store, entries
from shadercache.cache.database import Database
from shadercache.cache.folder import locate
from shadercache.device import Identity
from tests.cache.test_store import database_in, execute, flip_bits, stopped_clock

IDENTITY = Identity("made up", "1.0", "GPU", "Driver 1", "x86_64", "")
DAY = 86400
WEIGHTS = 1_000_000


def key_of(name):
    return hashlib.sha256(name.encode()).hexdigest()


def use(name, programs, *, days_ago=0, kind="model", code=""):
    """Store a model as `load` would have."""
    key, folder = key_of(name + code), sc.Cache().folder
    refs = tuple(ProgramRef(program, key_of(program)) for program in programs)
    with Store(folder) as store:
        for ref in refs:
            files = {"ab/cd": bytes(20_000)}
            store.put_program(ProgramEntry(*ref, f"fn {ref.name}", IDENTITY, 0.5, False, files))
        if kind == "model":
            store.put_prepared(key, [memoryview(bytes(WEIGHTS))])
        store.put_manifest(Manifest(name, key, key_of(name), IDENTITY, refs, kind, code))
    if days_ago:
        moment = time.time() - days_ago * DAY
        execute(folder, "UPDATE Cache SET store_time = ? WHERE key LIKE ?", moment, f"model/%{key}")


@pytest.fixture
def three():
    use("old", ["shared", "only_old"], days_ago=40)
    use("middle", ["shared", "only_middle"], days_ago=10)
    use("new", ["shared"])


def held():
    cache = sc.Cache()
    assert all(model.cached == model.programs for model in cache.models())
    return [model.name for model in cache.models()], [p.name for p in cache.programs()]


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_pruning_goes_by_whole_models_least_recently_used_first(cli, three):
    report = cli("prune", "--max-size", "2.5MB", "--json").json
    assert (report["models"], report["programs"]) == (["old"], 1)
    assert held() == (["middle", "new"], ["only_middle", "shared"])
    assert report["size_bytes"] == sum(map(len, files().values())) <= 2_500_000


def test_using_a_model_again_makes_it_recent(three):
    use("old", ["shared", "only_old"])
    assert sc.Cache().prune(max_size=1_500_000).models == ("middle", "new")


@pytest.mark.parametrize(
    ("age", "removed"), [("30d", ("old",)), (timedelta(days=2), ("old", "middle")), ("6w", ())]
)
def test_pruning_by_age(three, age, removed):
    assert sc.Cache().prune(older_than=age).models == removed


def test_a_dry_run_names_the_same_models_and_changes_nothing(cli, three):
    before = files()
    dry = cli("prune", "--older-than=5d", "--dry-run").stdout
    assert files() == before
    assert dry.startswith("Would remove 2 models and 2 programs: 2.1 MB")
    assert cli("prune", "--older-than=5d").stdout.splitlines()[1:] == ["  old", "  middle"]


def test_the_latest_catalogue_is_kept_and_a_recording_is_pruned_like_a_model(three):
    use("all", ["outdated"], days_ago=99, kind="catalogue", code="earlier")
    use("all", ["only_old", "unused"], days_ago=90, kind="catalogue")
    use("game", ["recording"], kind="exec")
    sc.Cache().prune(max_size=0, older_than="1d")
    assert held() == (["all"], ["only_old", "unused"])


def test_the_size_limit_holds_unasked_and_spares_the_model_in_use(three, monkeypatch):
    monkeypatch.setenv("SHADERCACHE_MAX_SIZE", "2.5MB")
    use("newest", ["shared"])
    assert held()[0] == ["new", "newest"]
    monkeypatch.setenv("SHADERCACHE_MAX_SIZE", "1kB")
    use("too large", ["own"])
    assert held() == (["too large"], ["own"])


def test_only_what_shadercache_wrote_is_deleted_even_from_a_home(cli, monkeypatch):
    monkeypatch.setenv("SHADERCACHE_DIR", ".")
    use("model", ["program"])
    theirs = [Path(name) for name in ("cache.db", "a" * 64, "store-v1/x", "store-v1/prepared/y")]
    for path in theirs:
        path.write_text("mine")
    for arguments in (["fsck", "--repair"], ["prune", "--max-size=0"], ["clear"]):
        assert cli(*arguments).status == 0
    assert files() == dict.fromkeys(theirs, b"mine")


@pytest.mark.parametrize(
    "option",
    [
        "--max-size=big",
        "--max-size=-1",
        "--max-size=5 parsecs",
        "--older-than=30",
        "--older-than=1M",
    ],
)
def test_a_size_or_age_that_makes_no_sense_removes_nothing(cli, three, option):
    outcome = cli("prune", option)
    assert (outcome.status, "such as" in outcome.stderr) == (2, True)
    assert len(held()[0]) == 3


def test_fsck_names_damage_and_changes_nothing_until_asked_to_repair(cli, three):
    assert cli("fsck").status == 0
    execute(sc.Cache().folder, "UPDATE Cache SET value = x'00' WHERE key LIKE '%/only_old'")
    next(Path().rglob(key_of("new"))).write_bytes(b"short")
    before = files()
    found = cli("fsck")
    assert (found.status, files()) == (1, before)
    assert f"{key_of('only_old')[:12]}/only_old\nDamaged: prepared/" in found.stdout

    assert len(cli("fsck", "--repair", "--json").json["damaged"]) == 2
    assert cli("fsck").status == 0
    assert [model.cached for model in sc.Cache().models()] == [2, 1, 1]


def test_repair_saves_the_sound_entries_of_a_broken_database(three):
    path = database_in(sc.Cache().folder)
    content = bytearray(path.read_bytes())
    content[36:40] = (99).to_bytes(4)  # the count of free pages
    path.write_bytes(content)
    assert sc.Cache().fsck(repair=True).damaged == ("cache.db",)
    assert (sc.Cache().fsck().damaged, len(held()[0])) == ((), 3)


def test_a_truncated_database_is_not_taken_for_an_empty_one_and_is_partly_saved(cli, model):
    use("model", [f"program_{number}" for number in range(20)])
    path = database_in(sc.Cache().folder)
    path.write_bytes(path.read_bytes()[:400_000])
    for outcome in (cli("ls").stderr, cli("check", model).stdout):
        assert "the database is damaged" in outcome
    assert cli("fsck", "--repair").status == 0
    assert 5 < len(sc.Cache().programs()) < 20


def test_every_operation_survives_a_garbled_database():
    with stopped_clock(), Store(sc.Cache().folder) as store:
        store.put_manifest(Manifest("net", key_of("a"), key_of("b"), IDENTITY, ()))
    cache, path = sc.Cache(), database_in(sc.Cache().folder)
    sound = path.read_bytes()
    for seed in range(150):
        damaged = flip_bits(sound, random.Random(seed))
        path.write_bytes(damaged)
        assert cache.stats().models == len(cache.models()) <= 1
        assert cache.fsck().damaged or cache.models()
        assert path.read_bytes() == damaged
        cache.prune(older_than="1d") if seed % 2 else cache.fsck(repair=True)
        cache.fsck(repair=True)
        assert cache.fsck().damaged == ()


def test_what_a_later_release_adds_is_read_past_and_kept(three):
    database = Database(locate(sc.Cache().folder).own)
    (path,) = database.keys(f"model/{key_of('new')}")
    database.put(path, database.get(path)[:-1] + b', "novelty": 1}')
    database.put("novelty/1", f'{{"format": {entries.FORMAT + 1}}}'.encode())
    assert (held()[0], sc.Cache().fsck().damaged) == (["middle", "new", "old"], ())
    sc.Cache().prune(max_size=0)
    assert database.keys() == ["novelty/1"]
    database.close()


def test_show_finds_a_program_by_the_start_of_its_key_and_a_model_by_name(cli, three):
    shown = cli("show", key_of("shared")[:6].upper(), "--source").stdout
    assert "Used by       middle, new, old\n" in shown
    assert shown.endswith("fn shared\n")
    assert "fn shared" not in cli("show", "shared").stdout + cli("show", "shared", "--json").stdout
    (model,) = cli("show", "old", "--json", "--source").json
    assert [entry["source"] for entry in model["entries"]] == ["fn only_old", "fn shared"]
    assert "give more of the key" in cli("show", "").stderr
    assert cli("show", "x" * 5000).status == 2


def test_show_knows_a_model_by_its_content(cli, model):
    cli("precompile", model, "--workers=0")
    (listing,) = sc.Cache().show(Path(model).rename("renamed.onnx"))
    assert (listing.name, listing.status) == (model, "warm")


def test_a_model_from_another_release_is_listed_as_such(cli, model):
    cli("precompile", model, "--workers=0")
    with Store(sc.Cache().folder) as store:
        store.put_manifest(replace(store.manifests()[0], code="another release"))
    assert "other version" in cli("ls").stdout


@pytest.mark.parametrize("name", ["/encoder/layer.11" * 6, "出力" * 30])
def test_listings_fit_80_columns(cli, three, name):
    use(name, ["shared"], days_ago=3)
    assert "3 days ago" in cli("ls").stdout
    for arguments in (
        ["ls"],
        ["ls", "--programs"],
        ["show", name],
        ["show", "shared"],
        ["prune", "--max-size=0"],
    ):
        assert max(map(cell_len, cli(*arguments).stdout.splitlines())) <= 80


@pytest.mark.slow
def test_stats_count_reasons_and_time_saved_until_they_are_zeroed(cli, spawn, model):
    programs = spawn("precompile", model, "--json").json["programs"]
    with Store(sc.Cache().folder) as store:  # On a busy machine, restoring can take the longer.
        store.put_all(replace(entry, compile_seconds=1000.0) for entry in store.programs())
    spawn("precompile", model)
    stats = cli("stats", "--json").json
    assert stats["hits"] == stats["misses_by_reason"]["not in the cache"] == len(programs)
    assert stats["compile_seconds"] == pytest.approx(sum(each["seconds"] for each in programs))
    assert 700 < stats["saved_seconds"] / len(programs) < 1000
    zeroed = cli("stats", "--zero", "--json").json
    assert (zeroed["hits"], zeroed["misses_by_reason"], zeroed["models"]) == (0, {}, 1)


@pytest.mark.parametrize(("kind", "called"), [("exec", "recording"), ("model", "model")])
def test_check_sends_a_name_from_the_cache_to_show(cli, kind, called):
    use("game", ["part"], kind=kind)
    status, _, stderr = cli("check", "game")
    assert status == 2
    assert f"names a {called} in the cache; `shadercache show game`" in stderr
