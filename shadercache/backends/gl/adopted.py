"""The moderngl backend beside the host's own `moderngl.Context`.

It works on its own thread, in a second context that shares the host's textures and buffers. So it
changes none of the host's state, and compiles while the host draws. Fences keep the two in order.
"""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import moderngl

from shadercache.backends.adopted import AdoptedBackend, Texture
from shadercache.backends.deadline import DeviceLostError
from shadercache.backends.gl import functions as gl
from shadercache.backends.gl.backend import OpenGlBackend, describe_context
from shadercache.backends.gl.internals import is_released, may_be, wrap_context
from shadercache.backends.gl.sharing import SharedContext, share_current
from shadercache.backends.interface import Buffer
from shadercache.errors import DeviceError, InputError
from shadercache.system.forking import is_forked
from shadercache.system.threads import DeviceThread

_ROW_ALIGNMENT = 4
_BYTE, _HALF, _FLOAT = 0x1401, 0x140B, 0x1406
_COMPONENT_BYTES = {_BYTE: 1, _HALF: 2, _FLOAT: 4}
# In each of these, the entries are for one to four channels.
_COLOURS = (0x1903, 0x8227, 0x1907, 0x1908)
_INTEGERS = (0x8D94, 0x8228, 0x8D98, 0x8D99)
_FAMILIES = (
    ((0x8229, 0x822B, 0x8051, 0x8058), _COLOURS, _BYTE),  # GL_R8 to GL_RGBA8
    (_COLOURS, _COLOURS, _BYTE),  # GL_RED to GL_RGBA, which leave the size to the driver
    ((0x8FBD, 0x8FBE, 0x8C41, 0x8C43), _COLOURS, _BYTE),  # sRGB
    ((0x8232, 0x8238, 0x8D7D, 0x8D7C), _INTEGERS, _BYTE),  # GL_R8UI to GL_RGBA8UI
    ((0x822D, 0x822F, 0x881B, 0x881A), _COLOURS, _HALF),
    ((0x822E, 0x8230, 0x8815, 0x8814), _COLOURS, _FLOAT),
)
# For each internal format: its channels, and the format and type in which to copy it.
_FORMATS = {
    internal: (index + 1, formats[index], type)
    for internals, formats, type in _FAMILIES
    for index, internal in enumerate(internals)
}
_RELEASED = "the moderngl context was released; load the model on another"
_NOT_CURRENT = (
    "the moderngl context is not current on this thread; call this on the thread that draws, "
    "and with several contexts make that one current first"
)


def adopt(host: Any) -> "AdoptedOpenGlBackend":
    if is_released(host):
        raise DeviceError(_RELEASED)
    if not (shared := share_current(lambda handle: may_be(host, handle))):
        raise DeviceError(_NOT_CURRENT)
    thread = DeviceThread()
    try:
        return AdoptedOpenGlBackend(host, shared, thread)
    except BaseException:
        thread.finish(shared.destroy)
        raise


