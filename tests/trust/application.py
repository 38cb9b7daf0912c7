"""An application, started as a process: it loads a model, checks the answer and reports."""

import importlib
import json
import logging
import os
import pkgutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

import shadercache as sc

ROOT = Path(__file__).parents[2]
X = np.linspace(-2, 2, 8, dtype=np.float32).reshape(2, 4)
BIAS = np.float32([1, -2, 3, 0.5])
_EXPONENTIALS = np.exp(X + BIAS)
# Each model's nodes, and its answer.
MODELS = {
    "sum": ("y = Add(x, bias)", X + BIAS),
    "softmax": (
        "sum = Add(x, bias) y = Softmax(sum)",
        _EXPONENTIALS / _EXPONENTIALS.sum(axis=1, keepdims=True),
    ),
    "total": ("sum = Add(x, bias) y = CumSum(sum, one)", np.cumsum(X + BIAS, axis=1)),
}


class Start(NamedTuple):
    programs: int
    compiled: int
    warnings: list[str]

    @property
    def is_warm(self):
        return self.programs > 0 and self.compiled == 0


def write_model(folder, name):
    import onnx

    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        net (float[rows, 4] x) => (float[rows, 4] y) {{ {MODELS[name][0]} }}
    """)
    model.graph.initializer.append(onnx.numpy_helper.from_array(BIAS, "bias"))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.int64(1), "one"))
    onnx.save(model, folder / f"{name}.onnx")
    return folder / f"{name}.onnx"


def launch(model, *, workers=0, before="", variables=None, **options):
    """`before` is a statement that it runs first. A variable set to None is unset."""
    environment = os.environ | (variables or {})
    return subprocess.Popen(
        [sys.executable, "-m", __name__, model, str(workers), before],
        env={name: os.fspath(value) for name, value in environment.items() if value is not None},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def finish(process):
    try:
        stdout, stderr = process.communicate(timeout=200)
    finally:
        process.kill()
    assert process.returncode == 0, stderr
    outcome = Start(*json.loads(stdout), stderr.splitlines())
    assert len(outcome.warnings) <= 1, stderr
    return outcome


def start(model, **options):
    """It fails unless the answer is right, with at most one line of warning."""
    return finish(launch(model, **options))


def become(user):
    """Python and the package may be in root's home, so all that is needed is read first."""
    from shadercache.compiler.keys import code_digest
    from shadercache.device import Limits, Target
    from shadercache.graph import read_model
    from shadercache.programs import catalogue

    for package in ("backends", "cache", "compiler", "planner", "programs"):
        prefix = f"shadercache.{package}."
        for module in pkgutil.walk_packages(importlib.import_module(prefix[:-1]).__path__, prefix):
            importlib.import_module(module.name)
    for name in ("gpu", "gpu_engine", "loading", "preparation"):
        importlib.import_module(f"shadercache.runtime.{name}")
    for name in ("encodings.ascii", "platformdirs", "pwd"):
        importlib.import_module(name)
    code_digest(), catalogue(Target("software", Limits(2**27, 65535))), read_model(sys.argv[1])
    os.setgroups([])
    os.setgid(user)
    os.setuid(user)


def after_first_program(action):
    """Call `action` once, in the middle of loading."""
    global _on_progress
    pending = [action]

    def _on_progress(progress):
        if progress.done and pending:
            pending.pop()()


def _on_progress(progress):
    pass


if __name__ == "__main__":
    path, workers, before = sys.argv[1:]
    logging.basicConfig(format="%(message)s")
    exec(before)
    with sc.load(path, workers=int(workers), progress=_on_progress) as model:
        # `numpy.testing` would import more, after `become`.
        assert np.allclose(model.run(X)["y"], MODELS[Path(path).stem][1], atol=1e-5)
        print(json.dumps([len(model.programs), model.stats.compiled]))
