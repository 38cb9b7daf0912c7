"""Resizing, one axis at a time.

Which inputs an output mixes follows from shapes and scales alone, so the host tabulates that.
"""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from shadercache.graph import Array
from shadercache.graph.views import Numbers, axes_in, integers
from shadercache.planner.elements import ALL_TYPES, FLOAT, FLOATS
from shadercache.planner.launches.elementwise import cast, quantise, scalar
from shadercache.planner.launches.indexed import take
from shadercache.planner.launches.resample import resample
from shadercache.planner.operators.registry import Unsupported, Use, operator
from shadercache.planner.tensor import Tensor, literal
from shadercache.programs import Program
from shadercache.programs.kernels.elementwise import ARITHMETIC, CAST, SELECTION
from shadercache.programs.kernels.movement import GATHER, RESAMPLE

Mode = Literal["nearest", "linear", "cubic"]
Rounding = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
Policy = Literal["stretch", "not_larger", "not_smaller"]
Transformation = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
]


_BYTES = (np.dtype("int8"), np.dtype("uint8"))
# float32 can leave a place that is exactly between two inputs this far from the middle.
_TIE = 1e-6


def _programs(use: Use) -> Iterator[Program]:
    mode = use.node.attributes.get("mode", "nearest")
    if mode != "nearest" and use.dtypes[0] not in FLOATS:
        if use.dtypes[0] not in _BYTES:
            raise Unsupported(f"mode={mode!r} on {use.dtypes[0]}")
        yield from (*CAST, *SELECTION)
    yield from GATHER if mode == "nearest" else (*RESAMPLE, *ARITHMETIC)


@operator("Resize", _programs, types=ALL_TYPES)
def resize(
    x: Tensor,
    roi: Numbers | None = None,
    scales: Numbers | None = None,
    sizes: Numbers | None = None,
    *,
    antialias: int = 0,
    axes: Numbers | None = None,
    coordinate_transformation_mode: Transformation = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: Policy = "stretch",
    mode: Mode = "nearest",
    nearest_mode: Rounding = "round_prefer_floor",
    opset: int,
) -> Tensor:
    transformation = coordinate_transformation_mode
    if opset < 11:
        scales, transformation = roi, "asymmetric"
    chosen = axes_in(range(x.ndim) if axes is None else axes, x.ndim)
    targets = _targets([x.shape[axis] for axis in chosen], scales, sizes, keep_aspect_ratio_policy)
    shape = list(x.shape)
    for axis, (size, _) in zip(chosen, targets, strict=True):
        shape[axis] = size
    result = x.new(tuple(shape))  # Refuses what is too large, before any table is made.
    if not result.size:
        return result

    dtype = x.dtype
    x = x if mode == "nearest" else cast(x, FLOAT)
    crops = transformation == "tf_crop_and_resize"
    regions = np.reshape(roi, (2, -1)).T if crops and roi is not None and len(roi) else None
    outside: list[tuple[int, Array]] = []
    # Shrinking first keeps every step no larger than the input or the result.
    for index in sorted(range(len(chosen)), key=lambda index: targets[index][1]):
        axis, (size, scale) = chosen[index], targets[index]
        region = (0.0, 1.0) if regions is None else tuple(regions[index])
        extent = x.shape[axis]
        if size == extent and scale == 1 and region == (0, 1):
            continue
        x.tape.budget.spend_on_table(size)
        places = _places(transformation, extent, size, scale, region)
        if crops:
            outside.append((axis, (places < 0) | (places > extent - 1)))
        if mode == "nearest":
            rounding = nearest_mode if opset >= 11 else "ceil" if scale < 1 else "floor"
            x = take(x, literal(x.tape, _nearest(places, rounding, extent)), axis)
        else:
            stretch = min(scale, 1.0) if antialias else 1.0
            cubic = cubic_coeff_a if mode == "cubic" else None
            reach = math.ceil((1 if cubic is None else 2) / stretch)
            x.tape.budget.spend_on_table(size * 2 * reach)
            taps = _taps(places, extent, reach, stretch, cubic, bool(exclude_outside))
            x = resample(x, axis, *taps)
    for axis, flags in outside:
        for start, stop in np.flatnonzero(np.diff(flags, prepend=0, append=0)).reshape(-1, 2):
            x.narrow(axis, int(start), int(stop)).assign(scalar(x, extrapolation_value))
    return x if x.dtype == dtype else quantise(x, scalar(x, 1), scalar(x, 0), dtype)


def _targets(
    extents: list[int], scales: Numbers | None, sizes: Numbers | None, policy: Policy
) -> list[tuple[int, float]]:
    """The new size and the scale of each axis, in float32 as ONNX Runtime has them."""
    given = sizes if sizes is not None and len(sizes) else scales
    if given is None or len(given) != len(extents) or min(given, default=0) < 0:
        raise ValueError(f"it needs {len(extents)} scales or sizes, none negative; it has {given}")
    before, numbers = np.array(extents, np.float32), np.array(given, np.float32)
    if given is scales:
        after, factors = np.floor(before * numbers), numbers
    elif policy == "stretch":
        after, factors = np.array(given), numbers / before
    else:
        common = (numbers / before).min() if policy == "not_larger" else (numbers / before).max()
        after, factors = np.floor(common * before + 0.5), np.full_like(before, common)
    return list(zip(integers(after), factors.tolist(), strict=True))


def _places(
    transformation: Transformation, extent: int, size: int, scale: float, region: tuple[float, ...]
) -> Array:
    """Where in the input each output lies."""
    output = np.arange(size, dtype=np.float32)
    match transformation:
        case "asymmetric":
            return output / scale
        case "tf_half_pixel_for_nn":
            return (output + 0.5) / scale
        case "align_corners":
            return output * (extent - 1) / max(size - 1, 1)
        case "tf_crop_and_resize":
            start, end = region
            if size == 1:
                return output + 0.5 * (start + end) * (extent - 1)
            return start * (extent - 1) + output * (end - start) * (extent - 1) / (size - 1)
        case "pytorch_half_pixel" if size == 1:
            return output
        case "half_pixel_symmetric":
            return (extent - size / scale) / 2 + (output + 0.5) / scale - 0.5
    return (output + 0.5) / scale - 0.5


def _nearest(places: Array, rounding: Rounding, extent: int) -> Array:
    shift = {"round_prefer_floor": -0.5 - _TIE, "round_prefer_ceil": 0.5 + _TIE}.get(rounding, 0.0)
    round_ = np.ceil if rounding in ("ceil", "round_prefer_floor") else np.floor
    indices: Array = round_(places.astype(np.float64) + shift).clip(0, extent - 1)
    return indices.astype(np.int32)


def _taps(
    places: Array,
    extent: int,
    reach: int,
    stretch: float,
    cubic: float | None,
    exclude_outside: bool,
) -> tuple[Array, Array]:
    """The sources and weights of a linear filter, or of Keys' cubic one with that coefficient."""
    sources = np.floor(places)[:, None].astype(np.int64) + np.arange(1 - reach, 1 + reach)
    t = np.abs(sources - places[:, None]) * stretch
    if cubic is None:
        weights = np.maximum(1 - t, 0)
    else:
        near, far = ((cubic + 2) * t - cubic - 3) * t * t + 1, cubic * (((t - 5) * t + 8) * t - 4)
        weights = np.where(t <= 1, near, np.where(t < 2, far, 0))
    inside = sources.clip(0, extent - 1)
    if exclude_outside:
        weights *= inside == sources
    return inside, weights / weights.sum(axis=1, keepdims=True)
