"""`OrtValue`: a tensor in the CPU's memory or on the GPU."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from shadercache.errors import InputError
from shadercache.onnxruntime.descriptions import dtype_of, element_number, type_name
from shadercache.onnxruntime.stand_ins import NO_SPARSE_TENSORS, refusal, refused
from shadercache.runtime.device_array import DeviceArray

if TYPE_CHECKING:
    from shadercache.device import Device
    from shadercache.graph.model import Array, DType

_DLPACK_CPU = (1, 0)


class OrtValue:
    """Any `device_type` but "cpu", such as "cuda", means the GPU of the session that reads it.

    So such a value is uploaded by its first run, and then stays.
    """

    def __init__(self, array: Array | DeviceArray, device_type: str = "cpu") -> None:
        self._array, self._device_type = array, device_type.lower()

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> Self:
        """As in ONNX Runtime, a value for the CPU shares the array, and any other copies it."""
        return cls(numpy_obj if is_cpu(device_type) else numpy_obj.copy(), device_type)

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> Self:
        """Return a value that reads the array's bits as another type of the same size."""
        if (dtype := dtype_of(onnx_element_type)).itemsize != data.itemsize:
            raise InputError(f"cannot read an array of {data.dtype} as {dtype}: the sizes differ")
        return cls(data.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: None = None,
    ) -> Self:
        if memory_info is not None:
            raise refusal("memory_info", "give a `device_type`")
        return cls(np.zeros(shape, dtype_of(element_type)), device_type)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        """Return a value that shares the memory of a tensor, or of a capsule, on the CPU."""
        capsule: Any = _Capsule(data.__dlpack__() if hasattr(data, "__dlpack__") else data)
        try:
            array = np.from_dlpack(capsule)
        except (BufferError, RuntimeError, ValueError) as error:
            raise InputError(
                f"DLPack must give a tensor in the CPU's memory, of a type that NumPy has: {error}"
            ) from error
        # NumPy marks it read-only, because this version of DLPack does not say.
        return cls(_view(array.__array_interface__, array.ctypes.data, owner=array))

    def numpy(self) -> Array:
        """Return the value's own array, or a copy of one that is on the GPU."""
        if isinstance(self._array, DeviceArray):
            return self._array.numpy()
        return self._array if is_cpu(self._device_type) else self._array.copy()

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        if copy is False and not is_cpu(self._device_type):
            raise ValueError("a value on the GPU becomes an array only as a copy")
        return np.asarray(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        """A value on the GPU gives a copy on the CPU, as no other library can read its buffer."""
        if options.get("copy") is False and not is_cpu(self._device_type):
            raise BufferError("a value on the GPU is exported only as a copy")
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU

    def update_inplace(self, np_arr: Array | OrtValue) -> None:
        new = np_arr._array if isinstance(np_arr, OrtValue) else np_arr
        if not isinstance(new, np.ndarray | DeviceArray):
            raise TypeError(f"the data must be an array or an OrtValue, not {type(new).__name__}")
        if (new.shape, new.dtype) != (self._array.shape, self._array.dtype):
            raise InputError(
                f"cannot update a value of {self._array.dtype} {self._array.shape} "
                f"with one of {new.dtype} {new.shape}"
            )
        if is_cpu(self._device_type):
            self.numpy()[...] = new.numpy() if isinstance(new, DeviceArray) else new
        else:
            # Nothing here writes into a `DeviceArray`, so values may share one.
            self._array = new if isinstance(new, DeviceArray) else new.copy()

    def data_ptr(self) -> int:
        if not is_cpu(self._device_type):
            raise refusal("data_ptr on a GPU", "a buffer has no address, so bind the value itself")
        if not (array := self.numpy()).flags.c_contiguous:
            raise InputError("this value's array has gaps; make it with `np.ascontiguousarray`")
        return array.ctypes.data

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return type_name(self._array.dtype)

    def element_type(self) -> int:
        return element_number(self._array.dtype)

    def tensor_size_in_bytes(self) -> int:
        return self._array.size * self._array.dtype.itemsize

    def device_name(self) -> str:
        return self._device_type

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    has_value, is_tensor_sequence = is_tensor, is_sparse_tensor
    as_sparse_tensor = refused("as_sparse_tensor", NO_SPARSE_TENSORS)
    ort_value_from_sparse_tensor = refused("ort_value_from_sparse_tensor", NO_SPARSE_TENSORS)

    def _as_input(self, device: Device, dtype: DType | None) -> Array | DeviceArray:
        """Return the data for a model on `device`, whose input has the type `dtype`."""
        array = self._array
        if isinstance(array, DeviceArray):
            return array if (array.device, array.dtype) == (device, dtype) else array.numpy()
        if not is_cpu(self._device_type) and device.backend != "cpu" and array.dtype == dtype:
            # What a device cannot hold exactly stays here, and the run says what is wrong with it.
            with suppress(InputError):
                if (uploaded := DeviceArray(array, device)).dtype == dtype:
                    self._array = uploaded
        return self._array


class _Capsule:
    """Offers a DLPack capsule to NumPy, which takes only an object that makes one."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __dlpack__(self, **options: object) -> object:
        return self._capsule


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    for source, target in list(zip(src, dst, strict=True)):
        target.update_inplace(source)


def is_cpu(device_type: str) -> bool:
    return device_type.lower() == "cpu"


def value_at(address: int, device_type: str, element_type: Any, shape: Sequence[int]) -> OrtValue:
    """Return a value in the caller's own memory, which the caller must keep alive."""
    if not is_cpu(device_type):
        raise refusal(
            f"buffer_ptr on {device_type!r}",
            "it cannot reach another library's GPU memory, so bind an OrtValue or CPU memory",
        )
    if element_type is None or shape is None or min(shape, default=0) < 0:
        raise InputError(f"buffer_ptr needs a type and a shape, not {element_type} and {shape}")
    dtype, shape = dtype_of(element_type), tuple(map(int, shape))
    if not math.prod(shape):
        return OrtValue(np.empty(shape, dtype))
    if address <= 0:
        raise InputError(f"buffer_ptr must be an address, not {address}")
    return OrtValue(_view({"version": 3, "shape": shape, "typestr": dtype.str}, address))


def _view(layout: dict[str, Any], address: int, owner: object = None) -> Array:
    interface = layout | {"data": (address, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))
