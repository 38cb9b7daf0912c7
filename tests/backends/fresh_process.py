"""Calling a test's function in a new process, whose driver has seen nothing yet."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[2]

_CALLER = """
import importlib, json, sys
module, name, arguments = json.loads(sys.argv[1])
print(json.dumps(getattr(importlib.import_module(module), name)(*arguments), default=vars))
"""


class Outcome(NamedTuple):
    value: Any
    stderr: str
    leftovers: list[str]


def run_fresh(function, *arguments, **variables):
    """Its temporary folder and `XDG_CACHE_HOME` start empty. A variable set to None is unset."""
    call = json.dumps([function.__module__, function.__name__, arguments], default=os.fspath)
    with tempfile.TemporaryDirectory() as temporary, tempfile.TemporaryDirectory() as home:
        environment = {**os.environ, "TMPDIR": temporary, "XDG_CACHE_HOME": home, **variables}
        process = subprocess.run(
            [sys.executable, "-c", _CALLER, call],
            env={name: value for name, value in environment.items() if value is not None},
            cwd=ROOT,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert process.returncode == 0, process.stderr
        leftovers = [path.name for path in Path(temporary).iterdir()]
    return Outcome(json.loads(process.stdout), process.stderr, leftovers)


def fresh(function, *arguments, **variables):
    return run_fresh(function, *arguments, **variables).value
