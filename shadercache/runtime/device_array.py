"""An array that stays on the GPU."""

from __future__ import annotations

import math
import operator
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from shadercache.backends import Backend, Buffer, open_backend
from shadercache.device import AdoptedDevice, Device
from shadercache.errors import InputError
from shadercache.graph.model import Array, DType
from shadercache.planner.elements import ALL_TYPES, FLOAT, HALF, INT32, INT64, for_device, held_as
from shadercache.runtime.conversions import (
    Layout,
    Picture,
    Slice,
    copy_slice,
    read_texture,
    write_texture,
)
from shadercache.uniforms.strides import round_up

if TYPE_CHECKING:
    from shadercache.backends.adopted import AdoptedBackend

# Kernels read whole vectors, and no backend binds an empty buffer.
_VECTOR_BYTES = 16


class _Memory:
    """A buffer, which is handed to `release` when the last array that shows it is dropped."""

    __slots__ = ("__weakref__", "_finaliser", "backend", "buffer")

    def __init__(self, backend: Backend, buffer: Buffer, release: Callable[[Buffer], None]) -> None:
        self.backend, self.buffer = backend, buffer
        self._finaliser = weakref.finalize(self, release, buffer)
        self._finaliser.atexit = False

    def forbid_reuse(self) -> None:
        """Hand the buffer straight to the device in the end, so that no later run fills it."""
        self._finaliser.detach()
        self._finaliser = weakref.finalize(self, self.backend.release, self.buffer)
        self._finaliser.atexit = False


