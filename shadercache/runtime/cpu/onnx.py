"""An ONNX model on ONNX Runtime's CPU provider."""

import json
from collections.abc import Mapping, Set
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from shadercache.device import Device
from shadercache.errors import InputError, ModelError, UnsupportedModelError
from shadercache.graph import Array, TensorInfo
from shadercache.graph.model import DType, Metadata
from shadercache.graph.reading import external_files
from shadercache.runtime.cpu.engine import CpuEngine
from shadercache.runtime.cpu.real_onnxruntime import real_onnxruntime
from shadercache.runtime.profiling.records import KernelProfile, Profile, Span

_PROVIDER = "CPUExecutionProvider"
_ONLY_FATAL = 4
_LARGEST_MESSAGE = 2**31 - 1
_NO_VERSION = 2**63 - 1
_NODE_EVENT = "_kernel_time"
_TYPE_NAMES = {"float": "float32", "double": "float64"}
_NUMPY_HAS = {"bool", "float16", *_TYPE_NAMES} | {
    f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)
}


class OnnxRuntimeEngine(CpuEngine):
    def __init__(self, source: Path | bytes, name: str, profile_into: Path | None = None) -> None:
        super().__init__()
        runtime = real_onnxruntime()
        # Its exceptions have no common base.
        self._failures = tuple(
            each
            for each in vars(runtime.capi.onnxruntime_pybind11_state).values()
            if isinstance(each, type) and issubclass(each, Exception)
        )
        options = runtime.SessionOptions()
        options.log_severity_level = _ONLY_FATAL
        # Idle threads would spin on the cores that compile for the GPU.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Otherwise its sums of signed 8-bit weights saturate on x86 processors that lack VNNI.
        options.add_session_config_entry("session.x64quantprecision", "1")
        if profile_into:
            options.enable_profiling, options.profile_file_prefix = True, str(profile_into / "run")
        try:
            self._session = runtime.InferenceSession(
                _without_links(source), options, [_PROVIDER], enable_fallback=0
            )
        except self._failures as error:
            raise ModelError(f"ONNX Runtime cannot load {name!r}: {error}") from error
        self.name, self.source = name, source
        self.device = Device("cpu", _PROVIDER, f"ONNX Runtime {runtime.__version__}", software=True)
        self.inputs = tuple(map(_tensor_info, self._session.get_inputs()))
        self.outputs = tuple(map(_tensor_info, self._session.get_outputs()))
        self.fixed_inputs = tuple(x.name for x in self._session.get_overridable_initializers())
        self.metadata = _metadata(self._session.get_modelmeta())

    def _profile(self, arrays: Mapping[str, Array]) -> Profile:
        """Profile a second session, because ONNX Runtime times only one that was opened to be."""
        with TemporaryDirectory(prefix="shadercache-") as folder:
            timed = OnnxRuntimeEngine(self.source, self.name, profile_into=Path(folder))
            try:
                outputs, run = timed._time_second_run(arrays)
            finally:
                log = Path(timed._session.end_profiling())
                timed.close()
            events = json.loads(log.read_text(encoding="utf-8", errors="replace"), strict=False)
        began = max(event["ts"] for event in events if event["name"] == "model_run")
        events = [x for x in events if x["ts"] >= began and x["name"].endswith(_NODE_EVENT)]
        start = run.start - 1e-6 * began
        spans = [
            Span("kernel", x["args"]["op_name"], start + 1e-6 * x["ts"], 1e-6 * x["dur"])
            for x in events
        ]
        return self._as_profile(outputs, run, [_kernel(x, self.device) for x in events], spans)

    def _compute(self, arrays: Mapping[str, Array], staying: Set[str]) -> Mapping[str, Array]:
        try:
            results = self._session.run(None, arrays)
        except self._failures as error:
            raise InputError(f"ONNX Runtime cannot run {self.name!r}: {error}") from error
        # An output that is also an input comes back as a view of the caller's array.
        own = [
            y.copy() if any(np.may_share_memory(x, y) for x in arrays.values()) else y
            for y in results
        ]
        return {info.name: y for info, y in zip(self.outputs, own, strict=True)}

    def _release(self) -> None:
        del self._session


def _without_links(source: Path | bytes) -> Path | bytes:
    """Put the data inside a model from a hub's cache, whose links ONNX Runtime would refuse."""
    if isinstance(source, bytes) or not source.is_symlink():
        return source
    sizes = [file.stat().st_size for file in external_files(source) if file.is_file()]
    if not 0 < sum(sizes) < _LARGEST_MESSAGE - source.stat().st_size:
        return source
    from shadercache.graph.onnx.external import self_contained

    return self_contained(source).SerializeToString()


def _kernel(event: Mapping[str, Any], device: Device) -> KernelProfile:
    """Describe one node's event in ONNX Runtime's profile."""
    details = event["args"]
    taken, given = (
        tuple(
            TensorInfo("", _dtype_named(element), tuple(shape))
            for tensor in details[f"{side}_type_shape"]
            for element, shape in tensor.items()
        )
        for side in ("input", "output")
    )
    names, ops = (event["name"].removesuffix(_NODE_EVENT),), (details["op_name"],)
    time_ms, added = event["dur"] / 1000, int(details["output_size"])
    return KernelProfile(names, ops, details["provider"], device, taken, given, time_ms, added)


def _metadata(given: Any) -> Metadata:
    return Metadata(
        producer=given.producer_name,
        domain=given.domain,
        description=given.description,
        graph_name=given.graph_name,
        graph_description=given.graph_description,
        version=None if given.version == _NO_VERSION else given.version,
        properties=given.custom_metadata_map,
    )


def _dtype_named(element: str) -> DType:
    """Return NumPy's type of that name, or `object` for one that it lacks, such as bfloat16."""
    return np.dtype(_TYPE_NAMES.get(element, element) if element in _NUMPY_HAS else object)


def _tensor_info(value: Any) -> TensorInfo:
    element = value.type.removeprefix("tensor(").removesuffix(")")
    if element not in _NUMPY_HAS:
        raise UnsupportedModelError(
            f"{value.name!r} is a {value.type}, which NumPy has no type for"
        )
    # It reports a scalar and an unknown rank alike, and checks the rank itself.
    shape = tuple(None if isinstance(axis, int) and axis < 0 else axis for axis in value.shape)
    return TensorInfo(value.name, _dtype_named(element), shape or None)
