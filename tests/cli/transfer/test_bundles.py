import hashlib
import hmac
import json
import os
import random
import resource
import shutil
import sqlite3
import time
import zipfile
from base64 import b64encode
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

import shadercache as sc
from shadercache.cache import ProgramEntry, StartupEntry, Store
from shadercache.cache.transfer.bundle import import_bundle
from shadercache.cache.transfer.signatures import Signer
from shadercache.device import Identity
from tests.cli.transfer.conftest import WEIGHTS

KEY = "correct-horse-4921"


def members_of(bundle):
    with zipfile.ZipFile(bundle) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_zip(bundle, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(bundle, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def reseal(members, *, key=None, version=1):
    """A consistent bundle of any members, made from the documented format alone."""
    rest = {name: content for name, content in members.items() if not name.startswith("manifest")}
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in rest.items()}
    manifest = json.dumps({"format": version, "members": digests}).encode()
    message = b"shadercache-1\0manifest.json\0" + manifest
    signature = hmac.new(key.encode(), message, "sha256").hexdigest() if key else "unsigned"
    seal = f"shadercache-1 {hashlib.sha256(message).hexdigest()} {signature}"
    return {"manifest.json": manifest, "manifest.seal": seal, **rest}


def edited(members, kind, **fields):
    """With other fields in the last entry of a kind, so that sound ones come before it."""
    name = max(name for name in members if f"/{kind}/" in name)
    return members | {name: json.dumps(json.loads(members[name]) | fields).encode()}


def contents(cache_dir):
    with Store(Path(cache_dir).absolute(), writable=False) as store:
        prepared = {path.name for path in Path(cache_dir).glob("*/prepared/*")}
        return store.programs(), store.manifests(), prepared


NOTHING = ([], [], set())


@pytest.mark.slow
def test_another_machine_starts_warm_from_a_bundle(built, cli, start, backend):
    assert cli("export", "b.zip", "dense.onnx", "--cache-dir", "built").status == 0
    imported = cli("import", "b.zip", "--cache-dir", "node")
    assert imported.stdout.count("It matches this machine") == 2
    warm = start("node", SHADERCACHE_BACKEND=backend)
    assert (warm.stats["compiled"], warm.driver_files, warm.warnings) == (0, 0, [])
    assert warm.stats["from_disk"] > 0
    assert not [name for name in warm.modules if "transfer" in name or "remote" in name]
    assert not {"obstore", "shadercache.tools.exec_cache"} & {*warm.modules}


def test_one_bundle_serves_two_drivers_and_says_which_is_here(built, spawn, start, mesa_26):
    assert start("other", **mesa_26).driver_files > 0
    sc.Cache("other").export_bundle("other.zip")
    built.import_bundle("other.zip")
    built.export_bundle("both.zip", "dense.onnx")

    devices = spawn("import", "both.zip", "--cache-dir", "node", "--json").json["devices"]
    verdicts = sorted(("Mesa 26" in d["identity"]["driver"], d["matches"]) for d in devices)
    assert verdicts == [(False, True), (False, True), (True, False)]
    assert start("node", **mesa_26).driver_files == 0
    assert start("node").driver_files == 0


def test_the_same_entries_give_the_same_bytes_at_any_time_and_in_any_order(built, monkeypatch):
    built.export_bundle("first.zip", ["dense.onnx", "softmax.onnx"], weights=True, key=KEY)
    copy = sc.Cache("copy")
    for model in ("softmax.onnx", "dense.onnx"):
        built.export_bundle("part.zip", model, weights=True)
        copy.import_bundle("part.zip")
    monkeypatch.setattr(time, "time", lambda: 2e9)
    copy.export_bundle("second.zip", weights=True, key=KEY)
    assert Path("first.zip").read_bytes() == Path("second.zip").read_bytes()


@pytest.mark.slow
def test_weights_travel_only_on_request_and_spare_parsing_the_model(built, cli, start):
    cli("export", "lean.zip", "--cache-dir", "built")
    cli("export", "full.zip", "--cache-dir", "built", "--weights")
    lean, full = members_of("lean.zip"), members_of("full.zip")
    assert {name.split("/")[0] for name in full.keys() - lean.keys()} == {"weights", "sources"}
    weight = WEIGHTS[0, :1].tobytes()
    assert weight in Path("full.zip").read_bytes()
    assert weight not in Path("lean.zip").read_bytes()
    assert cli("import", "full.zip", "--cache-dir", "node", "--json").json["weights"] == 4
    assert not [name for name in start("node").modules if name.startswith("google.protobuf")]


def test_importing_merges_and_a_second_time_adds_nothing(built):
    node = sc.Cache("node")
    for model in ("dense.onnx", "softmax.onnx"):
        built.export_bundle("b.zip", model)
        assert node.import_bundle("b.zip").new > 0
    assert node.import_bundle("b.zip").new == 0
    assert contents("node")[:2] == contents("built")[:2]


def test_a_file_names_a_model_by_its_content_and_a_name_needs_no_file(built):
    shutil.copy("dense.onnx", "renamed.onnx")
    assert built.export_bundle("b.zip", "renamed.onnx").devices[0].models == ("dense.onnx",)
    Path("softmax.onnx").unlink()
    assert built.export_bundle("b.zip", "softmax.onnx").devices[0].models == ("softmax.onnx",)
    Path("dense.onnx").write_bytes(Path("dense.onnx").read_bytes().replace(b"Tanh", b"Relu"))
    with pytest.raises(sc.CacheError, match=r"lacks the model in dense\.onnx"):
        built.export_bundle("b.zip", "dense.onnx")


def test_a_primed_program_travels_only_with_the_files_that_hold_its_code(caplog):
    identity = Identity("wgpu", "1", "A GPU", "NVIDIA", "x86_64", "")

    def put(cache_dir, entry):
        with Store(Path(cache_dir).absolute()) as store:
            store.put_all([entry])

    put("cache", ProgramEntry("copy", "0" * 64, "", identity, 1.0, primed=True, files={}))
    assert sc.Cache().export_bundle("b.zip").programs == 0
    assert "primed" in caplog.text
    put("cache", StartupEntry("key", identity, {"GLCache/a/b.bin": b"with it"}))
    put("busy", StartupEntry("key", identity, {"GLCache/a/b.bin": b"without it"}))
    sc.Cache().export_bundle("b.zip")
    assert [sc.Cache(node).import_bundle("b.zip").new for node in ("fresh", "busy")] == [1, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "dense.onnx", "softmax.onnx"], "dense.onnx exists and is not a bundle"),
        (["export", "b.zip", "absent.onnx"], "it holds dense.onnx, softmax.onnx"),
        (["export", "absent/b.zip"], "cannot write absent/b.zip"),
        (["export", "."], "is not a bundle"),
        (["import", "absent.zip"], "cannot read absent.zip"),
        (["import", "dense.onnx"], "not a bundle"),
        (["import", "."], "is not a file"),
    ],
)
def test_a_mistaken_command_says_why_and_changes_no_file(built, cli, arguments, message):
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    done = cli(*arguments, "--cache-dir", "built")
    assert done.status == 2
    assert message in done.stderr
    assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before


