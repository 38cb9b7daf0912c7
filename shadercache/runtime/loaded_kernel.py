"""Calling a user's kernel: from its arguments to one launch."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Mapping
from numbers import Integral
from typing import Any, Literal, Protocol, overload

import numpy as np
from numpy.typing import ArrayLike

from shadercache.backends import Backend
from shadercache.compiler import LoadStats, ProgramInfo
from shadercache.device import Device, Launch
from shadercache.errors import InputError
from shadercache.graph.model import Array, DType, TensorInfo
from shadercache.programs import Program, shader_of
from shadercache.programs.custom import CUT_SHORT, ELEMENTS, MOST_AXES
from shadercache.runtime.device_array import (
    DeviceArray,
    allocate,
    buffer_of,
    typed_as,
    upload,
    zeros,
)
from shadercache.runtime.engine import Outputs
from shadercache.runtime.inputs import OnDevice, check_devices, checked_array, chosen_outputs
from shadercache.uniforms.strides import Shape, ceil_div

Argument = ArrayLike | DeviceArray
Threads = int | Shape | None

_DTYPES: dict[str, DType] = {"f32": np.dtype("f4"), "i32": np.dtype("i4"), "u32": np.dtype("u4")}
# A thread's number is an i32, and so is that of a spare lane in the last workgroup.
_MOST_THREADS = 2**31 - 1024
_WATCHED_TURNS = 2


class Signature(Protocol):
    """What calling a `Kernel` needs to know of it."""

    @property
    def name(self) -> str: ...
    @property
    def workgroup_size(self) -> int: ...
    @property
    def writes(self) -> Mapping[str, str]: ...
    @property
    def reads(self) -> Mapping[str, str]: ...
    @property
    def scalars(self) -> Mapping[str, str]: ...


class LoadedKernel:
    """A kernel that is machine code in this process. `Kernel.load` makes one.

    Attributes:
        device: Where it runs.
        programs: Its one program, and on the host's device those that convert arrays.
        stats: How they arrived.
    """

    def __init__(
        self,
        kernel: Signature,
        program: Program,
        backend: Backend,
        programs: tuple[ProgramInfo, ...],
        stats: LoadStats,
    ) -> None:
        self.device: Device = backend.device
        self.programs = programs
        self.stats = stats
        self._kernel, self._declared, self._backend = kernel, program.kernel, backend
        self._shader = shader_of(program, backend.target)
        self._taker = f"kernel {kernel.name!r}"
        self._elements = {
            name: ELEMENTS[type]
            for name, type in {**kernel.writes, **kernel.reads, **kernel.scalars}.items()
        }
        self._cut_short = allocate(backend, _DTYPES["i32"], ())

    @overload
    def __call__(
        self, *, threads: Threads = None, on_device: Literal[True], **arguments: Argument
    ) -> Outputs[DeviceArray]: ...

    @overload
    def __call__(
        self, *, threads: Threads = None, on_device: OnDevice = False, **arguments: Argument
    ) -> Outputs[Any]: ...

    def __call__(
        self, *, threads: Threads = None, on_device: OnDevice = False, **arguments: Argument
    ) -> Outputs[Any]:
        """Run the kernel, and return the arrays that it wrote. This never compiles.

        Args:
            arguments: A value for each of `reads` and `scalars`. For each of `writes`, either a
                shape, which makes a new array of zeros, or an array to update in place.
            threads: A number or a shape. Defaults to the elements of the first of `writes`.
            on_device: Which new arrays to return as `DeviceArray`s: True for all, or their names.
        """
        with self._backend.synchronised():
            return self._call(arguments, threads, on_device)

    def _call(
        self, arguments: Mapping[str, Argument], threads: Threads, on_device: OnDevice
    ) -> Outputs[Any]:
        kernel = self._kernel
        if arguments.keys() != self._elements.keys():
            raise InputError(
                f"{self._taker} takes {list(self._elements)}, but was given {list(arguments)}"
            )
        check_devices(arguments, self.device)
        staying = chosen_outputs(on_device, list(kernel.writes))
        scalars = {name: self._scalar(name, arguments[name]) for name in kernel.scalars}
        arrays = {name: self._written(name, arguments[name], staying) for name in kernel.writes}
        arrays |= {name: self._read(name, arguments[name]) for name in kernel.reads}
        self._check_apart(arrays)
        for name, array in arrays.items():
            scalars |= self._layout(name, array.shape)
        self._launch(arrays, scalars, self._thread_count(threads, scalars))

        outputs: Outputs[Any] = Outputs()
        outputs.device = self.device
        for name in kernel.writes:
            if isinstance(given := arguments[name], np.ndarray):
                given[...] = arrays[name].numpy()
            elif not isinstance(given, DeviceArray):
                given = arrays[name] if name in staying else arrays[name].numpy()
            outputs[name] = given
        return outputs

    def __repr__(self) -> str:
        device = self.device
        return f"<LoadedKernel {self._kernel.name!r} on {device.name} through {device.backend}>"

    def _dtype(self, name: str) -> DType:
        return _DTYPES[self._elements[name].scalar]

    def _scalar(self, name: str, value: Argument) -> Any:
        width = self._elements[name].width
        info = TensorInfo(name, self._dtype(name), (width,) if width > 1 else ())
        checked = checked_array(value, info, self._taker)
        if isinstance(checked, DeviceArray):
            raise InputError(f"{name!r} is a scalar of {self._taker}, so it takes no DeviceArray")
        return checked.tolist()

    def _read(self, name: str, value: Argument) -> DeviceArray:
        info = TensorInfo(name, self._dtype(name), None)
        checked = checked_array(value, info, self._taker, self._backend.limits.binding_bytes)
        return checked if isinstance(checked, DeviceArray) else upload(self._backend, checked)

    def _written(self, name: str, value: Argument, staying: frozenset[str]) -> DeviceArray:
        dtype = self._dtype(name)
        if isinstance(value, DeviceArray):
            # A narrower type could not hold all that the kernel may write.
            if value.dtype.itemsize >= dtype.itemsize and (array := typed_as(value, dtype)):
                return array
        elif not isinstance(value, np.ndarray):
            shape = _as_shape(value, f"{self._taker} writes {name!r}, so it takes an array or")
            return zeros(self._backend, dtype, shape)
        elif name in staying:
            raise InputError(f"{name!r} is a NumPy array, so it cannot stay on the device")
        elif not value.flags.writeable:
            raise InputError(f"{self._taker} writes {name!r}, but that array is read-only")
        elif value.dtype == dtype:
            return upload(self._backend, value)
        raise InputError(f"{name!r} has type {value.dtype}, but {self._taker} writes {dtype}")

    def _check_apart(self, arrays: Mapping[str, DeviceArray]) -> None:
        """One thread's write would race with another's read, and wgpu refuses it."""
        for written in self._kernel.writes:
            for other, array in arrays.items():
                if other != written and buffer_of(array).overlaps(buffer_of(arrays[written])):
                    raise InputError(
                        f"{written!r} and {other!r} are the same DeviceArray, and {self._taker} "
                        f"writes {written!r}; give that an array of its own"
                    )

    def _layout(self, name: str, shape: Shape) -> dict[str, Any]:
        if (element := self._elements[name]).width > 1:
            if shape[-1:] != (element.width,):
                raise InputError(
                    f"{name!r} has shape {shape}, but its elements are {element.wgsl}, so its "
                    f"last axis must be {element.width}"
                )
            shape = shape[:-1]
        if len(shape) > MOST_AXES:
            raise InputError(f"{name!r} has {len(shape)} axes, and the limit is {MOST_AXES}")
        return {
            f"{name}_shape": shape,
            f"{name}_strides": [math.prod(shape[axis + 1 :]) for axis in range(len(shape))],
            f"{name}_rank": len(shape),
            f"{name}_size": math.prod(shape),
        }

    def _thread_count(self, threads: Threads, scalars: Mapping[str, Any]) -> int:
        first = next(iter(self._kernel.writes))
        if threads is None and self._elements[first].wgsl.startswith("atomic"):
            raise InputError(f"{self._taker} writes atomics, so say how many `threads` it needs")
        shape = scalars[f"{first}_shape"] if threads is None else threads
        if (count := math.prod(_as_shape(shape, "threads must be a number or"))) > _MOST_THREADS:
            raise InputError(f"{count:,} threads are past the limit of {_MOST_THREADS:,}")
        return count

    def _launch(
        self, arrays: dict[str, DeviceArray], scalars: dict[str, Any], threads: int
    ) -> None:
        backend, declared = self._backend, self._declared
        if not (workgroups := ceil_div(threads, self._kernel.workgroup_size)):
            return
        launched = {"threads": threads, "workgroups": workgroups, "sc_turns": _WATCHED_TURNS}
        try:
            parameters = declared.parameters.pack(scalars | launched)
        except ValueError as error:
            raise InputError(str(error)) from error
        bound = arrays | {CUT_SHORT: self._cut_short}
        buffers = tuple(buffer_of(bound[name]) for name in (*declared.writes, *declared.reads))
        # A hardware driver has no such limit, and reading the flag would make it wait.
        watched = CUT_SHORT in declared.writes and self.device.software
        flags = [buffer_of(self._cut_short)] if watched else []
        cleared: Array = np.zeros(1, np.int32)
        recording = backend.record([Launch(self._shader, buffers, parameters, workgroups)])
        try:
            read = backend.run(recording, [(x, cleared) for x in flags], [(x, 4) for x in flags])
        finally:
            backend.discard(recording)
        if any(map(any, read)):
            raise InputError(
                f"a thread of {self._taker} looped more than 65,535 times in all, and "
                f"{self.device.driver} ends loops there, so the results are wrong; spread the work "
                "over more threads or more calls"
            )


def _as_shape(value: object, context: str) -> Shape:
    axes = value if isinstance(value, tuple) else (value,)
    if not all(isinstance(axis, Integral) and int(axis) >= 0 for axis in axes):
        raise InputError(f"{context} a shape as a tuple, not {reprlib.repr(value)}")
    return tuple(map(int, axes))
