import asyncio
import hashlib
import hmac
import os
import re
import socket
import subprocess
import sys
import threading
import traceback
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import shadercache as sc
from tests.cli.transfer import patience
from tests.cli.transfer.s3_server import LOOPBACK, READER, WRITER, variables_for

KEY = "correct-horse-4921"
SECRETS = (KEY, *WRITER.values(), *READER.values())
WRITING = {"SHADERCACHE_REMOTE_WRITE": "1"}


@pytest.fixture
def objects(s3, s3_server):
    """A client of our own for the remote's objects."""
    return s3_server.client(prefix=s3.split("/", 3)[-1])


@pytest.fixture
def folder(monkeypatch):
    path = Path("a remote é").absolute()
    monkeypatch.setenv("SHADERCACHE_REMOTE", path.as_uri())
    return path


def names_in(client, part=""):
    return [each["path"] for each in client.list().collect() if part in each["path"]]


def is_warm_from_remote(node):
    return node.stats["from_remote"] > 0 and node.stats["compiled"] == node.stats["from_disk"] == 0


@contextmanager
def serving(answer):
    """A loopback port on which `answer(connection, request, ended)` meets each request."""
    ended = threading.Event()

    def serve(connection):
        with connection, suppress(OSError):
            answer(connection, connection.recv(1 << 16), ended)

    def accept():
        # A client may open a connection that it never uses, and its thread must not outlast pytest.
        with suppress(OSError):
            while True:
                threading.Thread(target=serve, args=[server.accept()[0]], daemon=True).start()

    with socket.create_server((LOOPBACK, 0)) as server:
        threading.Thread(target=accept).start()
        try:
            yield server.getsockname()[1]
        finally:
            ended.set()
            server.shutdown(socket.SHUT_RDWR)


@contextmanager
def refusing():
    with socket.socket() as bound:  # it is ours, and does not listen
        bound.bind((LOOPBACK, 0))
        yield bound.getsockname()[1]


def silent(connection, request, ended):
    ended.wait()


def dripping(connection, request, ended):
    headers = 'Content-Length: 99999\r\nETag: "1"\r\nLast-Modified: Tue, 15 Nov 1994 12:45:26 GMT'
    connection.sendall(f"HTTP/1.1 200 OK\r\n{headers}\r\n\r\n".encode())
    while not ended.wait(0.1):
        connection.sendall(b"x")


def echoing(connection, request, ended):
    """As S3 does when it rejects a signature, it quotes the credentials."""
    head = f"HTTP/1.1 500 Oops\r\nConnection: close\r\nContent-Length: {len(request)}\r\n\r\n"
    connection.sendall(head.encode() + request)


def web_site(status_of_listing, status_of_objects):
    def answer(connection, request, ended):
        status = status_of_listing if b"list-type" in request else status_of_objects
        page = "<!DOCTYPE html><html><body><p>Please sign in</p></body></html>"
        head = f"HTTP/1.1 {status} Page\r\nConnection: close\r\nContent-Length: {len(page)}"
        connection.sendall(f"{head}\r\nContent-Type: text/html\r\n\r\n{page}".encode())

    return serving(answer)


def test_the_first_node_compiles_for_all_the_others(s3, start, backend, cli):
    settings = {"SHADERCACHE_BACKEND": backend, "SHADERCACHE_KEY": KEY}
    first = start("first", **settings, **WRITING)
    assert first.driver_files > 0
    second = start("second", **settings, **READER)
    assert is_warm_from_remote(second)
    assert second.stats["from_remote"] == first.stats["compiled"]
    assert (second.driver_files, first.warnings, second.warnings) == (0, [], [])

    again = start("second", **settings)
    assert again.stats["from_disk"] == first.stats["compiled"]
    assert "obstore" not in again.modules
    assert cli("pull", "--json").json["devices"][0]["models"] == ["dense.onnx"]


def test_nothing_is_uploaded_unless_writing_is_switched_on(factory, objects, caplog):
    assert sc.precompile(factory / "softmax.onnx", workers=1).compiled > 0
    assert (caplog.records, names_in(objects)) == ([], [])


def test_push_and_pull_sync_programs_and_no_weights(built, objects, cli, start):
    pushed = cli("push", "--cache-dir", "built", "--json").json
    assert pushed["new"] == len(built.programs()) == len(names_in(objects, "/programs/"))
    assert not names_in(objects, "weights")
    assert built.push().new == 0

    assert sc.Cache("some").pull("softmax.onnx").new < pushed["new"]
    assert {model.name for model in sc.Cache("some").models()} == {"softmax.onnx"}
    assert cli("pull", "--cache-dir", "node", "--json").json["new"] == pushed["new"]
    node = start("node", SHADERCACHE_REMOTE="")
    assert (node.stats["compiled"], node.driver_files) == (0, 0)


