"""What `demo` measures. Every trial has a new process, and caches that are thrown away."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from shadercache.cli.demo.stopwatch import Timing, Trial
from shadercache.cli.files import save_arrays
from shadercache.cli.inputs import InputOptions
from shadercache.cli.options import Backend
from shadercache.device import Device
from shadercache.errors import ShaderCacheError
from shadercache.graph import read_model

_BUILT_IN = "Built-in segmentation network"


@dataclass(frozen=True)
class Findings:
    model: str
    shapes: dict[str, tuple[int, ...]]
    device: Device
    programs: int
    serial: Timing
    parallel: Timing
    precompiled: Timing


def conduct(
    model: Path | None,
    wanted: InputOptions,
    *,
    backend: Backend,
    device: str | None,
    workers: int | None,
    announce: Callable[[str], None],
) -> Findings:
    with tempfile.TemporaryDirectory(prefix="shadercache-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder)
        path = model.absolute() if model else _write_built_in(scratch)
        inputs = wanted.arrays_for(read_model(path).inputs, guess=True)
        inputs_path = scratch / "inputs.npz"
        save_arrays(inputs_path, inputs)

        def timed(cache: str, workers: int | None) -> Timing:
            trial = Trial(time.time(), str(path), str(inputs_path), backend, device, workers)
            argument = json.dumps(asdict(trial))
            return Timing(**_python(scratch, cache, "shadercache.cli.demo.stopwatch", argument))

        # This goes first, so that no trial is the one to read the libraries from a cold disk.
        announce("Precompiling")
        choices = {"backend": backend, "device": device, "workers": workers}
        options = [f"--{name}={value}" for name, value in choices.items() if value is not None]
        report = _python(
            scratch, "full", "shadercache", "precompile", str(path), "--json", *options
        )
        announce("Starting with an empty cache, compiling serially")
        serial = timed("serial", workers=0)
        announce("Starting with an empty cache, compiling in parallel")
        parallel = timed("parallel", workers)
        announce("Starting from the cache")
        precompiled = timed("full", workers)

    return Findings(
        model=model.name if model else _BUILT_IN,
        shapes={name: array.shape for name, array in inputs.items()},
        device=Device(**report["device"]),
        programs=len(report["programs"]),
        serial=serial,
        parallel=parallel,
        precompiled=precompiled,
    )


def _write_built_in(folder: Path) -> Path:
    from shadercache.cli.demo.network import segmentation_network

    path = folder / "segmentation.onnx"
    path.write_bytes(segmentation_network().SerializeToString())
    return path


def _python(scratch: Path, cache: str, module: str, *arguments: str) -> Any:
    """Run a module that prints JSON. All that it and its driver write stays in `scratch`."""
    private = tempfile.mkdtemp(dir=scratch)
    driver_caches = ("XDG_CACHE_HOME", "MESA_SHADER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH")
    environment = {
        **os.environ,
        **dict.fromkeys(("TMPDIR", *driver_caches), private),
        "SHADERCACHE_DIR": str(scratch / cache),
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    command = [sys.executable, "-P", "-m", module, *arguments]
    done = subprocess.run(
        command, env=environment, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        message = done.stderr.partition("error: ")[2].strip()
        raise ShaderCacheError(message or f"a trial ended with exit status {done.returncode}")
    return json.loads(done.stdout)