class DeviceArray:
    """An array in a device's memory, which kernels and models take and give without a transfer.

    Its memory is freed when it is dropped. It is safe to use from several threads, except on the
    application's own moderngl context.
    """

    __slots__ = ("_dtype", "_memory", "_shape")
    _memory: _Memory
    _dtype: DType
    _shape: tuple[int, ...]

    def __init__(self, values: ArrayLike, device: Device) -> None:
        """Upload `values` to the `device` of a model or a kernel. float64 becomes float32."""
        backend = _backend_of(device)
        try:
            array = np.asarray(values)
        except ValueError as error:
            raise InputError(f"the values are not an array: {error}") from error
        dtype = array.dtype.newbyteorder("=")
        dtype = FLOAT if dtype.kind == "f" and dtype != HALF else dtype
        if dtype not in ALL_TYPES | {HALF}:
            raise InputError(f"a device cannot hold an array of {array.dtype}")
        with backend.synchronised():
            made = upload(backend, array.astype(dtype, copy=False))
        self._memory, self._dtype, self._shape = made._memory, made._dtype, made._shape

    @staticmethod
    def from_texture(
        texture: Any,
        device: Device,
        *,
        shape: Sequence[int] | None = None,
        layout: Layout = "NHWC",
        mean: ArrayLike = 0.0,
        std: ArrayLike = 1.0,
    ) -> DeviceArray:
        """Return a texture's picture as float32, from 0 to 1 if it has 8 bits. Row 0 is its first.

        Args:
            texture: A `moderngl.Texture` or a `wgpu.GPUTexture`.
            device: That of a model or a kernel which was loaded on the texture's context or device.
            shape: What to resize to bilinearly, with or without the axes of batch and channels. It
                takes the first so many channels. The default is the texture's own, with no batch.
            layout: Whether the channels are the last axis, or come before the rows.
            mean, std: The result is `(value - mean) / std`. Each is a number, or one per channel.
        """
        backend = _sharing(device, texture, "Texture")
        with backend.synchronised():
            source = backend.describe(texture, to_texture=False)
            size, channels = (source.height, source.width), source.channels
            own = (channels, *size) if layout == "NCHW" else (*size, channels)
            extents = own if shape is None else _as_shape(shape)
            picture, array = Picture.of(extents, layout), allocate(backend, FLOAT, extents)
            read_texture(backend, source, picture, array._memory.buffer, mean, std)
        return array

    def to_texture(self, texture: Any, *, layout: Layout = "NHWC") -> None:
        """Write a picture of floats into a texture of its size. For 8 bits, 0 to 1 is the range.

        One channel is written as grey. Other missing colours are 0, and a missing alpha is 1.
        """
        backend = _sharing(self.device, texture, "Texture")
        if self._dtype.kind != "f":
            raise InputError(f"a texture takes an array of floats, and this has type {self._dtype}")
        picture = Picture.of(self._shape, layout)
        with backend.synchronised():
            target = backend.describe(texture, to_texture=True)
            write_texture(backend, target, picture, self._memory.buffer)

    @staticmethod
    def from_buffer(
        buffer: Any, device: Device, shape: Sequence[int] | None = None, dtype: DTypeLike = FLOAT
    ) -> DeviceArray:
        """Return an array that shows the start of a `moderngl.Buffer` or a `wgpu.GPUBuffer`.

        Nothing is copied, and the buffer stays the application's. By default the array is flat.
        """
        backend = _sharing(device, buffer, "Buffer")
        if (dtype := np.dtype(dtype)) not in (FLOAT, INT32, np.uint32):
            raise InputError(f"a buffer holds float32, int32 or uint32, not {dtype}")
        with backend.synchronised():
            extents = (buffer.size // 4,) if shape is None else _as_shape(shape)
            if buffer.size < (needed := 4 * (math.prod(extents) or 1)):
                raise InputError(
                    f"shape {extents} takes {needed:,} bytes, and the buffer has {buffer.size:,}"
                )
            nbytes = min(_bytes_within_limit(backend, extents), buffer.size // 4 * 4)
            backend.check_buffer(buffer, nbytes)
            return adopt(backend, backend.borrow(buffer, nbytes), backend.release, dtype, extents)

    @property
    def buffer(self) -> Any:
        """The array's memory, as a `moderngl.Buffer` or a `wgpu.GPUBuffer` of 32-bit elements.

        Nothing is copied, and the memory lasts as long as either object does.
        """
        if not isinstance(device := self.device, AdoptedDevice):
            raise AttributeError(_not_shared(device))  # which `hasattr` and inspectors expect
        backend, memory = device.opened, self._memory
        backend.require_usable()
        with backend.synchronised():
            memory.forbid_reuse()
            return backend.lend(memory.buffer, 4 * (self.size or 1), memory)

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
        with backend.synchronised():
            (content,) = backend.run(backend.record([]), [], reads)
        return from_words(content, self._dtype, self._shape)

    def reshape(self, *shape: Any) -> DeviceArray:
        """The same memory in another shape, which is given as NumPy takes it."""
        return _view(self._memory, self._dtype, _stand_in(self).reshape(*shape).shape)

    def __getitem__(self, key: Any) -> DeviceArray:
        """Return a copy of the part that integers, slices, `None` and `...` choose, as in NumPy."""
        backend, part = self._memory.backend, Slice.of(self._shape, key)
        with backend.synchronised():
            array = allocate(backend, self._dtype, part.shape)
            if not array.size or copy_slice(backend, buffer_of(self), part, buffer_of(array)):
                return array
            return upload(backend, self.numpy()[key])

    # Python would otherwise iterate by indexing, and answer `1 in array` with False.
    __iter__ = None

    def __array__(self, *arguments: object, **options: object) -> NoReturn:
        raise TypeError("a DeviceArray leaves its device only when asked; call its numpy()")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a DeviceArray cannot be copied or pickled; call its numpy()")

    def __repr__(self) -> str:
        device = self.device
        return f"<DeviceArray {self.dtype} {self.shape} on {device.name} through {device.backend}>"


def _backend_of(device: Device) -> Backend:
    if not isinstance(device, Device):
        raise TypeError(f"device must be the `device` of a model or a kernel, not {device!r}")
    if device.backend == "cpu":
        raise InputError(
            "a DeviceArray cannot be on the CPU; if that is a model's fallback, take its "
            "`device` only once it is `ready`"
        )
    return open_backend(device=device)


def _not_shared(device: Device) -> str:
    return (
        f"shadercache opened {device.name} itself, so it shares no textures or buffers there; "
        "load with the application's moderngl.Context or wgpu.GPUDevice as the `device`"
    )


def _sharing(device: Device, resource: object, kind: str) -> AdoptedBackend:
    """Return the device's backend, if the host's texture or buffer belongs to it."""
    _backend_of(device)
    if not isinstance(device, AdoptedDevice):
        raise InputError(_not_shared(device))
    backend: AdoptedBackend = device.opened
    backend.check_owner(resource, kind)
    return backend


def _as_shape(shape: Sequence[int]) -> tuple[int, ...]:
    with suppress(TypeError):
        if min(extents := tuple(map(operator.index, shape)), default=0) >= 0:
            return extents
    raise InputError(f"shape must be a tuple of whole numbers, not {shape!r}")


def bytes_for(shape: tuple[int, ...]) -> int:
    """Return the size of the smallest buffer that holds an array."""
    return round_up(4 * math.prod(shape) or 1, _VECTOR_BYTES)


def _bytes_within_limit(backend: Backend, shape: tuple[int, ...]) -> int:
    nbytes, limit = bytes_for(shape), backend.limits.binding_bytes
    if nbytes > limit:
        raise InputError(
            f"an array of shape {shape} takes {nbytes / 2**20:,.1f} MiB, and this device's "
            f"limit for one binding is {limit / 2**20:,.0f} MiB"
        )
    return nbytes


def allocate(backend: Backend, dtype: DType, shape: tuple[int, ...]) -> DeviceArray:
    """Its contents are undefined."""
    buffer = backend.allocate(_bytes_within_limit(backend, shape))
    return adopt(backend, buffer, backend.release, dtype, shape)


def padded(array: DeviceArray) -> DeviceArray:
    """Return the array, or a copy if it shows a host's buffer that ends within a vector."""
    return array[...] if array._memory.buffer.nbytes < bytes_for(array.shape) else array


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
