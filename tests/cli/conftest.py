import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import pytest

from shadercache.cli import main
from tests.operators.building import Input, op, typed_model

ROOT = Path(__file__).parents[2]


class Outcome(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHADERCACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("SHADERCACHE_BACKEND", "moderngl")
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["shadercache", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Outcome(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def spawn():
    """Runs a command in a process of its own. Takes the keywords of `subprocess.run`."""

    def run(*arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        command = [sys.executable, "-m", "shadercache", *map(str, arguments)]
        done = subprocess.run(command, text=True, timeout=300, **options)
        return Outcome(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture
def model():
    """Doubles "x", of shape (batch, 3), into "y0"."""
    x = Input(np.float32(0), "x", ("batch", 3))
    onnx.save(typed_model(op.Mul(x, 2.0)), "double.onnx")
    return "double.onnx"
