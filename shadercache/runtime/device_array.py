"""An array that stays on the GPU."""

import math
import weakref
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from shadercache.backends import Backend, Buffer, open_backend
from shadercache.device import Device
from shadercache.errors import InputError
from shadercache.graph.model import Array, DType
from shadercache.planner.elements import ALL_TYPES, FLOAT, HALF, INT32, INT64, for_device, held_as
from shadercache.uniforms.strides import round_up

# Kernels read whole vectors, and no backend binds an empty buffer.
_VECTOR_BYTES = 16


class _Memory:
    """A buffer, which is handed to `release` when the last array that shows it is dropped."""

    __slots__ = ("__weakref__", "backend", "buffer")

    def __init__(self, backend: Backend, buffer: Buffer, release: Callable[[Buffer], None]) -> None:
        self.backend, self.buffer = backend, buffer
        weakref.finalize(self, release, buffer).atexit = False


class DeviceArray:
    """An array in a device's memory, which kernels and models take and give without a transfer.

    Its memory is freed when it is dropped. It is safe to use from several threads.
    """

    __slots__ = ("_dtype", "_memory", "_shape")
    _memory: _Memory
    _dtype: DType
    _shape: tuple[int, ...]

    def __init__(self, values: ArrayLike, device: Device) -> None:
        """Upload `values` to the `device` of a model or a kernel. float64 becomes float32."""
        if not isinstance(device, Device):
            raise TypeError(f"device must be the `device` of a model or a kernel, not {device!r}")
        if device.backend == "cpu":
            raise InputError(
                "a DeviceArray cannot be on the CPU; if that is a model's fallback, take its "
                "`device` only once it is `ready`"
            )
        try:
            array = np.asarray(values)
        except ValueError as error:
            raise InputError(f"the values are not an array: {error}") from error
        dtype = array.dtype.newbyteorder("=")
        dtype = FLOAT if dtype.kind == "f" and dtype != HALF else dtype
        if dtype not in ALL_TYPES | {HALF}:
            raise InputError(f"a device cannot hold an array of {array.dtype}")
        made = upload(open_backend(device=device), array.astype(dtype, copy=False))
        self._memory, self._dtype, self._shape = made._memory, made._dtype, made._shape

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def device(self) -> Device:
        return self._memory.backend.device

    def numpy(self) -> Array:
        """Wait for whatever writes this array, and return a copy of it."""
        backend, reads = self._memory.backend, [(self._memory.buffer, 4 * (self.size or 1))]
        (content,) = backend.run(backend.record([]), [], reads)
        return from_words(content, self._dtype, self._shape)

    def reshape(self, *shape: Any) -> "DeviceArray":
        """The same memory in another shape, which is given as NumPy takes it."""
        return _view(self._memory, self._dtype, _stand_in(self).reshape(*shape).shape)

    def __array__(self, *arguments: object, **options: object) -> NoReturn:
        raise TypeError("a DeviceArray leaves its device only when asked; call its numpy()")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a DeviceArray cannot be copied or pickled; call its numpy()")

    def __repr__(self) -> str:
        device = self.device
        return f"<DeviceArray {self.dtype} {self.shape} on {device.name} through {device.backend}>"


def bytes_for(shape: tuple[int, ...]) -> int:
    """Return the size of the smallest buffer that holds an array."""
    return round_up(4 * math.prod(shape) or 1, _VECTOR_BYTES)


def allocate(backend: Backend, dtype: DType, shape: tuple[int, ...]) -> DeviceArray:
    """Its contents are undefined."""
    nbytes, limit = bytes_for(shape), backend.limits.binding_bytes
    if nbytes > limit:
        raise InputError(
            f"an array of shape {shape} takes {nbytes / 2**20:,.1f} MiB, and this device's "
            f"limit for one binding is {limit / 2**20:,.0f} MiB"
        )
    return adopt(backend, backend.allocate(nbytes), backend.release, dtype, shape)


def adopt(
    backend: Backend,
    buffer: Buffer,
    release: Callable[[Buffer], None],
    dtype: DType,
    shape: tuple[int, ...],
) -> DeviceArray:
    """Return an array that owns `buffer`, and hands it to `release` when it is dropped."""
    return _view(_Memory(backend, buffer, release), dtype, shape)


def upload(backend: Backend, values: Array) -> DeviceArray:
    array = allocate(backend, values.dtype, values.shape)
    if values.size:
        try:
            backend.write(array._memory.buffer, for_device(values))
        except OverflowError as error:
            raise InputError(str(error)) from error
    return array


def zeros(backend: Backend, dtype: DType, shape: tuple[int, ...]) -> DeviceArray:
    array = allocate(backend, dtype, shape)
    backend.write(array._memory.buffer, np.zeros(array.size or 1, np.uint32))
    return array


def buffer_of(array: DeviceArray) -> Buffer:
    """It lives only as long as `array` does."""
    return array._memory.buffer


def typed_as(array: DeviceArray, dtype: DType) -> DeviceArray | None:
    """The same memory as `dtype`, if its words would mean the same numbers."""
    if array.dtype == dtype:
        return array
    own = INT32 if array.dtype == INT64 else array.dtype
    widens = np.can_cast(own, INT32 if dtype == INT64 else dtype)
    if widens and (own.kind == "f") == (dtype.kind == "f"):
        return _view(array._memory, dtype, array.shape)
    return None


def _stand_in(array: DeviceArray) -> Array:
    """A NumPy array of the same type and shape, which takes no memory."""
    return np.broadcast_to(np.zeros((), array.dtype), array.shape)


def from_words(content: bytearray, dtype: DType, shape: tuple[int, ...]) -> Array:
    words = np.frombuffer(content, held_as(dtype), math.prod(shape))
    with np.errstate(over="ignore"):  # To float16, where the right answer is then infinite.
        return words.astype(dtype, copy=False).reshape(shape)


def _view(memory: _Memory, dtype: DType, shape: tuple[int, ...]) -> DeviceArray:
    array = object.__new__(DeviceArray)
    array._memory, array._dtype, array._shape = memory, dtype, shape
    return array
