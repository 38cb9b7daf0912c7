"""`IOBinding`: where a session's inputs are, and where its outputs go."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from shadercache.onnxruntime.stand_ins import NO_VECTORS, ignored, refused
from shadercache.onnxruntime.values import OrtValue, is_cpu, value_at

if TYPE_CHECKING:
    from shadercache.graph import Array
    from shadercache.runtime.device_array import DeviceArray


class IOBinding:
    def __init__(self, session: object) -> None:
        self._inputs: dict[str, OrtValue] = {}
        # A device type asks for a new value there on each run.
        self._outputs: dict[str, OrtValue | str] = {}
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._inputs[name] = OrtValue(arr_on_cpu)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """Each run reads the CPU's memory at `buffer_ptr`."""
        self._inputs[name] = value_at(buffer_ptr, device_type, element_type, shape)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Any = None,
        buffer_ptr: int | None = None,
    ) -> None:
        self._outputs[name] = (
            value_at(buffer_ptr, device_type, element_type, shape) if buffer_ptr else device_type
        )

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [value.numpy().copy() for value in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs = {}

    def clear_binding_outputs(self) -> None:
        self._outputs, self._results = {}, []

    synchronize_inputs = synchronize_outputs = ignored
    get_outputs_as_ortvaluevector = refused("get_outputs_as_ortvaluevector", NO_VECTORS)

    def _outputs_on_gpu(self) -> list[str]:
        return [
            name
            for name, bound in self._outputs.items()
            if not is_cpu(bound if isinstance(bound, str) else bound.device_name())
        ]

    def _receive(self, arrays: Mapping[str, Array | DeviceArray]) -> None:
        self._results = []
        for name, bound in self._outputs.items():
            if isinstance(bound, str):
                self._results.append(OrtValue(arrays[name], bound))
            else:
                bound.update_inplace(OrtValue(arrays[name]))
                self._results.append(bound)
