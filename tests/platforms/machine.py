"""A Python, a driver and empty folders, on which tests run commands and an application."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

from bench.models import Reference, mismatches

ROOT = Path(__file__).parents[2]


class Start(NamedTuple):
    """`processes` and `driver_files` are counted from outside shadercache's own bookkeeping."""

    driver: str
    programs: int
    compiled: int
    processes: int
    driver_files: int


class Machine:
    """Commands run in `folder`, which holds the cache, the temporary files and the model."""

    def __init__(self, folder, variables, python=(sys.executable,), spell_path=str):
        self.folder, self._python = folder, python
        self._variables = {
            "PYTHONPATH": spell_path(ROOT),
            "SHADERCACHE_DIR": spell_path(folder / "cache"),
            "TMPDIR": str(folder / "temporary"),
            "XDG_CACHE_HOME": str(folder / "home"),
            **variables,
        }
        for name in ("home", "temporary"):
            (folder / name).mkdir(parents=True)
        self.set_model(_small_model(), {"x": np.linspace(-2, 2, 8, dtype="f").reshape(2, 4)})

    def set_model(self, model, inputs):
        onnx.save(model, self.folder / "model.onnx")
        np.savez(self.folder / "inputs.npz", **inputs)

    def python(self, *arguments, status=0, under=(), **variables):
        """Its standard output. `under` is a command that runs it, such as `nice`."""
        done = subprocess.run(
            [*under, *self._python, *arguments],
            cwd=self.folder,
            env=os.environ | self._variables | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="backslashreplace",
            timeout=300,
        )
        assert done.returncode == status, f"status {done.returncode}\n{done.stdout}{done.stderr}"
        return done.stdout

    def command(self, *arguments, **options):
        """What a `shadercache` command prints with `--json`."""
        return json.loads(self.python("-m", "shadercache", *arguments, "--json", **options))

    def start(self, workers=None, **options):
        """Load and run the model in a new process."""
        report = self.python("-m", "tests.platforms.application", json.dumps(workers), **options)
        return Start(**json.loads(report))

    def leftovers(self):
        """The lock files and temporary folders, of which there should be none between commands."""
        temporary = Path(self._variables["TMPDIR"])
        return [*self.folder.glob("cache/**/*.lock"), *temporary.glob("shadercache-*")]

    def mismatches(self):
        """How the last start's outputs differ from those of ONNX Runtime's CPU provider."""
        inputs, outputs = (np.load(self.folder / f"{name}.npz") for name in ("inputs", "outputs"))
        return mismatches(dict(outputs), Reference(self.folder / "model.onnx").run(inputs))


def _small_model():
    return onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        net (float[rows, 4] x) => (float[rows, 4] y) <float[4] bias = {1, -2, 3, 0.5}> {
            sum = Add(x, bias)
            y = Softmax(sum)
        }
    """)
