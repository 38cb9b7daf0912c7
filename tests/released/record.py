"""Records a release: `python -m tests.released.record CHECKOUT`, given a checkout of its commit.

It writes `VERSION/interface.json`, and `VERSION/stored.tar.xz` with a model and the cache, signed
bundle and signed remote that the release makes of it. A release is recorded once, and then kept.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

import onnx

from bench.mesa import driver_variables

HERE = Path(__file__).parent
KEY = "the key of the recorded release"
MODEL = """
<ir_version: 10, opset_import: ["": 21]>
tiny (float[2, 4] x) => (float[2, 4] y) <float[4] gain = {0.5, -1.25, 2.0, 3.5}> {
    scaled = Mul(x, gain)
    y = Tanh(scaled)
}
"""
_DESCRIBE = """
import json
from tests.released.interface import commands, names, variables
print(json.dumps({"names": names(), "commands": commands(), "variables": variables()}))
"""
_COMPILE = """
import sys
from tests.released.interface import KERNEL, sc
for backend in ("wgpu", "moderngl"):
    sc.precompile([KERNEL, *sys.argv[1:]], backend=backend, workers=1)
"""
_TRANSFER = f"""
from pathlib import Path
import shadercache as sc
sc.Cache().export_bundle("bundle.zip", weights=True, key={KEY!r})
sc.Cache().push(remote=Path("remote").absolute().as_uri(), key={KEY!r})
"""


def python(checkout, folder, *arguments, **variables):
    """Run Python in `folder` on the shadercache in `checkout`, and return what it prints."""
    search = os.pathsep.join(map(str, [checkout, HERE.parents[1]]))
    environment = {name: x for name, x in os.environ.items() if not name.startswith("SHADERCACHE_")}
    environment |= {"PYTHONPATH": search, "SHADERCACHE_DIR": str(folder / "cache"), **variables}
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True, timeout=600)


def results_of(checkout, folder):
    _write_model(folder)
    return json.loads(python(checkout, folder, "-m", "tests.released.interface", "tiny.onnx"))


def record(checkout):
    project = tomllib.loads((checkout / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    destination = HERE / project["version"]
    destination.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        interface = json.loads(python(checkout, folder, "-c", _DESCRIBE))
        interface["results"] = results_of(checkout, folder)
        text = json.dumps(interface, indent=0, sort_keys=True) + "\n"
        (destination / "interface.json").write_text(text, encoding="utf-8")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _write_model(folder)
        python(checkout, folder, "-c", _COMPILE, "tiny.onnx")
        # This driver also compiles as it starts, which makes another kind of entry.
        python(checkout, folder, "-c", _COMPILE, **driver_variables(None))
        python(checkout, folder, "-c", _TRANSFER)
        with tarfile.open(destination / "stored.tar.xz", "w:xz") as archive:
            for name in ("tiny.onnx", "cache", "bundle.zip", "remote"):
                archive.add(folder / name, name, filter=_without_owner)


def _without_owner(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def _write_model(folder):
    onnx.save(onnx.parser.parse_model(MODEL), folder / "tiny.onnx")


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