def test_export_replaces_a_bundle_but_no_other_archive_with_a_manifest(built):
    built.export_bundle("b.zip", "dense.onnx")
    built.export_bundle("b.zip", "softmax.onnx")
    assert sc.Cache("node").import_bundle("b.zip").devices[0].models == ("softmax.onnx",)
    extension = {"manifest.json": b'{"manifest_version": 3}', "main.js": b"work"}
    write_zip("mine.zip", extension)
    with pytest.raises(sc.CacheError, match="is not a bundle"):
        built.export_bundle("mine.zip")
    assert members_of("mine.zip") == extension


def test_exporting_a_model_that_has_lost_a_program_names_it(built, caplog):
    built.export_bundle("b.zip")
    with closing(sqlite3.connect("built/store-v1/cache.db")) as database, database:
        database.execute("UPDATE Cache SET value = x'00' WHERE key LIKE 'program/%/softmax'")
    built.export_bundle("b.zip", "dense.onnx")
    assert not caplog.records
    built.export_bundle("b.zip")
    assert "programs of softmax.onnx are missing or damaged" in caplog.text


def test_an_empty_cache_is_not_exported(cli):
    assert "the cache is empty" in cli("export", "b.zip").stderr
    assert not Path("b.zip").exists()


def test_a_flipped_or_truncated_bundle_imports_whole_or_not_at_all(built):
    built.export_bundle("b.zip", "softmax.onnx", weights=True)
    node, sound, chance = sc.Cache("node"), Path("b.zip").read_bytes(), random.Random(0)
    node.import_bundle("b.zip")
    whole, refusals = contents("node"), 0
    index = sound.index(b"PK\x01\x02")
    for place in [*chance.sample(range(index), 30), *chance.sample(range(index, len(sound)), 30)]:
        flipped = bytearray(sound)
        flipped[place] ^= 1 << chance.randrange(8)
        for damaged in (flipped, sound[:place]):
            cache = sc.Cache(f"node-{os.urandom(4).hex()}")
            Path("b.zip").write_bytes(damaged)
            try:
                with Store(cache.folder) as store:
                    import_bundle(store, Path("b.zip"), Signer(None))
                expected = whole  # as for a date in a header, which means nothing
            except sc.CacheError:
                expected, refusals = NOTHING, refusals + 1
            assert contents(cache.folder) == expected
    assert refusals > 90


