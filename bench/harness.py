"""Starting fresh processes on the chosen driver, each with the caches that it is given."""

import compileall
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bench.models import Tensors
from bench.schedule import TrialError

ROOT = Path(__file__).parents[1]
_TIMEOUT_SECONDS = 300
_CALLER = """
import importlib, json, sys
module, name, arguments = json.loads(sys.argv[1])
print(json.dumps(getattr(importlib.import_module(module), name)(*arguments)))
"""
# Each of these would make a cold start warm, a warm one cold, or move a runtime to another device.
_UNSET = (
    *("SHADERCACHE_", "MESA_SHADER_CACHE_", "MESA_GLSL_CACHE_", "MESA_DISK_CACHE_"),
    *("__GL_SHADER_DISK_CACHE", "ORT_WEBGPU_"),
)


class Harness:
    """Runs processes. All that one caches, in shadercache or its driver, goes under `caches`.

    They import the `shadercache` that is in `checkout`.
    """

    def __init__(self, scratch: Path, variables: Mapping[str, str], checkout: Path = ROOT) -> None:
        self._scratch, self._given, self._checkout = scratch, variables, checkout
        self.warmed_up: set[str] = set()
        """The runtimes whose libraries have been read from the disk."""
        cleared = dict.fromkeys(name for name in os.environ if name.startswith(_UNSET))
        inherited = variables.get("PYTHONPATH", os.environ.get("PYTHONPATH"))
        imports = os.pathsep.join(filter(None, [str(checkout), str(ROOT), inherited]))
        self._variables = {**cleared, **variables, "PYTHONPATH": imports}
        # An installed package has its bytecode, as the peers do. A checkout may not.
        for folder in (checkout / "shadercache", ROOT / "bench"):
            compileall.compile_dir(folder, quiet=1)

    def on_driver(self, variables: Mapping[str, str]) -> "Harness":
        """Return a harness for the same checkout, with these variables in place of its own."""
        return Harness(self.folder(), variables, self._checkout)

    def on_checkout(self, checkout: Path) -> "Harness":
        return Harness(self.folder(), self._given, checkout)

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def saved(self, arrays: Tensors) -> Path:
        path = self.folder() / "arrays.npz"
        np.savez(path, **arrays)
        return path

    def kept_caches(self, runtime: str) -> Path:
        """Return a folder that is reused, so that work whose start is untimed compiles once."""
        caches = self._scratch / runtime
        caches.mkdir(exist_ok=True)
        return caches

    @contextmanager
    def empty_caches(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._scratch) as caches:
            yield Path(caches)

    def variables(self, caches: Path) -> dict[str, Any]:
        """Return the changes to the environment. A variable that is None is to be unset."""
        folders = {"XDG_CACHE_HOME": str(caches), "SHADERCACHE_DIR": str(caches / "shadercache")}
        return {**self._variables, **folders}

    def call(self, caches: Path, probe: Callable[..., Any], *arguments: object) -> Any:
        return call_in_new_process(probe, *arguments, cwd=self._checkout, **self.variables(caches))

    def python(self, caches: Path, *arguments: object) -> str:
        """Run the interpreter with these arguments, and return what it prints."""
        return _python(arguments, self.variables(caches), self._checkout)


def call_in_new_process(
    probe: Callable[..., Any], *arguments: object, cwd: Path = ROOT, **variables: Any
) -> Any:
    """Call a function through JSON. Its temporary folder and `XDG_CACHE_HOME` start empty."""
    call = json.dumps([probe.__module__, probe.__name__, arguments], default=os.fspath)
    with tempfile.TemporaryDirectory() as temporary, tempfile.TemporaryDirectory() as caches:
        variables = {"TMPDIR": temporary, "XDG_CACHE_HOME": caches, **variables}
        return json.loads(
            _python(["-c", _CALLER, call], variables, cwd, _TIMEOUT_SECONDS).splitlines()[-1]
        )


def _python(
    arguments: Sequence[object],
    variables: Mapping[str, Any],
    cwd: Path,
    timeout: float | None = None,
) -> str:
    process = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env={name: x for name, x in {**os.environ, **variables}.items() if x is not None},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    if process.returncode:
        raise _crash(process.stderr)
    return process.stdout


def _crash(stderr: str) -> TrialError:
    """Return an error with Python's exception on one line, or else the last line printed."""
    exception = re.search(r"^[\w.]+Error\b(?!.*^Traceback).*", stderr, re.MULTILINE | re.DOTALL)
    message = exception[0] if exception else stderr.strip().rpartition("\n")[2]
    return TrialError(" ".join(message.split()) or "the process died")