class AdoptedOpenGlBackend(OpenGlBackend, AdoptedBackend):
    def __init__(self, host: Any, shared: SharedContext, thread: DeviceThread) -> None:
        self._host, self._shared = host, shared
        self._unreleased: list[Buffer] = []
        self._has_left = False
        context = thread.call(lambda: wrap_context(shared.enter()))
        super().__init__(thread, context, thread.call(describe_context, context))
        self._bindings = context.info["GL_MAX_SHADER_STORAGE_BUFFER_BINDINGS"]
        objects = self._gl, self._programs, self._live, self._borrowed
        self._leave = weakref.finalize(self, thread.finish, _leave, shared, *objects)
        self._leave.atexit = False
        itself = weakref.ref(self)
        shared.on_close = lambda: _leave_now(itself(), thread)

    def _is_released(self) -> bool:
        return self._has_left or is_released(self._host)

    def _loss(self) -> DeviceLostError:
        return DeviceLostError(_RELEASED) if self._is_released() else super()._loss()

    @contextmanager
    def synchronised(self) -> Iterator[None]:
        self.require_usable()
        if not self._shared.is_hosts_current():
            raise DeviceError(_NOT_CURRENT)
        self._call(self._begin, self._gl.fence())
        try:
            yield
        finally:
            if not self.is_lost:
                self._gl.wait_for(self._call(self._end), on_host=self.device.software)

    def _begin(self, fence: int) -> None:
        self._gl.wait_for(fence, on_host=self.device.software)
        while self._unreleased:
            self._release(self._unreleased.pop())

    def _end(self) -> int:
        # A binding would keep a buffer that the host deletes, and be taken for its successor.
        self._gl.unbind_buffers(self._bindings)
        self._gl.barrier(gl.ALL_BARRIERS)
        return self._gl.fence()

    def _place_fence(self) -> int:
        return self._gl.fence()

    def _wait_for_fence(self, fence: int) -> None:
        self._gl.wait_for(fence, on_host=True)

    def release(self, buffer: Buffer) -> None:
        """Only where the host's context is current is its window known to exist still."""
        if not is_forked() and self._shared.is_hosts_current():
            super().release(buffer)
        else:
            self._unreleased.append(buffer)

    def _destroy_buffer(self, buffer: Buffer) -> None:
        if self._borrowed.pop(buffer, None) is None:
            super()._destroy_buffer(buffer)

    def check_owner(self, resource: Any, kind: str) -> None:
        if not isinstance(resource, getattr(moderngl, kind)):
            raise InputError(f"this device takes a moderngl.{kind}, not {type(resource)}")
        if resource.ctx is not self._host:
            raise InputError(
                f"the {kind.lower()} belongs to another context; load the model with that one"
            )

    def describe(self, texture: Any, *, to_texture: bool) -> Texture:
        if is_released(texture):
            raise InputError("the texture has been released")
        internal, width, height = self._call(self._inspect, texture.glo)
        if internal not in _FORMATS or not width:
            raise InputError(
                f"the texture has dtype {texture.dtype!r} and internal format {internal:#x}; it "
                "needs dtype 'f1', 'u1', 'f2' or 'f4', and must not be for depth or multisampled"
            )
        channels, format, type = _FORMATS[internal]
        handle = texture.glo, format, type
        return Texture(handle, width, height, channels, _COMPONENT_BYTES[type], _ROW_ALIGNMENT)

    def _copy_each_format(self, buffer: Buffer) -> None:
        for internal, (_, format, type) in _FORMATS.items():
            with self._gl.one_texel(internal, format, type) as name:
                self._gl.read_texture(name, format, type, buffer.handle)
                self._gl.write_texture(name, 1, 1, format, type, buffer.handle)
        self._gl.finish()
        self._context.clear_errors()  # A driver may lack a format.

    def _inspect(self, name: int) -> tuple[int, ...]:
        found = self._gl.inspect_texture(name)
        self._context.clear_errors()  # One of another kind is not bound, and so has no width.
        return found

    def _copy_texels(self, texture: Texture, buffer: Buffer, to_texture: bool) -> None:
        name, format, type = texture.handle
        if to_texture:
            self._gl.write_texture(name, texture.width, texture.height, format, type, buffer.handle)
        else:
            self._gl.read_texture(name, format, type, buffer.handle)
        self._raise_any_error("copy a texture")

    def check_buffer(self, host_buffer: Any, nbytes: int) -> None:
        if is_released(host_buffer):
            raise InputError("the array's buffer has been released")
        if host_buffer.size < nbytes:
            raise InputError(f"the array's buffer has shrunk to {host_buffer.size:,} bytes")

    def _handle_of(self, host_buffer: Any) -> int:
        return int(host_buffer.glo)

    def _wrap(self, buffer: Buffer, nbytes: int) -> Any:
        return self._host.external_buffer(buffer.handle, nbytes)


def _leave(
    shared: SharedContext,
    functions: gl.Functions,
    programs: dict[Any, int],
    live: set[Buffer],
    borrowed: dict[Buffer, Any],
) -> None:
    """Delete our objects, which would last as long as the host's context, and then our context."""
    if shared.is_connected():
        for program in programs.values():
            functions.delete_program(program)
        for buffer in live - borrowed.keys():
            functions.delete_buffer(buffer.handle)
        shared.destroy()


def _leave_now(backend: AdoptedOpenGlBackend | None, thread: DeviceThread) -> None:
    if backend:
        backend._has_left = True
        backend._leave()
    thread.join()
