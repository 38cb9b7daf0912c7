"""Checks what a caller gave against what a model or a kernel takes."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shadercache.device import AdoptedDevice, Device
from shadercache.errors import InputError, TooLargeError
from shadercache.graph import Array, TensorInfo
from shadercache.runtime.device_array import DeviceArray, typed_as

Inputs = Mapping[str, ArrayLike | DeviceArray] | ArrayLike | DeviceArray
OnDevice = bool | Collection[str]


def checked_inputs(
    given: Inputs,
    expected: Sequence[TensorInfo],
    fixed: Sequence[str] = (),
    most_bytes: float = math.inf,
) -> dict[str, Any]:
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
    return {
        info.name: checked_array(given[info.name], info, "the model", most_bytes)
        for info in expected
    }


def wanted_outputs(wanted: Collection[str] | None, names: Sequence[str]) -> tuple[str, ...]:
    """Return the names that were asked for, once each and in that order. None asks for all."""
    if wanted is None:
        return tuple(names)
    chosen = tuple(dict.fromkeys([wanted] if isinstance(wanted, str) else wanted))
    if not chosen or not set(chosen).issubset(names):
        unknown = [name for name in chosen if name not in names] or "none"
        raise InputError(f"the model has the outputs {names}, but was asked for {unknown}")
    return chosen


def on_host(given: Inputs) -> Inputs:
    """Return the same inputs, with a copy in place of each `DeviceArray`."""
    if isinstance(given, Mapping):
        return {name: x.numpy() if isinstance(x, DeviceArray) else x for name, x in given.items()}
    return given.numpy() if isinstance(given, DeviceArray) else given


def chosen_outputs(on_device: OnDevice, names: Sequence[str]) -> frozenset[str]:
    if isinstance(on_device, bool):
        return frozenset(names if on_device else ())
    chosen = frozenset([on_device] if isinstance(on_device, str) else on_device)
    if unknown := [name for name in chosen if name not in names]:
        raise InputError(f"on_device names {unknown}, but the outputs are {list(names)}")
    return chosen


def check_devices(given: Mapping[str, object], device: Device) -> None:
    for name, value in given.items():
        if isinstance(value, DeviceArray) and (own := value.device) != device:
            raise InputError(
                f"{name!r} is on {_described(own)}, but this runs on {_described(device)}; "
                "load both with one `device`, or pass its numpy()"
            )


def _described(device: Device) -> str:
    whose = " (a device of the application's)" if isinstance(device, AdoptedDevice) else ""
    return f"{device.name} through {device.backend}{whose}"


def checked_array(
    value: ArrayLike | DeviceArray, info: TensorInfo, taker: str, most_bytes: float = math.inf
) -> Array | DeviceArray:
    if isinstance(value, DeviceArray):
        _check_shape(value.shape, info, taker)
        if typed := typed_as(value, info.dtype):
            return typed
        raise InputError(
            f"input {info.name!r} has type {value.dtype}, but {taker} takes {info.dtype}, "
            "and a DeviceArray is not converted"
        )
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"input {info.name!r} is not an array: {error}") from error
    # An empty list has no type of its own.
    if array.size and array.dtype.kind not in ("biuf" if info.dtype.kind == "f" else "biu"):
        raise InputError(
            f"input {info.name!r} has type {array.dtype}, but {taker} takes {info.dtype}"
        )
    _check_shape(array.shape, info, taker)
    if 4 * array.size > most_bytes:  # before converting it, which would take the memory
        raise TooLargeError(
            f"input {info.name!r} of shape {array.shape} takes {array.size / 2**18:,.1f} MiB, and "
            f"this device's limit for one binding is {most_bytes / 2**20:,.0f} MiB"
        )
    with np.errstate(over="ignore"):
        converted = array.astype(info.dtype, copy=False)
    if info.dtype.kind != "f" and converted is not array and (converted != array).any():
        raise InputError(
            f"input {info.name!r} has the value {array[converted != array][0]}, "
            f"but {taker} takes {info.dtype}"
        )
    return converted


def _check_shape(shape: tuple[int, ...], info: TensorInfo, taker: str) -> None:
    if info.shape is not None and not _fits(shape, info.shape):
        axes = ", ".join(repr("?" if axis is None else axis) for axis in info.shape)
        raise InputError(
            f"input {info.name!r} has shape {shape}, but {taker} takes "
            f"({axes}{',' * (len(info.shape) == 1)}){_hint(shape, info.shape)}"
        )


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
