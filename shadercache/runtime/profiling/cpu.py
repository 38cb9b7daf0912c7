"""Profiles a model on the CPU, as far as its runtime tells."""

import json
import math
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from shadercache.device import Device
from shadercache.graph import Array, TensorInfo
from shadercache.runtime.cpu.onnx import OnnxRuntimeEngine, dtype_named
from shadercache.runtime.engine import Engine
from shadercache.runtime.profiling.records import KernelProfile, Profile, Span
from shadercache.runtime.profiling.spans import in_milliseconds, load_spans

_NODE_EVENT = "_kernel_time"
_DELEGATE = "DELEGATE"


def profile_onnx(engine: OnnxRuntimeEngine, inputs: Mapping[str, Array]) -> Profile:
    """ONNX Runtime profiles only a session that was opened for it."""
    with TemporaryDirectory(prefix="shadercache-") as folder:
        twin = OnnxRuntimeEngine(engine.source, engine.name, profile_into=Path(folder))
        try:
            outputs, run = _second_run(twin, inputs)
        finally:
            log = twin.end_profiling()
            twin.close()
        events = json.loads(log.read_text(encoding="utf-8", errors="replace"), strict=False)
    began = max(event["ts"] for event in events if event["name"] == "model_run")
    events = [x for x in events if x["ts"] >= began and x["name"].endswith(_NODE_EVENT)]
    kernels = [_onnx_kernel(event, engine.device) for event in events]
    spans = [
        Span("kernel", x["args"]["op_name"], run.start + 1e-6 * (x["ts"] - began), 1e-6 * x["dur"])
        for x in events
    ]
    return _profile(engine, outputs, kernels, run, spans)


def profile_tflite(engine: Engine, interpreter: Any, inputs: Mapping[str, Array]) -> Profile:
    """LiteRT tells which operators a delegate took, but gives Python no times for them."""
    outputs, run = _second_run(engine, inputs)
    tensors = {
        each["index"]: TensorInfo(each["name"], np.dtype(each["dtype"]), (*each["shape"].tolist(),))
        for each in interpreter.get_tensor_details()
    }
    operators = interpreter._get_ops_details()
    own = [each for each in operators if each["op_name"] != _DELEGATE]
    delegated = {
        index
        for each in operators
        if each["op_name"] == _DELEGATE
        for index in _covered_by(each, own)
    }
    kernels = []
    for each in own:
        taken, given = (
            tuple(tensors[index] for index in each[side] if index in tensors)
            for side in ("inputs", "outputs")
        )
        names, ops = tuple(y.name for y in given[:1]), (each["op_name"],)
        program = "XNNPACK" if each["index"] in delegated else "LiteRT"
        added = sum(map(_nbytes, given))
        kernels.append(KernelProfile(names, ops, program, engine.device, taken, given, None, added))
    return _profile(engine, outputs, kernels, run, [])


def _second_run(engine: Engine, inputs: Mapping[str, Array]) -> tuple[dict[str, Array], Span]:
    engine._compute(inputs, frozenset())
    started = time.perf_counter()
    outputs = dict(engine._compute(inputs, frozenset()))
    return outputs, Span("kernel", "run", started, time.perf_counter() - started)


def _profile(
    engine: Engine,
    outputs: dict[str, Array],
    kernels: Iterable[KernelProfile],
    run: Span,
    spans: Iterable[Span],
) -> Profile:
    loading = load_spans(engine.load_marks)
    return Profile(
        outputs,
        tuple(kernels),
        engine.device,
        clock="host",
        run_ms=1000 * run.seconds,
        upload_ms=0.0,
        download_ms=0.0,
        load_ms=in_milliseconds(loading),
        peak_bytes=None,
        spans=(*loading, *spans),
    )


def _onnx_kernel(event: Mapping[str, Any], device: Device) -> KernelProfile:
    details = event["args"]
    taken, given = (
        tuple(
            TensorInfo("", dtype_named(element), tuple(shape))
            for tensor in details[f"{side}_type_shape"]
            for element, shape in tensor.items()
        )
        for side in ("input", "output")
    )
    names, ops = (event["name"].removesuffix(_NODE_EVENT),), (details["op_name"],)
    time_ms, added = event["dur"] / 1000, int(details["output_size"])
    return KernelProfile(names, ops, details["provider"], device, taken, given, time_ms, added)


def _covered_by(delegate: Mapping[str, Any], operators: list[Any]) -> set[int]:
    """The operators between the delegate's inputs and its outputs."""
    wanted, given = set(delegate["outputs"]), set(delegate["inputs"])
    covered = set()
    for each in reversed(operators):
        if not wanted.isdisjoint(each["outputs"]):
            covered.add(each["index"])
            wanted |= set(each["inputs"]) - given
    return covered


def _nbytes(tensor: TensorInfo) -> int:
    return tensor.dtype.itemsize * math.prod(x for x in tensor.shape or () if isinstance(x, int))