ESCAPING = {"../../escaped": b64encode(b"x").decode()}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: reseal(m | {"../escaped": b"x"}), "no cache entry: '../escaped'"),
        (lambda m: reseal(m | {"weights/../../escaped": b"x"}), "no cache entry"),
        (lambda m: reseal(m | {f"{Path.cwd()}/escaped": b"x"}), "no cache entry"),
        (lambda m: reseal(edited(m, "programs", files=ESCAPING)), "path outside"),
        (lambda m: reseal(edited(m, "models", key="../../escaped")), "path outside"),
        (lambda m: reseal(edited(m, "models", identity=None)), "not the entry"),
        (lambda m: reseal(edited(m, "programs", key="0" * 64)), "not the entry"),
        (lambda m: reseal(edited(m, "programs", name="\ud800")), "not the entry"),
        (lambda m: reseal(edited(m, "programs", compile_seconds="long")), "not the entry"),
        (lambda m: reseal(edited(m, "programs", format=2)), "in a format"),
        (lambda m: reseal(m | {f"weights/{'0' * 64}": b"x"}), "none of its models"),
        (lambda m: reseal(m, version=2), "has format 2"),
        (lambda m: m | {"manifest.json": b"[" * 100_000}, "manifest cannot be read"),
        (lambda m: m | {"manifest.json": bytes(9 << 20)}, "oversized"),
        (lambda m: reseal(m | {f"{'0' * 16}/opening": bytes(33 << 20)}), "oversized"),
        (lambda m: reseal({f"{n:016}/opening": b"" for n in range(20_001)}), "oversized"),
        (lambda m: edited(m, "programs", source=""), "was altered"),
        (lambda m: dict(list(m.items())[:-1]), "not those that its manifest lists"),
        (lambda m: {"readme.txt": b""}, "no manifest"),
    ],
)
def test_a_bad_bundle_is_refused_and_leaves_nothing(built, cli, change, message):
    built.export_bundle("b.zip", weights=True)
    write_zip("b.zip", change(members_of("b.zip")))
    done = cli("import", "b.zip", "--cache-dir", "deep/node")
    assert (done.status, done.stdout) == (2, "")
    assert message in done.stderr
    assert contents("deep/node") == NOTHING
    assert not list(Path().rglob("escaped"))


def test_a_member_that_would_expand_is_refused_unread(built):
    built.export_bundle("b.zip")
    write_zip("b.zip", members_of("b.zip"), zipfile.ZIP_DEFLATED)
    with pytest.raises(sc.CacheError, match="compressed"):
        sc.Cache().import_bundle("b.zip")


@pytest.mark.slow
def test_an_import_that_fills_the_disk_is_undone(built, spawn):
    built.export_bundle("b.zip", weights=True)
    members = edited(members_of("b.zip"), "programs", source="x" * (2 << 20))
    write_zip("b.zip", reseal(members))
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    done = spawn("import", "b.zip", "--cache-dir", "node", preexec_fn=limit)
    assert done.status == 2
    assert "cannot use the cache" in done.stderr
    assert contents("node") == NOTHING


def test_a_signed_bundle_is_accepted_with_its_key_or_with_none(built, cli, monkeypatch):
    built.export_bundle("b.zip", key=KEY)
    assert not sc.Cache("trusting").import_bundle("b.zip").signed
    monkeypatch.setenv("SHADERCACHE_KEY", f"{KEY}\n")
    write_zip("own.zip", reseal(members_of("b.zip"), key=KEY))
    for bundle in ("b.zip", "own.zip"):
        done = cli("import", bundle)
        assert done.stdout.endswith(", signed\n")
        assert KEY not in done.stdout + done.stderr
    assert KEY.encode() not in Path("b.zip").read_bytes()


def with_old_signature(members):
    altered = reseal(edited(members, "programs", source=""))
    signature = members["manifest.seal"].decode().split()[-1]
    return altered | {"manifest.seal": altered["manifest.seal"].replace("unsigned", signature)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (reseal, "is not signed"),
        (partial(reseal, key="another"), "another key"),
        (with_old_signature, "was altered"),
        (lambda m: edited(m, "programs", source=""), "was altered"),
    ],
)
def test_with_a_key_anything_unsigned_or_altered_is_refused(
    built, cli, monkeypatch, change, message
):
    monkeypatch.setenv("SHADERCACHE_KEY", KEY)
    built.export_bundle("b.zip")
    write_zip("b.zip", change(members_of("b.zip")))
    done = cli("import", "b.zip")
    assert done.status == 2
    assert message in done.stderr
    assert KEY not in done.stderr
    assert contents("cache") == NOTHING


def test_an_empty_key_does_not_switch_signing_off(built, monkeypatch):
    monkeypatch.setenv("SHADERCACHE_KEY", "")
    with pytest.raises(sc.CacheError, match="SHADERCACHE_KEY is empty"):
        built.export_bundle("b.zip")


def test_a_name_in_a_bundle_cannot_control_the_terminal(built, cli):
    built.export_bundle("b.zip", "dense.onnx")
    write_zip("b.zip", reseal(edited(members_of("b.zip"), "models", name="\x1b[2Jname")))
    assert r"\x1b[2Jname" in cli("import", "b.zip").stdout


def test_a_name_that_grows_when_spelt_out_still_fits_the_terminal(built, cli):
    built.export_bundle("b.zip", "dense.onnx")
    write_zip("b.zip", reseal(edited(members_of("b.zip"), "models", name="\x1b" * 40)))
    assert max(map(len, cli("import", "b.zip").stdout.splitlines())) <= 80
