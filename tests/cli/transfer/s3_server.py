"""SeaweedFS as an S3 server that listens on loopback and talks to no other host."""

import json
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from typing import NamedTuple

from obstore.exceptions import BaseError
from obstore.store import S3Store

LOOPBACK = "127.0.0.1"
WRITER = {"AWS_ACCESS_KEY_ID": "writer-id-7f3a", "AWS_SECRET_ACCESS_KEY": "writer-secret-91c2"}
READER = {"AWS_ACCESS_KEY_ID": "reader-id-55d0", "AWS_SECRET_ACCESS_KEY": "reader-secret-0be4"}

# Otherwise the first upload has seven volumes made, which takes a new server 10 seconds.
_SETTINGS = {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}


class Server(NamedTuple):
    bucket: str
    port: int

    @property
    def variables(self):
        return variables_for(self.port)

    def client(self, prefix=None):
        return S3Store(
            self.bucket,
            prefix=prefix,
            config={name.lower(): value for name, value in WRITER.items()},
            endpoint=f"http://{LOOPBACK}:{self.port}",
            client_options={"allow_http": True, "proxy_excludes": LOOPBACK},
            retry_config={"max_retries": 0},
        )


def variables_for(port):
    """With credentials and an endpoint, a client has no reason to ask a metadata service."""
    endpoint = {"AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{port}", "AWS_ALLOW_HTTP": "true"}
    return WRITER | endpoint | {"AWS_REGION": "us-east-1"}


@contextmanager
def running_s3(weed, folder):
    users = [_user(WRITER, "Admin"), _user(READER, "Read", "List")]
    (folder / "s3.json").write_text(json.dumps({"identities": users}))
    names = [f"{s}.port{k}" for s in ("master", "volume", "filer", "s3") for k in ("", ".grpc")]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    options = ports | {
        "ip": LOOPBACK,
        "ip.bind": LOOPBACK,
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 64,
        "volume.minFreeSpace": 0,
        "dir": folder,
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "s3.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    command = [weed, "server", *(f"-{name}={value}" for name, value in options.items())]
    server = Server("shaders", ports["s3.port"])
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, env=_SETTINGS, stdout=log, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + 120
            while not _is_ready(server, ports["filer.port"]):
                assert process.poll() is None, (folder / "log").read_text()
                assert time.monotonic() < deadline, (folder / "log").read_text()
                time.sleep(0.1)
            yield server
        finally:
            process.kill()


def _user(credentials, *actions):
    name, secret = credentials.values()
    keys = [{"accessKey": name, "secretKey": secret}]
    return {"name": name, "credentials": keys, "actions": actions}


def _free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def _is_ready(server, filer_port):
    """A bucket is a folder of the filer's, which spares signing a request to create one."""
    filer = HTTPConnection(LOOPBACK, filer_port, timeout=30)
    try:
        filer.request("POST", f"/buckets/{server.bucket}/")
        filer.getresponse()
        for _ in range(2):  # the first creates a volume, which may leave the server busy
            server.client().put("ready", b"1")
    except (BaseError, OSError):
        return False
    finally:
        filer.close()
    return True
