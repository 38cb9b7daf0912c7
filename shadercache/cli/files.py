"""The files that commands read and write, other than models and bundles."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO
from zipfile import BadZipFile, ZipFile

from numpy.lib import format as npy

from shadercache.errors import InputError, ShaderCacheError
from shadercache.graph import Array
from shadercache.system.replacing import replacing

UNNAMED = ""

# NumPy evaluates a file's header as a Python literal, so a garbled one fails in many ways.
_GARBLED_ARRAY = (MemoryError, OverflowError, SyntaxError, TokenError, TypeError, ValueError)
_GARBLED_ARCHIVE = (BadZipFile, EOFError, RuntimeError, zlib.error)


def read_arrays(name: str) -> dict[str, Array]:
    """Those of a .npz file by their names, or the one of a .npy file, which is `UNNAMED`."""
    # A shell may leave the tilde in `NAME=~/file`.
    path = Path(name).expanduser() if name.startswith("~/") else Path(name)
    # `numpy.load` would take any other file for a pickle, and advise loading it unsafely.
    try:
        with path.open("rb") as file:
            if file.peek().startswith(b"PK"):
                return _read_archive(file)
            return {UNNAMED: npy.read_array(file, allow_pickle=False)}
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror or error}") from error
    except (*_GARBLED_ARRAY, *_GARBLED_ARCHIVE) as error:
        raise InputError(
            f"{str(path)!r} is not an array of numbers as numpy.save or savez writes it: {error}"
        ) from error


def save_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    # `numpy.savez` would change the path's suffix, and refuse an array named "file".
    with saving(path) as file, ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)


@contextmanager
def saving(path: Path) -> Iterator[BinaryIO]:
    try:
        with replacing(path) as file:
            yield file
    except OSError as error:
        raise ShaderCacheError(f"cannot write {str(path)!r}: {error.strerror}") from error


def _read_archive(file: BinaryIO) -> dict[str, Array]:
    arrays = {}
    with ZipFile(file) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                arrays[name.removesuffix(".npy")] = npy.read_array(member, allow_pickle=False)
    if not arrays:
        raise ValueError("the archive is empty")
    return arrays
