"""The wgpu backend on the host's own `wgpu.GPUDevice`, which uses the same native library.

Both submit to one queue, so their work is in order. Every private name of the wgpu package that
shadercache uses is in this file.
"""

import weakref
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from ctypes import byref, c_uint64, c_void_p
from typing import Any

import wgpu as host_wgpu
from wgpu.backends.wgpu_native import _api, ffi

from shadercache.backends.adopted import AdoptedBackend, Texture
from shadercache.backends.deadline import DeviceLostError
from shadercache.backends.interface import Buffer, T
from shadercache.backends.wgpu import functions as wgpu
from shadercache.backends.wgpu import structs
from shadercache.backends.wgpu.adapters import describe_adapter
from shadercache.backends.wgpu.backend import STORAGE, WebGpuBackend
from shadercache.backends.wgpu.bind_groups import BindGroupCache
from shadercache.device import Shader
from shadercache.errors import DeviceError, InputError

_ROW_ALIGNMENT = 256
_CHANNELS = {"r": 1, "rg": 2, "rgba": 4}
_COMPONENT_BYTES = {"8unorm": 1, "8uint": 1, "16float": 2, "32float": 4}
_FORMATS = {
    channels + component: (count, nbytes)
    for channels, count in _CHANNELS.items()
    for component, nbytes in _COMPONENT_BYTES.items()
} | dict.fromkeys(("rgba8unorm-srgb", "bgra8unorm", "bgra8unorm-srgb"), (4, 1))
_MOST_LINGERING_BYTES = 32 << 20


def adopt(host: Any) -> "AdoptedWebGpuBackend":
    if not isinstance(host, _api.GPUDevice) or host._poller is None:
        raise DeviceError("the wgpu device has been destroyed, or is not wgpu-native's")
    return AdoptedWebGpuBackend(host)


class _ErrorSlot:
    """Takes the errors of our calls, in the wgpu package's stack of such slots for each thread.

    An error scope would not do: it belongs to the device, and would catch the host's errors too.
    """

    def __init__(self, errors: list[str]) -> None:
        self._errors = errors

    message = property(lambda _: None, lambda slot, message: slot._errors.append(message))


