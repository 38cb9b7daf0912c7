"""Checks what a caller gave against what the model takes."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from shadercache.errors import InputError
from shadercache.graph import Array, TensorInfo

Inputs = Mapping[str, ArrayLike] | ArrayLike


def checked_inputs(
    given: Inputs,
    expected: Sequence[TensorInfo],
    fixed: Sequence[str] = (),
    most_bytes: float = math.inf,
) -> dict[str, Array]:
    """Arrays of the model's own types, in the model's order."""
    names = [info.name for info in expected]
    if not isinstance(given, Mapping):
        if len(names) != 1:
            raise InputError(f"the model takes the inputs {names}; pass a dict with those names")
        given = {names[0]: given}
    if given.keys() != set(names):
        if overridden := [name for name in fixed if name in given]:
            raise InputError(
                f"the inputs {overridden} have values in the model's file, which are built into "
                "its weights; leave them out, or remove those initialisers from the file"
            )
        raise InputError(f"the model takes the inputs {names}, but was given {list(given)}")
    return {info.name: _checked(given[info.name], info, most_bytes) for info in expected}


def _checked(value: ArrayLike, info: TensorInfo, most_bytes: float) -> Array:
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"input {info.name!r} is not an array: {error}") from error
    # An empty list has no type of its own.
    if array.size and array.dtype.kind not in ("biuf" if info.dtype.kind == "f" else "biu"):
        raise InputError(
            f"input {info.name!r} has type {array.dtype}, but the model takes {info.dtype}"
        )
    if info.shape is not None and not _fits(array.shape, info.shape):
        axes = ", ".join(repr("?" if axis is None else axis) for axis in info.shape)
        raise InputError(
            f"input {info.name!r} has shape {array.shape}, but the model takes "
            f"({axes}{',' * (len(info.shape) == 1)}){_hint(array.shape, info.shape)}"
        )
    if 4 * array.size > most_bytes:  # before converting it, which would take the memory
        raise InputError(
            f"input {info.name!r} of shape {array.shape} takes {array.size / 2**18:,.1f} MiB, and "
            f"this device's limit for one binding is {most_bytes / 2**20:,.0f} MiB"
        )
    with np.errstate(over="ignore"):
        converted = array.astype(info.dtype, copy=False)
    if info.dtype.kind != "f" and converted is not array and (converted != array).any():
        raise InputError(
            f"input {info.name!r} has the value {array[converted != array][0]}, "
            f"but the model takes {info.dtype}"
        )
    return converted


def _fits(shape: Sequence[int], expected: Sequence[int | str | None]) -> bool:
    # Axes that share a name need not agree: exporters reuse names such as "?" freely.
    return len(shape) == len(expected) and all(
        extent == axis or not isinstance(axis, int)
        for extent, axis in zip(shape, expected, strict=True)
    )


def _hint(shape: tuple[int, ...], expected: Sequence[int | str | None]) -> str:
    if _fits((1, *shape), expected):
        return "; is the batch axis missing?"
    if len(shape) > 2 and _fits((shape[0], shape[-1], *shape[1:-1]), expected):
        return "; is it channels-last?"
    if len(shape) > 2 and _fits((shape[0], *shape[2:], shape[1]), expected):
        return "; is it channels-first?"
    return ""
