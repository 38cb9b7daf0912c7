"""Where a buffer's bytes are, which ctypes will say only of a writable one."""

import ctypes


class _View(ctypes.Structure):
    """CPython's `Py_buffer`, which is part of its stable ABI."""

    _fields_ = (("address", ctypes.c_void_p), ("_rest", ctypes.c_void_p * 10))


_acquire = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p, ctypes.c_int)(
    ("PyObject_GetBuffer", ctypes.pythonapi)
)
_release = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyBuffer_Release", ctypes.pythonapi))


def address_of(data: memoryview) -> int:
    """It holds for as long as `data` lives. Raises `BufferError` if that is not contiguous."""
    view = _View()
    _acquire(data, ctypes.byref(view), 0)
    _release(ctypes.byref(view))
    return int(view.address)
