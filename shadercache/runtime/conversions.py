"""The launches that convert an array: to and from a texture, and to a slice of it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shadercache.backends import Backend, Buffer
from shadercache.device import Launch
from shadercache.errors import InputError
from shadercache.programs import Kernel, shader_of
from shadercache.programs.kernels.movement import COPY
from shadercache.programs.kernels.textures import BLACK, FROM_TEXELS, OPAQUE, TO_TEXELS
from shadercache.uniforms.strides import Shape, ceil_div, collapse, walk

if TYPE_CHECKING:
    from shadercache.backends.adopted import AdoptedBackend, Texture

Layout = Literal["NHWC", "NCHW"]

_LARGEST_INDEX = 2**31 - 1
_SMALLEST_FLOAT, _LARGEST_FLOAT = 2.0**-126, 2.0**127


class Picture(NamedTuple):
    """An array's extents, seen as a picture."""

    width: int
    height: int
    channels: int
    is_planar: bool

    @classmethod
    def of(cls, shape: Shape, layout: Layout) -> Picture:
        if layout not in ("NHWC", "NCHW"):
            raise ValueError(f'layout must be "NHWC" or "NCHW", not {layout!r}')
        is_planar = layout == "NCHW"
        match shape:
            case (height, width):
                channels = 1
            case (channels, height, width) | (1, channels, height, width) if is_planar:
                pass
            case (height, width, channels) | (1, height, width, channels):
                pass
            case _:
                height = width = channels = 0
        if not (height and width and 1 <= channels <= 4):
            axes = "channels, height, width" if is_planar else "height, width, channels"
            raise InputError(
                f"{shape} is not the shape of a picture in the layout {layout}, which is (height, "
                f"width), ({axes}) or (1, {axes}), with one to four channels"
            )
        return cls(width, height, channels, is_planar)


def read_texture(
    backend: AdoptedBackend,
    texture: Texture,
    picture: Picture,
    target: Buffer,
    mean: ArrayLike,
    std: ArrayLike,
) -> None:
    if picture.channels > texture.channels:
        raise InputError(
            f"the shape asks for {picture.channels} channels; the texture has {texture.channels}"
        )
    if 2 * max(picture.width * texture.width, picture.height * texture.height) > _LARGEST_INDEX:
        raise InputError(f"a texture cannot be resized to {picture.height} by {picture.width}")
    means, stds = _per_channel("mean", mean, picture), _per_channel("std", std, picture)
    if min(map(abs, stds)) < _SMALLEST_FLOAT:
        raise InputError("std must not be zero")
    # A texel of three bytes may lie across two words.
    texel_bytes = texture.channels * texture.component_bytes
    scalars = _layouts(texture, picture) | {
        "mean": means,
        "scale": [1 / each for each in stds],
        "texel_words": 2 if texel_bytes == 3 else ceil_div(texel_bytes, 4),
        "last_word": texture.nbytes // 4 - 1,
        "is_bgr": texture.is_bgr,
    }
    with backend.staging(_checked_bytes(backend, texture)) as texels:
        backend.copy_texels(texture, texels, to_texture=False)
        _launch(backend, FROM_TEXELS, target, texels, picture.width * picture.height, scalars)


def write_texture(
    backend: AdoptedBackend, texture: Texture, picture: Picture, source: Buffer
) -> None:
    if picture[:2] != (texture.width, texture.height) or picture.channels > texture.channels:
        raise InputError(
            f"the array is {picture.width} wide and {picture.height} high, with {picture.channels} "
            f"channels, so the texture needs that size and at least as many; it is {texture.width} "
            f"wide and {texture.height} high, with {texture.channels}"
        )
    order = [*range(picture.channels), *[BLACK, BLACK, BLACK, OPAQUE][picture.channels :]]
    if picture.channels == 1:  # grey
        order[:3] = 0, 0, 0
    if texture.is_bgr:
        order[0], order[2] = order[2], order[0]
    scalars = _layouts(texture, picture) | {"order": order}
    with backend.staging(_checked_bytes(backend, texture)) as texels:
        _launch(backend, TO_TEXELS, texels, source, texture.nbytes // 4, scalars)
        backend.copy_texels(texture, texels, to_texture=True)


class Slice(NamedTuple):
    """Some of an array's elements: the first, and the strides from there."""

    shape: Shape
    strides: Shape
    offset: int

    @classmethod
    def of(cls, shape: Shape, key: Any) -> Slice:
        """Let NumPy apply the key, to an array of bytes whose memory is never read."""
        parts = key if isinstance(key, tuple) else (key,)
        for part in parts:
            is_basic = isinstance(part, Integral | slice) or part is None or part is Ellipsis
            if isinstance(part, bool) or not is_basic:
                raise TypeError(
                    f"a DeviceArray is indexed by integers, slices, None and ..., not {part!r}"
                )
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        whole = np.lib.stride_tricks.as_strided(np.zeros(1, np.uint8), shape, strides)
        view = whole[parts if Ellipsis in parts else (*parts, ...)]  # which gives no scalar
        return cls(view.shape, view.strides, view.ctypes.data - whole.ctypes.data)


def copy_slice(backend: Backend, source: Buffer, part: Slice, target: Buffer) -> bool:
    """Copy a slice, unless it has gaps and the device lacks the program for that."""
    size, shape = math.prod(part.shape), part.shape
    packed = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    axes = collapse(zip(shape[::-1], zip(packed[::-1], part.strides[::-1]), strict=True))  # noqa: B905
    if all(strides == (1, 1) for _, strides in axes):
        backend.copy(source, target, 4 * size, 4 * part.offset)
    elif backend.has_built(shader_of(COPY[()], backend.target)):
        try:
            threads, scalars = walk(axes, (0, part.offset))
        except ValueError as error:
            raise InputError(f"the slice is too intricate: {error}") from error
        _launch(backend, COPY, target, source, threads, scalars)
    else:
        return False
    return True


def _per_channel(name: str, values: ArrayLike, picture: Picture) -> list[float]:
    with suppress(TypeError, ValueError):
        numbers = np.broadcast_to(np.ravel(values).astype(float), picture.channels)
        if all(abs(numbers) <= _LARGEST_FLOAT):  # NumPy reads None as NaN.
            return list(numbers.tolist())
    raise InputError(
        f"{name} must be a finite number, or one for each of {picture.channels} channels, "
        f"not {values!r}"
    )


def _checked_bytes(backend: Backend, texture: Texture) -> int:
    if texture.nbytes > (limit := backend.limits.binding_bytes):
        raise InputError(
            f"the texture takes {texture.nbytes / 2**20:,.1f} MiB, and this device's limit for one "
            f"binding is {limit / 2**20:,.0f} MiB"
        )
    return texture.nbytes


def _layouts(texture: Texture, picture: Picture) -> dict[str, Any]:
    plane = picture.width * picture.height
    return {
        "texture_size": (texture.width, texture.height, texture.channels),
        "texture_strides": (texture.channels, texture.row_bytes // texture.component_bytes),
        "array_size": picture[:3],
        "array_strides": (1, 0, plane) if picture.is_planar else (picture.channels, 0, 1),
        "component_bytes": texture.component_bytes,
    }


def _launch(
    backend: Backend, kernel: Kernel, y: Buffer, x: Buffer, threads: int, scalars: Mapping[str, Any]
) -> None:
    target = backend.target
    workgroups = ceil_div(threads, kernel.lanes(target))
    parameters = kernel.parameters.pack({**scalars, "workgroups": workgroups})
    launch = Launch(shader_of(kernel[()], target), (y, x), parameters, workgroups)
    backend.run(backend.record([launch]), [], [])
