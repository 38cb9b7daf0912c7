"""A context of our own that shares objects with the host's, through GLX, EGL or WGL."""

import atexit
import ctypes
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_ulong, c_void_p
from typing import Any

from shadercache.backends.gl import egl
from shadercache.errors import DeviceError

# GLX and WGL number these alike: the major version, the minor version and the core profile.
_OPENGL_4_3 = (0x2091, 4, 0x2092, 3, 0x9126, 1)
_REPORT_RESETS = (0x8256, 0x8252)
_GLX_SCREEN = 0x800C
_P = c_void_p


class SharedContext(ABC):
    """Made on the host's thread, and then entered on the thread that will use it."""

    def __init__(self, current: Callable[[], int | None]) -> None:
        self._current = current
        self.hosts = current()
        self.on_close: Callable[[], None] = lambda: None
        """Called if the host is about to close the connection that the context needs."""

    def is_hosts_current(self) -> bool:
        return self._current() == self.hosts

    @abstractmethod
    def enter(self) -> Any:
        """Make the context current, and return what moderngl takes as its loader."""

    @abstractmethod
    def destroy(self) -> None: ...

    def is_connected(self) -> bool:
        return True


def share_current(is_wanted: Callable[[int], bool]) -> SharedContext | None:
    """Return a new context beside the calling thread's, if that has the one wanted."""
    if sys.platform == "win32":
        library = ctypes.WinDLL("opengl32.dll")
        handle = _function(library, "wglGetCurrentContext", _P)()
        return _Wgl(library) if handle and is_wanted(handle) else None
    for kind, name, api in ((_Glx, "libGL.so.1", "glX"), (_Egl, "libEGL.so.1", "egl")):
        try:
            library = ctypes.CDLL(name, os.RTLD_NOLOAD)
        except OSError:
            continue
        if (handle := _function(library, f"{api}GetCurrentContext", _P)()) and is_wanted(handle):
            return kind(library)
    return None


class _Egl(SharedContext):
    def __init__(self, library: ctypes.CDLL) -> None:
        super().__init__(_function(library, "eglGetCurrentContext", _P))
        self._display = _function(library, "eglGetCurrentDisplay", _P)()
        self._context: egl.Context | None = None

    def enter(self) -> egl.Context:
        self._context = egl.Context(self._display, self.hosts)
        return self._context

    def destroy(self) -> None:
        if self._context:
            self._context.destroy()

    def is_connected(self) -> bool:
        return egl.is_initialised(self._display)


class _Glx(SharedContext):
    def __init__(self, library: ctypes.CDLL) -> None:
        super().__init__(_function(library, "glXGetCurrentContext", _P))
        self._library, self._x11 = library, ctypes.CDLL("libX11.so.6")
        self._address_of = _function(library, "glXGetProcAddressARB", _P, c_char_p)
        self._make_current = _function(
            library, "glXMakeContextCurrent", c_int, _P, c_ulong, c_ulong, _P
        )
        self._display = _function(library, "glXGetCurrentDisplay", _P)()
        self._handle = self._create()
        # Closing the display unloads the driver, so our thread must leave it first.
        self._closing = ctypes.CFUNCTYPE(c_int)(lambda: self.on_close() or 0)
        self._extension = _function(self._x11, "XAddExtension", ctypes.POINTER(c_int), _P)(
            self._display
        )[0]
        self._watch_display(self._closing)
        atexit.register(self._watch_display, None)

    def _create(self) -> int:
        library, display, screen, count = self._library, self._display, c_int(), c_int()
        query = _function(library, "glXQueryContext", c_int, _P, _P, c_int, _P)
        query(display, self.hosts, _GLX_SCREEN, byref(screen))
        choose = _function(library, "glXChooseFBConfig", ctypes.POINTER(_P), _P, c_int, _P, _P)
        configs = choose(display, screen, None, byref(count))
        # By default, an error of the X server's ends the process.
        set_handler = _function(self._x11, "XSetErrorHandler", _P, _P)
        synchronise = _function(self._x11, "XSync", c_int, _P, c_int)
        synchronise(display, False)
        hosts_handler = set_handler(ignore := ctypes.CFUNCTYPE(c_int)(lambda: 0))
        try:
            config = configs[0] if count.value else None
            return _create(self, "glX", (_P, _P, _P, c_int), (display, config, self.hosts, True))
        finally:
            synchronise(display, False)
            set_handler(hosts_handler)
            del ignore
            _function(self._x11, "XFree", c_int, _P)(configs)

    def _watch_display(self, callback: object) -> None:
        watch = _function(self._x11, "XESetCloseDisplay", _P, _P, c_int, _P)
        watch(self._display, self._extension, callback)

    def load_opengl_function(self, name: str) -> int:
        return self._address_of(name.encode()) or 0

    def enter(self) -> "_Glx":
        if not self._make_current(self._display, 0, 0, self._handle):
            raise DeviceError("cannot use a second OpenGL context on the host's display")
        return self

    def destroy(self) -> None:
        self._make_current(self._display, 0, 0, None)
        _function(self._library, "glXDestroyContext", None, _P, _P)(self._display, self._handle)
        self._watch_display(None)
        atexit.unregister(self._watch_display)


class _Wgl(SharedContext):
    def __init__(self, library: ctypes.CDLL) -> None:
        super().__init__(_function(library, "wglGetCurrentContext", _P))
        self._library = library
        self._address_of = _function(library, "wglGetProcAddress", _P, c_char_p)
        self._make_current = _function(library, "wglMakeCurrent", c_int, _P, _P)
        self._window = _function(library, "wglGetCurrentDC", _P)()
        self._handle = _create(self, "wgl", (_P, _P), (self._window, self.hosts))

    def load_opengl_function(self, name: str) -> int:
        """The library itself has those of OpenGL 1.1, and the driver the rest."""
        own = ctypes.cast(getattr(self._library, name, 0), _P).value
        return own or self._address_of(name.encode()) or 0

    def enter(self) -> "_Wgl":
        if not self._make_current(self._window, self._handle):
            raise DeviceError("cannot use a second OpenGL context on the host's window")
        return self

    def destroy(self) -> None:
        self._make_current(None, None)
        _function(self._library, "wglDeleteContext", c_int, _P)(self._handle)


def _create(loader: _Glx | _Wgl, api: str, types: tuple[Any, ...], values: tuple[Any, ...]) -> int:
    """Contexts that share objects must be told of a reset of the GPU in the same way."""
    if address := loader.load_opengl_function(f"{api}CreateContextAttribsARB"):
        create = ctypes.CFUNCTYPE(_P, *types, _P)(address)
        for attributes in (_OPENGL_4_3, (*_OPENGL_4_3, *_REPORT_RESETS)):
            if handle := create(*values, (c_int * (len(attributes) + 1))(*attributes)):
                return int(handle)
    raise DeviceError("cannot create an OpenGL 4.3 context that shares the host's objects")


def _function(library: ctypes.CDLL, name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *parameters)((name, library))
