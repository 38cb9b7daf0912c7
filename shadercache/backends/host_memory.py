"""The host's side of an upload."""

import ctypes
import mmap
from typing import Any


class _View(ctypes.Structure):
    """CPython's `Py_buffer`, which is part of its stable ABI."""

    _fields_ = (("address", ctypes.c_void_p), ("_rest", ctypes.c_void_p * 10))


_acquire = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p, ctypes.c_int)(
    ("PyObject_GetBuffer", ctypes.pythonapi)
)
_release = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyBuffer_Release", ctypes.pythonapi))


def address_of(data: memoryview) -> int:
    """ctypes tells only that of writable data. Raises `BufferError` unless it is contiguous."""
    view = _View()
    _acquire(data, ctypes.byref(view), 0)
    _release(ctypes.byref(view))
    return int(view.address)


def forget(data: memoryview) -> None:
    """If `data` lies in a file mapped read-only, stop counting its pages as this process's.

    They would be read again if needed. So weights do not take memory twice while they load.
    """
    owner: Any = data
    while not isinstance(owner, mmap.mmap | None):
        owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
    if owner and hasattr(owner, "madvise") and (whole := memoryview(owner)).readonly:
        start = address_of(data) - address_of(whole)
        spare = start % mmap.PAGESIZE
        owner.madvise(mmap.MADV_DONTNEED, start - spare, data.nbytes + spare)
