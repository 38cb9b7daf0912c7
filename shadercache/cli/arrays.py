"""Arrays in NumPy's files, and in a few figures."""

import math
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from tokenize import TokenError
from typing import BinaryIO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from shadercache.errors import InputError, ShaderCacheError
from shadercache.graph import Array

# NumPy evaluates a file's header as a Python literal, so a garbled one fails in many ways.
_GARBLED = (MemoryError, OverflowError, SyntaxError, TokenError, TypeError, ValueError)


@dataclass(frozen=True)
class Summary:
    """A figure is `None` if the array is empty or the figure is not finite."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    min: float | None
    mean: float | None
    max: float | None


def read_array(name: str) -> Array:
    # A shell may leave the tilde in `NAME=~/file`.
    path = Path(name).expanduser() if name.startswith("~/") else Path(name)
    try:
        with path.open("rb") as file:
            return npy.read_array(file, allow_pickle=False)
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror or error}") from error
    except _GARBLED as error:
        raise InputError(
            f"{str(path)!r} is not an array of numbers as numpy.save writes it: {error}"
        ) from error


def save_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    # `numpy.savez` would change the path's suffix, and refuse an array named "file".
    try:
        with replacing(path) as file, ZipFile(file, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    npy.write_array(member, array, allow_pickle=False)
    except OSError as error:
        raise ShaderCacheError(f"cannot write {str(path)!r}: {error.strerror}") from error


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """What is written takes the place of the file at `path` only once it is complete."""
    if path.exists() and not path.is_file():  # a device or a pipe, which must stay one
        with path.open("wb") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    with TemporaryDirectory(prefix=".shadercache-", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        with draft.open("wb") as file:
            yield file
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def summarise(arrays: Mapping[str, Array]) -> list[Summary]:
    return [
        Summary(name, str(array.dtype), array.shape, *_figures(array))
        for name, array in arrays.items()
    ]


def _figures(array: Array) -> list[float | None]:
    if not array.size:
        return [None, None, None]
    with np.errstate(all="ignore"):
        figures = map(float, (array.min(), array.mean(dtype=np.float64), array.max()))
    return [figure if math.isfinite(figure) else None for figure in figures]
