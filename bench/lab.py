"""Starting fresh processes on the chosen driver, each with the caches that it is given."""

import compileall
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bench.models import Tensors
from bench.schedule import TrialError
from tests.backends.fresh_process import ROOT, fresh

# Each of these would make a cold start warm, a warm one cold, or move a side to another device.
_MEDDLING = ("SHADERCACHE_", "MESA_SHADER_CACHE_", "MESA_GLSL_CACHE_", "MESA_DISK_CACHE_")


class Lab:
    """All that a process caches, in shadercache or in its driver, goes under a folder, its home."""

    def __init__(self, scratch: Path, variables: Mapping[str, str]) -> None:
        self._scratch = scratch
        cleared = dict.fromkeys(name for name in os.environ if name.startswith(_MEDDLING))
        self._variables = {**cleared, **variables}
        # An installed package has its bytecode, as the peers do. A checkout may not.
        for folder in ("shadercache", "bench", "tests/backends"):
            compileall.compile_dir(ROOT / folder, quiet=1)

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def saved(self, arrays: Tensors) -> Path:
        path = self.folder() / "arrays.npz"
        np.savez(path, **arrays)
        return path

    def lasting_home(self, side: str) -> Path:
        """For work whose start is not timed, which then need not compile again."""
        home = self._scratch / side
        home.mkdir(exist_ok=True)
        return home

    @contextmanager
    def empty_home(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._scratch) as home:
            yield Path(home)

    def variables(self, home: Path) -> dict[str, Any]:
        """One that is None is to be unset."""
        caches = {"XDG_CACHE_HOME": str(home), "SHADERCACHE_DIR": str(home / "shadercache")}
        return {**self._variables, **caches}

    def call(self, home: Path, probe: Callable[..., Any], *arguments: object) -> Any:
        with crashes_reported():
            return fresh(probe, *arguments, **self.variables(home))

    def python(self, home: Path, *arguments: object) -> str:
        """Run the interpreter with these arguments, and return what it prints."""
        environment = {**os.environ, **self.variables(home)}
        process = subprocess.run(
            [sys.executable, *map(str, arguments)],
            env={name: value for name, value in environment.items() if value is not None},
            cwd=ROOT,
            capture_output=True,
            text=True,
        )
        if process.returncode:
            raise _crash(process.stderr)
        return process.stdout


@contextmanager
def crashes_reported() -> Iterator[None]:
    try:
        yield
    except AssertionError as error:  # how `fresh` passes on a failed process's stderr
        raise _crash(str(error)) from error


def _crash(stderr: str) -> TrialError:
    """The message is Python's exception, on one line, or else the last thing that was said."""
    exception = re.search(r"^[\w.]+Error\b(?!.*^Traceback).*", stderr, re.MULTILINE | re.DOTALL)
    message = exception[0] if exception else stderr.strip().rpartition("\n")[2]
    return TrialError(" ".join(message.split()) or "the process died")
