"""The right answer, which is that of ONNX Runtime's CPU provider, and how near to come."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Tensors = Mapping[str, NDArray[Any]]

_SHARE_OF_RANGE = 1e-3
_FLOOR = 1e-5


class Reference:
    def __init__(self, model: Path, *, tanh_gelu: bool = False, threads: int = 1) -> None:
        """With more `threads`, or 0 for all, idle ones spin on cores that a driver may need."""
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("optimization.enable_gelu_approximation", f"{tanh_gelu:d}")
        # Otherwise its sums of signed 8-bit weights saturate on x86 processors that lack VNNI.
        options.add_session_config_entry("session.x64quantprecision", "1")
        # Otherwise it rounds activations to 8 bits before a product with dequantised weights.
        options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
        options.log_severity_level = 3
        options.intra_op_num_threads = threads
        with _refusals_reported():
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self.inputs = self._session.get_inputs()

    def run(self, inputs: Tensors) -> Tensors:
        names = [output.name for output in self._session.get_outputs()]
        with _refusals_reported():
            return dict(zip(names, self._session.run(names, dict(inputs)), strict=True))


@contextmanager
def _refusals_reported() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # its exceptions share no narrower base
        raise ValueError(f"ONNX Runtime gives no reference answer: {error}") from error


def mismatches(actual: Tensors, expected: Tensors) -> list[str]:
    """A sentence for each output that is wrong."""
    if actual.keys() != expected.keys():
        return [f"the outputs are {sorted(actual)}, not {sorted(expected)}"]
    faults = {name: _fault(actual[name], expected[name]) for name in expected}
    return [f"output {name!r} {fault}" for name, fault in faults.items() if fault]


def _fault(actual: NDArray[Any], expected: NDArray[Any]) -> str | None:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {actual.dtype} {actual.shape}, not {expected.dtype} {expected.shape}"
    if not expected.size:
        return None
    exact = expected.astype(np.float64)
    # A flat output has no range. Its allowance shrinks with it, or zeros could pass for it.
    floor = min(_FLOOR, _SHARE_OF_RANGE * np.abs(exact).max())
    error, allowed = np.abs(actual - exact).max(), _SHARE_OF_RANGE * np.ptp(exact) + floor
    return None if error <= allowed else f"is off by {error:.2e}, where {allowed:.2e} is allowed"
