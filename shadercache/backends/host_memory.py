"""The host's side of a transfer."""

import ctypes
import mmap
import sys
from contextlib import suppress
from typing import Any

# From here on, a copy is long enough to be worth giving up the GIL.
_LARGE_BYTES = 1 << 20
_HUGE_PAGE_BYTES = 2 << 20


class _View(ctypes.Structure):
    """CPython's `Py_buffer`, which is part of its stable ABI."""

    _fields_ = (("address", ctypes.c_void_p), ("_rest", ctypes.c_void_p * 10))


_acquire = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p, ctypes.c_int)(
    ("PyObject_GetBuffer", ctypes.pythonapi)
)
_release = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyBuffer_Release", ctypes.pythonapi))
# Given no address, it leaves the bytes unset, where `bytearray(n)` would fill them.
_new_bytearray = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t)(
    ("PyByteArray_FromStringAndSize", ctypes.pythonapi)
)


def address_of(data: memoryview) -> int:
    """ctypes tells only that of writable data. Raises `BufferError` unless it is contiguous."""
    view = _View()
    _acquire(data, ctypes.byref(view), 0)
    _release(ctypes.byref(view))
    return int(view.address)


def copy_from(address: int, nbytes: int) -> bytearray:
    """Copy mapped memory into a new array, whose pages are touched only once."""
    result: bytearray = _new_bytearray(address if nbytes < _LARGE_BYTES else None, nbytes)
    if nbytes >= _LARGE_BYTES:
        target = address_of(memoryview(result))
        _ask_for_huge_pages(target, nbytes)
        ctypes.memmove(target, address, nbytes)
    return result


def _ask_for_huge_pages(address: int, nbytes: int) -> None:
    """Faulting in new memory 4 KiB at a time takes several times as long as the copy."""
    if sys.platform == "linux" and nbytes >= 2 * _HUGE_PAGE_BYTES:
        spare = -address % mmap.PAGESIZE
        start, length = ctypes.c_void_p(address + spare), ctypes.c_size_t(nbytes - spare)
        ctypes.CDLL(None).madvise(start, length, mmap.MADV_HUGEPAGE)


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
        with suppress(OSError):  # locked pages stay, as under `mlockall`
            owner.madvise(mmap.MADV_DONTNEED, start - spare, data.nbytes + spare)
