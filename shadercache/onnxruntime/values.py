"""`OrtValue` and `IOBinding`, for code that is written with them. Both hold NumPy arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from shadercache.errors import InputError
from shadercache.onnxruntime.descriptions import type_name
from shadercache.onnxruntime.stand_ins import ignored, refusal, refused

if TYPE_CHECKING:
    from shadercache.graph import Array


class OrtValue:
    def __init__(self, array: Array) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0
    ) -> Self:
        """As in ONNX Runtime, a value for the CPU shares the array, and any other copies it."""
        return cls(numpy_obj if device_type == "cpu" else numpy_obj.copy())

    def numpy(self) -> Array:
        return self._array

    def update_inplace(self, np_arr: Array) -> None:
        if (np_arr.shape, np_arr.dtype) != (self._array.shape, self._array.dtype):
            raise InputError(
                f"cannot update a value of {self._array.dtype} {self._array.shape} "
                f"with one of {np_arr.dtype} {np_arr.shape}"
            )
        self._array[...] = np_arr

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return type_name(self._array.dtype)

    def device_name(self) -> str:
        return "cpu"

    def is_tensor(self) -> bool:
        return True

    data_ptr = refused("data_ptr", "use `numpy()`")


class IOBinding:
    def __init__(self, session: object) -> None:
        self._inputs: dict[str, OrtValue] = {}
        # None asks for a new value on each run.
        self._outputs: dict[str, OrtValue | None] = {}
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._inputs[name] = OrtValue(arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: object = None,
        shape: object = None,
        buffer_ptr: int | None = None,
    ) -> None:
        if buffer_ptr is not None:
            raise refusal("buffer_ptr", "use `bind_ortvalue_output`")
        self._outputs[name] = None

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

    def _receive(self, arrays: list[Array]) -> None:
        self._results = []
        for bound, array in zip(self._outputs.values(), arrays, strict=True):
            if bound:
                bound.update_inplace(array)
            self._results.append(bound or OrtValue(array))

    synchronize_inputs = synchronize_outputs = ignored
    bind_input = refused("bind_input", "use `bind_cpu_input`, which takes an array, not an address")
