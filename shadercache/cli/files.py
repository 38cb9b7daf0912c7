"""The files that commands read and write, other than models and bundles."""

import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from tokenize import TokenError
from types import SimpleNamespace
from typing import BinaryIO
from zipfile import BadZipFile, ZipFile

from numpy.lib import format as npy

from shadercache.errors import InputError, ShaderCacheError
from shadercache.graph import Array
from shadercache.graph.reading import external_files
from shadercache.system.replacing import replacing

UNNAMED = ""
_STDIN = "-"

# NumPy evaluates a file's header as a Python literal, so a garbled one fails in many ways.
_GARBLED_ARRAY = (MemoryError, OverflowError, SyntaxError, TokenError, TypeError, ValueError)
_GARBLED_ARCHIVE = (BadZipFile, EOFError, RuntimeError, zlib.error)


def exists(name: str) -> bool:
    return os.path.exists(_source(name))  # noqa: PTH110 - pathlib raises for a very long name


def read_arrays(name: str) -> dict[str, Array]:
    """Those of a .npz file by their names, or the one of a .npy file, which is `UNNAMED`."""
    # `numpy.load` would take any other file for a pickle, and advise loading it unsafely.
    try:
        with open(_source(name), "rb", closefd=name != _STDIN) as file:
            if file.peek().startswith(b"PK"):
                return _read_archive(file if file.seekable() else BytesIO(file.read()))
            # NumPy seeks in whatever it knows for a file, which a pipe does not allow.
            stream = file if file.seekable() else SimpleNamespace(read=file.read)
            return {UNNAMED: npy.read_array(stream, allow_pickle=False)}
    except OSError as error:
        raise InputError(f"cannot read {name!r}: {error.strerror or error}") from error
    except (*_GARBLED_ARRAY, *_GARBLED_ARCHIVE) as error:
        raise InputError(
            f"{name!r} is not an array of numbers as numpy.save or savez writes it: {error}"
        ) from error


def protect_inputs(
    option: str, output: Path | None, models: Iterable[Path], arrays: Iterable[str] = ()
) -> None:
    """Refuse an output that is, under any name, a model, its external data or a file of arrays."""
    if output is None or not output.is_file():
        return
    target = output.stat()

    def protect(source: Path | str | int, what: str) -> None:
        with suppress(OSError, ValueError):
            if os.path.samestat(target, os.stat(source)):  # noqa: PTH116
                raise InputError(f"{option} {str(output)!r} would replace {what}; choose another")

    for name in arrays:
        protect(_source(name), f"the input {name!r}")
    for model in models:
        protect(model, f"the model {str(model)!r}")
        for file in external_files(model):
            protect(file, f"the external data of {str(model)!r}")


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


def _source(name: str) -> str | int:
    """Return a path, or standard input's descriptor. A shell leaves the tilde in `NAME=~/file`."""
    return 0 if name == _STDIN else os.path.expanduser(name)  # noqa: PTH111


def _read_archive(file: BinaryIO) -> dict[str, Array]:
    arrays = {}
    with ZipFile(file) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                arrays[name.removesuffix(".npy")] = npy.read_array(member, allow_pickle=False)
    if not arrays:
        raise ValueError("the archive is empty")
    return arrays