def test_precompile_takes_from_the_remote_and_gives_to_it(built, objects, monkeypatch):
    shared = built.push("softmax.onnx").programs
    monkeypatch.setenv("SHADERCACHE_REMOTE_WRITE", "true")
    report = sc.precompile(["softmax.onnx", "dense.onnx"], workers=1)
    assert report.cached > 0
    assert len(names_in(objects, "/programs/")) == shared + report.compiled > shared


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        (READER, "refused the credentials"),
        ({"AWS_SECRET_ACCESS_KEY": KEY}, "refused the credentials"),
        ({"SHADERCACHE_REMOTE": "s3://absent"}, "no such bucket"),
        ({"AWS_ALLOW_HTTP": "false"}, "AWS_ALLOW_HTTP=true"),
    ],
)
def test_a_remote_that_turns_us_away_is_explained(built, s3, monkeypatch, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(sc.CacheError, match=message) as raised:
        built.push()
    shown = "".join(traceback.format_exception(raised.value))
    assert not any(secret in shown for secret in SECRETS)


def test_an_upload_that_is_not_allowed_costs_one_warning(s3, start):
    (warning,) = start("node", **READER, **WRITING).warnings
    assert "refused the credentials" in warning


@pytest.mark.slow
@pytest.mark.parametrize(
    ("remote", "patient", "message"),
    [
        (refusing, True, "refused the connection"),
        (lambda: serving(silent), False, "did not answer in time"),
        (lambda: serving(dripping), False, "did not answer in time"),
    ],
    ids=["unreachable", "silent", "dripping"],
)
def test_a_broken_remote_costs_one_warning_and_never_the_inference(start, remote, patient, message):
    with remote() as port:
        settings = {"SHADERCACHE_REMOTE": "s3://any", **variables_for(port), **WRITING}
        node = start("node", patient=patient, **settings)
    (warning,) = node.warnings
    assert message in warning
    assert not any(secret in warning for secret in SECRETS)


@pytest.mark.parametrize(
    ("name", "slip", "message"),
    [
        ("AWS_ENDPOINT_URL", lambda url: url.removeprefix("http://"), "must start with https://"),
        ("AWS_ACCESS_KEY_ID", lambda key: f"{key}\n", "AWS_ACCESS_KEY_ID holds a space or a line"),
        ("AWS_ACCESS_KEY_ID", lambda key: f"{key}\x7f", "a credential is malformed"),
    ],
    ids=["no scheme", "line break", "control character"],
)
def test_a_mistyped_setting_costs_one_warning(factory, monkeypatch, caplog, name, slip, message):
    with refusing() as port:
        variables = variables_for(port) | {"SHADERCACHE_REMOTE": "s3://any"}
        for variable, value in (variables | {name: slip(variables[name])}).items():
            monkeypatch.setenv(variable, value)
        assert sc.precompile(factory / "softmax.onnx", workers=1).compiled > 0
    assert len(caplog.records) == 1
    assert message in caplog.text
    assert not any(secret in caplog.text for secret in SECRETS)


@pytest.mark.slow
def test_a_remote_that_has_failed_is_not_asked_again_for_the_next_model(built, monkeypatch, caplog):
    asked = set()  # Retries may arrive after the start that made them, so a count would not do.

    def failing(connection, request, ended):
        asked.update(re.findall(r"/programs/(\w+)", request.decode()))
        echoing(connection, request, ended)

    with serving(failing) as port:
        for name, value in (variables_for(port) | {"SHADERCACHE_REMOTE": "s3://any"}).items():
            monkeypatch.setenv(name, value)
        first = sc.precompile("softmax.onnx", workers=1)
        assert sc.precompile("dense.onnx", workers=1).compiled > 0
    assert set() < asked <= {program.key for program in first.programs}
    assert len(caplog.records) == 1
    assert "answered with an error" in caplog.text
    assert not any(secret in caplog.text for secret in SECRETS)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "remote"), [("push", refusing), ("pull", lambda: serving(silent))]
)
def test_syncing_with_a_dead_remote_is_an_error(built, cli, monkeypatch, command, remote):
    monkeypatch.setattr("shadercache.cache.transfer.syncing._FIRST_ANSWER_SECONDS", 0.5)
    with remote() as port:
        for name, value in variables_for(port).items():
            monkeypatch.setenv(name, value)
        done = cli(command, "--remote", "s3://any", "--cache-dir", "built")
    assert done.status == 2
    assert done.stderr.startswith("error: cannot use the remote s3://any: it ")


@pytest.mark.parametrize(
    ("command", "statuses", "status", "message"),
    [
        ("pull", (200, 200), 2, "as a web site or a proxy's sign-in page does"),
        ("push", (200, 200), 2, "as a web site or a proxy's sign-in page does"),
        ("pull", (404, 404), 2, "HTTP 404"),
        ("pull", (200, 404), 0, "lists no entries"),  # obstore shows this as an empty bucket
    ],
)
def test_a_web_site_is_not_taken_for_a_remote(
    built, cli, monkeypatch, command, statuses, status, message
):
    with web_site(*statuses) as port:
        for name, value in variables_for(port).items():
            monkeypatch.setenv(name, value)
        done = cli(command, "--remote", "s3://any", "--cache-dir", "built")
    assert done.status == status
    assert message in done.stderr


