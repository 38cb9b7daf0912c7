"""OpenGL contexts with no window on Linux, made through ctypes so that the GIL stays free.

Making a context takes tens of milliseconds, and the driver may compile shaders for itself.
"""

import ctypes
from ctypes import byref, c_char_p, c_int, c_uint, c_void_p
from functools import cache
from typing import Any

from shadercache.errors import DeviceError

_PLATFORM_DEVICE = 0x313F
_OPENGL_API = 0x30A2
_VERSION = 0x3054
# The major version, the minor version and the core profile.
_OPENGL_4_3 = (0x3098, 4, 0x30FB, 3, 0x30FD, 1)
# Only a context that asks for this is told when the driver resets the GPU.
_REPORT_RESETS = (0x31BD, 0x31BF)
_END = 0x3038
_MOST_DEVICES = 64


def devices() -> list[int]:
    handles, count = (c_void_p * _MOST_DEVICES)(), c_int()
    query = _function("eglQueryDevicesEXT", c_uint, c_int, c_void_p, c_void_p)
    query(len(handles), handles, byref(count))
    return [handle for handle in handles if handle]


def display_of(device: int) -> int:
    get_display = _function("eglGetPlatformDisplayEXT", c_void_p, c_uint, c_void_p, c_void_p)
    return get_display(_PLATFORM_DEVICE, device, None) or 0


def is_initialised(display: int) -> bool:
    return bool(_function("eglQueryString", c_void_p, c_void_p, c_int)(display, _VERSION))


class Context:
    """A context that is current on the thread that made it. moderngl takes it as its loader."""

    def __init__(self, display: int, share: int | None = None) -> None:
        pointer = c_void_p
        initialise = _function("eglInitialize", c_uint, *[pointer] * 3)
        bind_api = _function("eglBindAPI", c_uint, c_uint)
        create = _function("eglCreateContext", pointer, *[pointer] * 4)
        make_current = _function("eglMakeCurrent", c_uint, *[pointer] * 4)

        def create_with(*attributes: int) -> Any:
            return create(display, None, share, (c_int * (len(attributes) + 1))(*attributes, _END))

        if not (
            initialise(display, None, None)
            and bind_api(_OPENGL_API)
            and (context := create_with(*_OPENGL_4_3, *_REPORT_RESETS) or create_with(*_OPENGL_4_3))
            and make_current(display, None, None, context)
        ):
            code = _function("eglGetError", c_int)()
            raise DeviceError(f"cannot create an OpenGL 4.3 context: EGL error {code:#x}")
        self._display, self._handle = display, context

    def shared(self) -> "Context":
        """Make a context for the calling thread, with the same programs and buffers."""
        return Context(self._display, self._handle)

    def destroy(self) -> None:
        """Call this on the thread that made it."""
        _function("eglReleaseThread", c_uint)()
        _function("eglDestroyContext", c_uint, c_void_p, c_void_p)(self._display, self._handle)

    def load_opengl_function(self, name: str) -> int:
        return _address_of()(name.encode()) or 0


def _function(name: str, result: Any, *parameters: Any) -> Any:
    if not (address := _address_of()(name.encode())):
        raise DeviceError(f"the OpenGL driver lacks {name}")
    return ctypes.CFUNCTYPE(result, *parameters)(address)


@cache
def _address_of() -> Any:
    try:
        library = ctypes.CDLL("libEGL.so.1")
    except OSError as error:
        raise DeviceError(str(error)) from error
    # The first question loads the driver, which takes long, and this form frees the GIL.
    library.eglGetProcAddress(b"eglQueryDevicesEXT")
    # moderngl asks for some seven hundred functions, and each would give up the GIL.
    return ctypes.PYFUNCTYPE(c_void_p, c_char_p)(("eglGetProcAddress", library))
