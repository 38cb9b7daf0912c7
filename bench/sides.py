"""What runs in each fresh process.

Start times include this module, so it imports a side's libraries only when that side is opened.
"""

import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

BACKENDS = ("wgpu", "moderngl")
PEER = "onnxruntime-webgpu"
SIDES = (*BACKENDS, PEER)

_FEWEST_STEADY_RUNS = 3
_SHORTEST_STEADY_MS = 300

Arrays = dict[str, Any]


class Opened(NamedTuple):
    run: Callable[[Arrays], Arrays]
    device: str


def save_outputs(side: str, model: str, files: list[tuple[str, str]]) -> str:
    """Run the first `.npz` of each pair into the second, and return the device's name."""
    run, device = _open(side, model)
    for inputs, outputs in files:
        np.savez(outputs, **run(dict(np.load(inputs))))
    return device


def time_runs(side: str, model: str, files: list[str], steady: bool) -> list[dict[str, Any]]:
    """For each `.npz` of inputs: its first run, when that ended, and any later runs."""
    run = _open(side, model).run
    timings = []
    for file in files:
        inputs = dict(np.load(file))
        first, ended = _milliseconds(run, inputs), time.time()
        later: list[float] = []
        while steady and (len(later) < _FEWEST_STEADY_RUNS or sum(later) < _SHORTEST_STEADY_MS):
            later.append(_milliseconds(run, inputs))
        timings.append({"first": first, "ended": ended, "later": later})
    return timings


def _milliseconds(run: Callable[[Arrays], Arrays], inputs: Arrays) -> float:
    started = time.perf_counter()
    run(inputs)
    return 1000 * (time.perf_counter() - started)


def _open(side: str, model: str) -> Opened:
    return _open_peer(model) if side == PEER else _open_shadercache(side, model)


def _open_shadercache(backend: Any, path: str) -> Opened:
    import shadercache

    model = shadercache.load(path, backend=backend)
    return Opened(model.run, f"{model.device.name}, {model.device.driver}")


def _open_peer(path: str) -> Opened:
    os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
    import onnxruntime
    import onnxruntime_ep_webgpu as plugin

    onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
    devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name == plugin.get_ep_name()]
    if not devices:
        raise RuntimeError("ONNX Runtime finds no WebGPU device")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_provider_for_devices(devices[:1], {})
    # By default, a session that fails on the GPU carries on with the far faster CPU provider.
    session = onnxruntime.InferenceSession(path, options, enable_fallback=False)
    names = [output.name for output in session.get_outputs()]
    return Opened(
        lambda inputs: dict(zip(names, session.run(names, inputs), strict=True)),
        session.get_providers()[0],
    )
