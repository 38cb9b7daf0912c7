"""Operators that move or view elements without computing on them."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from shadercache.graph.host import HOST_OPERATORS, MEASURES
from shadercache.graph.model import Array, DType
from shadercache.graph.views import VIEWS, Numbers, axes_in, axis_in, broadcast, integers
from shadercache.planner.elements import ALL_TYPES, BOOL, FLOAT, INT64, INTEGERS, NUMBERS
from shadercache.planner.launches.elementwise import scalar
from shadercache.planner.launches.indexed import take
from shadercache.planner.operators.registry import Use, always, operator
from shadercache.planner.tensor import Tensor, axes_of, literal
from shadercache.programs import Program
from shadercache.programs.kernels.movement import GATHER, JOIN

Order = Literal["DCR", "CRD"]


def _one_for_each_output(use: Use) -> list[DType]:
    return [use.dtypes[0]] * len(use.node.outputs)


def _type_of_value(use: Use) -> list[DType]:
    return [getattr(use.node.attributes.get("value"), "dtype", FLOAT)]


for _op, _view in VIEWS.items():
    operator(_op, types=ALL_TYPES, one_type=_op != "Along", results=_one_for_each_output)(_view)
# These four always run on the host.
for _op, _measure in MEASURES.items():
    operator(_op, types=ALL_TYPES, results=always(INT64))(_measure)
operator("ConstantOfShape", types=INTEGERS, results=_type_of_value)(
    HOST_OPERATORS["ConstantOfShape"]
)
operator("Range", types=NUMBERS)(HOST_OPERATORS["Range"])


def _concat_programs(use: Use) -> list[Program]:
    return [*JOIN] if len(use.node.inputs) == 2 else []


@operator("Concat", _concat_programs, types=ALL_TYPES)
def join(first: Tensor, *others: Tensor, axis: int) -> Tensor:
    """On hardware two parts, such as a cache and its new token, take one launch."""
    parts, axis = (first, *others), axis_in(axis, first.ndim)
    if len(parts) != 2 or not all(x.size for x in parts) or not JOIN.serves(first.tape.target):
        return concat(*parts, axis=axis)
    y, second = _room_for(parts, axis), others[0]
    position = y.view(y.shape, tuple([int(each == axis) for each in range(y.ndim)]))
    y.tape.walk(
        JOIN[()],
        (y.storage, first.storage, second.storage),
        axes_of(y, first, second, position),
        (y.offset, first.offset, second.offset, 0),
        {"boundary": first.shape[axis], "stride": second.strides[axis]},
    )
    return y


def concat(*parts: Tensor, axis: int) -> Tensor:
    axis = axis_in(axis, parts[0].ndim)
    y, start = _room_for(parts, axis), 0
    for x in parts:
        y.narrow(axis, start, start + x.shape[axis]).assign(x)
        start += x.shape[axis]
    return y


def _room_for(parts: Sequence[Tensor], axis: int) -> Tensor:
    first = parts[0]
    if len({(x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in parts}) > 1:
        raise ValueError(f"the shapes {[x.shape for x in parts]} differ outside axis {axis}")
    joined = (*first.shape[:axis], sum(x.shape[axis] for x in parts), *first.shape[axis + 1 :])
    return first.new(joined, max(parts, key=lambda x: x.size).memory_order())


def _pad_programs(use: Use) -> list[Program]:
    return [] if use.node.attributes.get("mode", "constant") == "constant" else [*GATHER]


@operator("Pad", _pad_programs, types=ALL_TYPES)
def pad(
    x: Tensor,
    pads: Numbers,
    value: Tensor | float | None = None,
    axes: Numbers | None = None,
    *,
    mode: Literal["constant", "reflect", "edge", "wrap"] = "constant",
) -> Tensor:
    chosen, amounts = axes_in(range(x.ndim) if axes is None else axes, x.ndim), integers(pads)
    if len(amounts) != 2 * len(chosen):
        raise ValueError(f"it has {len(amounts)} pads for {len(chosen)} axes")
    margins = {}
    for axis, before, after in zip(chosen, amounts, amounts[len(chosen) :], strict=False):
        start, stop = max(-before, 0), x.shape[axis] + min(after, 0)
        if start > stop:  # One end takes all of the data, and some of the other end's padding.
            left = x.shape[axis] + before + after
            if left < 0:
                raise ValueError(f"the pads {amounts} take more than all of the shape {x.shape}")
            start, stop, before, after = 0, 0, left, 0
        x = x.narrow(axis, start, stop)
        if before > 0 or after > 0:
            margins[axis] = max(before, 0), max(after, 0)
    if not margins:
        return x
    shape = tuple(extent + sum(margins.get(axis, ())) for axis, extent in enumerate(x.shape))
    y = inside = x.new(shape, x.memory_order())  # Refuses what is too large, in every mode.
    if mode != "constant":
        for axis, margin in margins.items() if y.size else ():
            x.tape.budget.spend_on_table(shape[axis])
            x = take(x, literal(x.tape, _pad_sources(x.shape[axis], *margin, mode)), axis)
        return x if y.size else y
    filler = value.reshape(()) if isinstance(value, Tensor) else scalar(x, value or 0)
    for axis, (before, _) in margins.items():
        end = before + x.shape[axis]
        inside.narrow(axis, 0, before).assign(filler)
        inside.narrow(axis, end, shape[axis]).assign(filler)
        inside = inside.narrow(axis, before, end)
    inside.assign(x)
    return y


def _pad_sources(extent: int, before: int, after: int, mode: str) -> Array:
    """Return where each element of a padded axis comes from."""
    if not extent:
        raise ValueError(f"an empty axis cannot be padded in the mode {mode!r}")
    places = np.arange(-before, extent + after)
    if mode == "edge" or extent == 1:
        return places.clip(0, extent - 1)
    last = extent - 1
    return places % extent if mode == "wrap" else last - abs(places % (2 * last) - last)


@operator("Tile", types=ALL_TYPES)
def tile(x: Tensor, repeats: Numbers) -> Tensor:
    counts = integers(repeats)
    if len(counts) != x.ndim:
        raise ValueError(f"the repeats {counts} do not suit the shape {x.shape}")
    for axis, count in enumerate(counts):
        before, extent, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
        copies = broadcast(
            x.reshape((*before, 1, extent, *after)), (*before, count, extent, *after)
        )
        x = copies.reshape((*before, count * extent, *after))
    return x


@operator("DepthToSpace", types=ALL_TYPES)
def depth_to_space(x: Tensor, *, blocksize: int, mode: Order = "DCR") -> Tensor:
    (images, depth, height, width), block = x.shape, (blocksize, blocksize)
    channels = depth // blocksize**2
    if mode == "DCR":
        blocks = x.reshape((images, *block, channels, height, width)).move_axis(3, 1)
    else:
        blocks = x.reshape((images, channels, *block, height, width))
    spread = blocks.transpose((0, 1, 4, 2, 5, 3))
    return spread.reshape((images, channels, height * blocksize, width * blocksize))


@operator("SpaceToDepth", types=ALL_TYPES)
def space_to_depth(x: Tensor, *, blocksize: int, mode: Order = "DCR") -> Tensor:
    images, channels, height, width = (*x.shape[:2], *(n // blocksize for n in x.shape[2:]))
    blocks = x.reshape((images, channels, height, blocksize, width, blocksize))
    stacked = blocks.transpose((0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4))
    return stacked.reshape((images, channels * blocksize**2, height, width))


def _dropout_results(use: Use) -> list[DType]:
    return [use.dtypes[0], BOOL if use.node.opset >= 10 else use.dtypes[0]]


@operator("Dropout", results=_dropout_results)
def dropout(
    x: Tensor,
    ratio: Array | float | None = None,
    training_mode: Array | None = None,
    *,
    seed: int = 0,
    opset: int,
) -> list[Tensor]:
    if training_mode and (ratio is None or ratio):
        raise ValueError("it is in training mode, which is not supported")
    return [x, scalar(x.typed(BOOL) if opset >= 10 else x, 1).broadcast(x.shape)]