class AdoptedWebGpuBackend(WebGpuBackend, AdoptedBackend):
    # The host may draw from a buffer that it is given.
    _usage = STORAGE | wgpu.BufferUsage_Index | wgpu.BufferUsage_Vertex | wgpu.BufferUsage_Uniform

    def __init__(self, host: Any) -> None:
        self._host = host
        self._lent: set[Buffer] = set()
        self._lingering_bytes = 0
        adapter = _address(host.adapter)
        device, _ = describe_adapter(adapter)
        super().__init__(adapter, device.name, device)
        weakref.finalize(self, self._waiter.finish).atexit = False
        self._one_binding = self._layout(Shader("", "", 0, ()))

    def _open(self, adapter: int, name: str) -> int:
        return _address(self._host)

    def _is_released(self) -> bool:
        return self._host._poller is None

    def _loss(self) -> DeviceLostError:
        if self._is_released():
            return DeviceLostError("the wgpu device was destroyed; load the model on another")
        return super()._loss()

    def _enter(self, action: Callable[..., T], arguments: tuple[Any, ...]) -> T:
        with self._own_errors():
            return super()._enter(action, arguments)

    def _link(self, shader: Shader, binary: bytes | None, source: str) -> Any:
        with self._own_errors():
            return super()._link(shader, binary, source)

    @contextmanager
    def _own_errors(self) -> Iterator[None]:
        slots = _api.error_handler._get_proxy_stack()
        slots.append(_ErrorSlot(self._errors))
        try:
            yield
        finally:
            slots.pop()

    def _place_fence(self) -> int:
        return int(wgpu.submit_for_index(self._queue, 0, None))

    def _wait_for_fence(self, fence: int) -> None:
        self._block(byref(c_uint64(fence)))

    def check_owner(self, resource: Any, kind: str) -> None:
        if not isinstance(resource, getattr(host_wgpu, f"GPU{kind}")):
            raise InputError(f"this device takes a wgpu.GPU{kind}, not {type(resource)}")
        if resource._device is not self._host:
            raise InputError(
                f"the {kind.lower()} belongs to another wgpu device; load the model with that one"
            )

    def describe(self, texture: Any, *, to_texture: bool) -> Texture:
        width, height, layers = texture.size
        if texture.format not in _FORMATS:
            raise InputError(
                f"the texture's format is {texture.format}; use one of {', '.join(_FORMATS)}"
            )
        if (texture.dimension, layers, texture.sample_count) != ("2d", 1, 1):
            raise InputError("the texture must be 2d, with one layer and one sample for each texel")
        _require_usage(texture, "Texture", "COPY_DST" if to_texture else "COPY_SRC")
        self._exclusively(self._require_viewable, _address(texture))
        channels, nbytes = _FORMATS[texture.format]
        is_bgr = texture.format.startswith("bgr")
        return Texture(_address(texture), width, height, channels, nbytes, _ROW_ALIGNMENT, is_bgr)

    def _require_viewable(self, address: int) -> None:
        """Viewing a destroyed texture is an error, where submitting it would abort the process."""
        wgpu.create_view(address, None)
        if self._errors and "destroyed" in self._take_errors():
            raise InputError("the texture has been destroyed")

    def _copy_texels(self, texture: Texture, buffer: Buffer, to_texture: bool) -> None:
        rows = structs.TexelCopyBufferLayout(0, texture.row_bytes, texture.height)
        linear = byref(structs.TexelCopyBufferInfo(rows, buffer.handle))
        image = byref(structs.TexelCopyTextureInfo(texture.handle, aspect=wgpu.TextureAspect_All))
        extent, encoder = (
            byref(structs.Extent3D(texture.width, texture.height, 1)),
            self._encode([]),
        )
        if to_texture:
            wgpu.copy_to_texture(encoder, linear, image, extent)
        else:
            wgpu.copy_from_texture(encoder, image, linear, extent)
        self._enqueue(encoder, "copy a texture")

    def _copy_each_format(self, buffer: Buffer) -> None:
        for format in _FORMATS:
            one = self._host.create_texture(size=(1, 1), format=format, usage="COPY_SRC|COPY_DST")
            for to_texture in (True, False):
                self._copy_texels(self.describe(one, to_texture=to_texture), buffer, to_texture)

    def check_buffer(self, host_buffer: Any, nbytes: int) -> None:
        _require_usage(host_buffer, "Buffer", "STORAGE", "COPY_SRC")
        if host_buffer.map_state != "unmapped":
            raise InputError("the buffer is mapped; unmap it first")
        self._exclusively(self._require_intact, _address(host_buffer))

    def _require_live(self, buffers: Set[Buffer]) -> None:
        super()._require_live(buffers)
        for buffer in buffers & self._lent:
            self._require_intact(buffer.handle.value)

    def _require_intact(self, address: int) -> None:
        """Binding a destroyed buffer is an error, where submitting it would abort the process."""
        entry = structs.pack_bind_group_entry(0, 0, address, 0, 4, 0, 0)
        group = structs.BindGroupDescriptor(layout=self._one_binding, entryCount=1, entries=entry)
        wgpu.create_bind_group(self._gpu, byref(group))
        if self._errors:
            self._take_errors()
            raise InputError("the array's buffer has been destroyed")

    def _handle_of(self, host_buffer: Any) -> c_void_p:
        return c_void_p(_address(host_buffer))

    def _wrap(self, buffer: Buffer, nbytes: int) -> Any:
        self._lent.add(buffer)
        wgpu.share_buffer(buffer.handle)
        handle = ffi.cast("WGPUBuffer", buffer.handle.value)
        return _api.GPUBuffer("", handle, self._host, nbytes, self._usage, "unmapped")

    def _destroy_buffer(self, buffer: Buffer) -> None:
        """One that the host may still submit is left to go with the last reference to it."""
        if self._borrowed.pop(buffer, None) is None and buffer not in self._lent:
            super()._destroy_buffer(buffer)
            return
        self._lent.discard(buffer)
        self._lingering_bytes += buffer.nbytes
        if self._lingering_bytes > _MOST_LINGERING_BYTES:  # Each bind group is such a reference.
            self._bind_groups, self._lingering_bytes = BindGroupCache(self._bind), 0


def _address(resource: Any) -> int:
    if resource._internal is None:
        raise InputError(f"{resource!r} has been released")
    return int(ffi.cast("size_t", resource._internal))


def _require_usage(resource: Any, kind: str, *needed: str) -> None:
    flags = getattr(host_wgpu, f"{kind}Usage")
    if missing := [name for name in needed if not resource.usage & getattr(flags, name)]:
        names = " | ".join(f"wgpu.{kind}Usage.{name}" for name in missing)
        raise InputError(f"the {kind.lower()} needs {names} in its usage")