def test_damaged_objects_are_compiled_anew_and_a_writer_heals_them(built, objects, start):
    built.push("dense.onnx")
    for number, name in enumerate(names_in(objects, "/programs/")):
        sound = bytes(objects.get(name).bytes())
        objects.put(name, sound[:-9] if number % 2 else sound.replace(b"main", b"mein"))
    first = start("first", **WRITING)
    (warning,) = first.warnings
    assert "is damaged" in warning
    assert first.stats["from_remote"] == 0
    assert is_warm_from_remote(start("second"))


@pytest.mark.slow
def test_with_a_key_unsigned_objects_never_reach_the_driver(built, folder, start):
    built.push()
    node = start("node", SHADERCACHE_KEY=KEY)
    (warning,) = node.warnings
    assert "is not signed" in warning
    assert node.stats["from_remote"] == 0


def test_an_object_is_signed_together_with_its_name(built, folder, cli, monkeypatch):
    monkeypatch.setenv("SHADERCACHE_KEY", KEY)
    total = built.push().programs
    genuine, other, *_ = sorted(folder.glob("v1/*/programs/*"))
    seal, _, content = genuine.read_bytes().partition(b"\n")

    def message_for(path):
        return f"shadercache-1\0{path.relative_to(folder).as_posix()}\0".encode() + content

    signature = hmac.new(KEY.encode(), message_for(genuine), "sha256").hexdigest()
    assert seal.decode().endswith(f" {signature}")
    checksum = hashlib.sha256(message_for(other)).hexdigest()
    other.write_bytes(f"shadercache-1 {checksum} {signature}\n".encode() + content)

    done = cli("pull", "--json")
    assert (done.status, done.json["new"]) == (1, total - 1)
    assert f"{other.name} was altered" in done.stderr
    assert built.push().new == 1
    assert cli("pull").status == 0


def test_an_oversized_object_is_refused_and_a_stranger_is_passed_over(built, folder):
    total = built.push().programs
    os.truncate(next(folder.glob("v1/*/programs/*")), 1 << 40)
    (folder / "v1/notes.txt").write_text("not ours")
    pulled = sc.Cache().pull()
    assert (pulled.new, len(pulled.refused)) == (total - 1, 1)


@pytest.mark.slow
def test_pull_can_leave_out_other_devices(built, folder, start):
    start("narrow", LP_NATIVE_VECTOR_WIDTH=128, **WRITING)
    built.push()
    assert sorted(d.matches for d in sc.Cache("all").pull().devices) == [False, True, True]
    assert [d.matches for d in sc.Cache("here").pull(matching=True).devices] == [True, True]


def test_the_remote_can_be_used_from_inside_an_event_loop(built, folder):
    async def serve():
        return built.push()

    assert asyncio.run(serve()).new == len(built.programs())


def test_a_server_can_precompile_from_the_remote_and_then_fork(built, s3):
    built.push()
    script = f"""
import logging, os, shadercache as sc
{patience.STATEMENT}
logging.basicConfig()
assert sc.precompile("softmax.onnx", workers=1).compiled == 0
if not os.fork():
    for model in ("softmax.onnx", "dense.onnx"):
        print(sc.load(model, workers=0).stats.compiled > 0, flush=True)
    os._exit(0)
os.wait()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert done.stdout.split() == [b"False", b"True"]
    (warning,) = done.stderr.splitlines()
    assert b"precompile every model before forking" in warning


@pytest.mark.parametrize(
    "url",
    [
        f"s3://user:{KEY}@any/x",
        f"s3://user:a/{KEY}@any/x",
        f"s3://any/x?sig={KEY}",
        f"file:///absent?token={KEY}",
        f"ftp://{KEY}",
        KEY,
    ],
)
def test_a_url_that_may_hold_a_secret_is_refused_without_showing_it(cli, monkeypatch, url):
    with refusing() as port:
        for name, value in variables_for(port).items():
            monkeypatch.setenv(name, value)
        done = cli("pull", "--remote", url)
    assert done.status == 2
    assert "a remote is s3://" in done.stderr
    assert KEY not in done.stdout + done.stderr


def test_a_missing_remote_or_extra_is_named(cli, folder, monkeypatch):
    assert "no such folder" in cli("pull").stderr
    monkeypatch.setitem(sys.modules, "obstore", None)
    assert "pip install obstore" in cli("pull").stderr
    monkeypatch.delenv("SHADERCACHE_REMOTE")
    assert "set SHADERCACHE_REMOTE" in cli("pull").stderr
