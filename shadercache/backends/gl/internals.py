"""All that shadercache uses of moderngl's private names."""

import ctypes
from typing import Any

import moderngl

from shadercache.errors import DeviceError


def wrap_context(loader: Any = None) -> moderngl.Context:
    """Return a moderngl context for the one that `loader` has made current, or else a new one."""
    settings: dict[str, Any] = {"context": loader} if loader else {}
    # Creating a context replaces what `moderngl.get_context()` gives the host.
    store = moderngl._store  # type: ignore[attr-defined]
    hosts = store.default_context
    try:
        return moderngl.create_context(require=430, standalone=True, **settings)
    except Exception as error:  # glcontext raises nothing more specific
        raise DeviceError(f"cannot create an OpenGL 4.3 context: {error}") from error
    finally:
        store.default_context = hosts


def loader_of(context: Any) -> Any:
    return context.mglo._context


def is_released(resource: Any) -> bool:
    return type(resource.mglo).__name__ == "InvalidObject"


def may_be(context: Any, handle: int) -> bool:
    """Whether a moderngl context may stand for a native one.

    A window's stands for whichever is current. One that glcontext made holds its native handle,
    which it tells nobody, among the fields of its object.
    """
    loader = loader_of(context)
    if type(loader).__name__ != "GLContext":
        return True
    return handle in memoryview(ctypes.string_at(id(loader), loader.__sizeof__())).cast("P")
