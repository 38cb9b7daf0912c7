"""What attention computes, and the launches of the kernel that does it without storing scores."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from shadercache.planner.launches import LOOP_LIMIT
from shadercache.planner.launches.elementwise import scalar
from shadercache.planner.tensor import Tensor
from shadercache.programs import opcodes
from shadercache.programs.kernels.attention import ATTENTION, MOST_AXES
from shadercache.uniforms.strides import Axis, Shape, ceil_div, collapse, round_up

Filling = Literal["BeforeBias", "AfterBias", "Added"]
"""Whether a fill replaces the score before or after the bias is added, or is itself added."""
ZeroedRows = Literal["", "Undefined", "FullyMasked"]
"""Whose weights become zero: no row's, those that softmax makes NaN, or those that see no key."""

UNBOUNDED = 2**29

# No API says how many processors a GPU has, so these estimates suit a large one.
_ENOUGH_WORKGROUPS = 128
_WORKGROUPS_FOR_PARTS = 512
"""Keys that make fewer workgroups than the first are cut, to make up to the second."""
_FEWEST_TILES_TO_CUT = 5
"""With fewer, the launch that merges the parts would cost more than they save."""
_MOST_PARTS = 64
"""One thread merges them in turn."""
_OWN_AXES = 3
"""The kernel's axes that are not the batch's: tiles of rows and of columns, and parts."""
_STILL = (0,) * 8


@dataclass(frozen=True)
class Scoring:
    """How products become weights: scale, soft cap, masks, and then softmax."""

    scale: float = 1.0
    soft_cap: float = 0.0
    fill: float = -math.inf
    fill_where: bool = False
    """The value of the condition that selects the fill."""
    filling: Filling = "Added"
    keys_before: int = UNBOUNDED
    keys_after: int = UNBOUNDED
    """How far a query sees from its own position. A causal one sees no key after it."""
    first_position: int | None = 0
    """Of the first query among the keys. With None, the queries end where the lengths do."""
    length_addend: int = 0
    skips: bool = False
    """Whether keys out of a query's sight are ignored. Otherwise -infinity is added to their
    scores, which keeps a NaN. Those past the lengths are always ignored."""
    zeroed_rows: ZeroedRows = ""


class Operands(NamedTuple):
    """The last two axes of each are as noted. The others broadcast together, into the batch."""

    queries: Tensor
    """(queries, depth)"""
    keys: Tensor
    """(keys, depth)"""
    values: Tensor
    """(keys, columns)"""
    bias: Tensor | None = None
    condition: Tensor | None = None
    """Both broadcast to (queries, keys)."""
    lengths: Tensor | None = None
    """(1, 1): how many keys count. The device reads it."""

    def broadcast(self, batch: Shape, queries: int, keys: int) -> "Operands":
        """Return the operands with that batch, and the masks with the shape of the scores."""
        depth, columns = self.queries.shape[-1], self.values.shape[-1]
        scores = (queries, keys)
        shapes = ((queries, depth), (keys, depth), (keys, columns), scores, scores, (1, 1))
        pairs = zip(self, shapes, strict=True)
        return Operands._make(x and x.broadcast(batch + shape) for x, shape in pairs)

    def with_batch(self, batch: Shape) -> "Operands":
        """Return broadcast operands with their batch reshaped."""
        return Operands._make(x and x.reshape(batch + x.shape[-2:]) for x in self)


def launch_attention(y: Tensor, operands: Operands, scoring: Scoring) -> None:
    """Fill `y`, which is in rows, from broadcast operands."""
    keys = operands.keys.shape[-2]
    if not (y.size and keys):
        y.assign(scalar(y, 0))
        return
    operands = operands._replace(
        queries=_in_rows(operands.queries, zero_padded=True),
        keys=_in_rows(operands.keys, zero_padded=True),
        values=_in_rows(operands.values, zero_padded=False),
    )
    tile = _Tile(*ATTENTION.tuning(y.tape.target).constants.values())
    layout = _layout(y, operands, tile.rows, tile.columns)
    part_keys = _part_keys(y, operands, tile, math.prod(layout["extents"]))
    parts = ceil_div(keys, part_keys)
    scalars = _scoring_scalars(operands, scoring) | {"parts": parts, "part_keys": part_keys}
    scalars["key_work"] = 2 * tile.rows * (operands.keys.shape[-1] + min(y.shape[-1], tile.columns))
    if parts == 1:
        _launch(y, operands, layout | scalars)
        return

    # Each row of a part is followed by its summary.
    partial = y.new((parts, *y.shape[:-1], round_up(y.shape[-1], 4) + 4))
    first = partial.view(y.shape, partial.strides[1:])
    scalars["part_stride"] = stride = partial.strides[0] // 4
    across_parts = (parts, (stride, *_STILL[1:], 0, part_keys, 0, 0))
    _launch(
        first, operands, _layout(first, operands, tile.rows, tile.columns, across_parts) | scalars
    )
    merged, columns = Operands(first, first, first), 4 * ATTENTION.lanes(y.tape.target)
    _launch(y, merged, _layout(y, merged, 1, columns) | scalars | {"merges": True, "key_work": 0})


class _Tile(NamedTuple):
    rows: int
    keys: int
    columns: int


def _in_rows(x: Tensor, *, zero_padded: bool) -> Tensor:
    """Return `x` in rows of whole quads. A copy stays broadcast along the axes where `x` is."""
    stored = x[tuple(slice(None if stride else 1) for stride in x.strides[:-1])]
    width = x.shape[-1]
    if zero_padded and (width % 4 or not width):
        padded = x.new((*stored.shape[:-1], round_up(width or 1, 4)))
        padded.narrow(-1, 0, width).assign(stored)
        padded.narrow(-1, width, padded.shape[-1]).assign(scalar(x, 0))
        stored = padded
    return stored.in_rows().broadcast(x.shape[:-1] + stored.shape[-1:])


def _part_keys(y: Tensor, operands: Operands, tile: _Tile, workgroups: int) -> int:
    """Return how many keys one workgroup takes. A few queries over a long past need many."""
    keys, depth = operands.keys.shape[-2:]
    tiles = ceil_div(keys, tile.keys)
    if y.tape.target.kernel_class == "software":
        turns = 5 * ceil_div(depth + min(y.shape[-1], tile.columns), 4) + 10
    else:
        turns = 6 * ceil_div(depth, 16) + 45
        if workgroups < _ENOUGH_WORKGROUPS and tiles >= _FEWEST_TILES_TO_CUT:
            tiles = ceil_div(tiles, min(_MOST_PARTS, _WORKGROUPS_FOR_PARTS // workgroups))
    if turns > LOOP_LIMIT:
        raise ValueError(f"its heads have {depth:,} channels, which is too many for attention")
    return tile.keys * min(tiles, LOOP_LIMIT // turns)


def _offsets(y: Tensor, operands: Operands, axis: int | None = None) -> tuple[int, ...]:
    """Return the strides along `axis`, or else the origins, as the kernel's `Task` has them."""
    numbers = [
        0 if x is None else x.offset if axis is None else x.strides[axis] for x in (y, *operands)
    ]
    return (*[number // 4 for number in numbers[:4]], *numbers[4:], 0)


def _layout(y: Tensor, operands: Operands, rows: int, columns: int, *more: Axis) -> dict[str, Any]:
    """Return the parameters that give each workgroup so many rows and columns."""
    batch = collapse([(y.shape[a], _offsets(y, operands, a)) for a in reversed(range(y.ndim - 2))])
    # Heads share a tile along an axis where the keys, the values and the lengths stay the same.
    sharing = [axis for axis in batch if not (axis[1][2] or axis[1][3] or axis[1][6])]
    heads, between = batch.pop(batch.index(sharing[0])) if sharing else (1, _STILL)
    if len(batch) > (limit := MOST_AXES - _OWN_AXES):
        raise ValueError(f"its batch has {len(batch)} axes that cannot merge; the limit is {limit}")
    axes = [
        (ceil_div(y.shape[-1], columns), (*_STILL, 0, 0, columns // 4, 0)),
        (ceil_div(y.shape[-2] * heads, rows), (*_STILL, rows, 0, 0, 0)),
        *[(extent, (*strides, 0, 0, 0, 0)) for extent, strides in batch],
        *more,
    ]
    axes = [axis for axis in axes if axis[0] > 1]
    origin, down, across = (_offsets(y, operands, axis) for axis in (None, -2, -1))
    return {
        "axes": len(axes),
        "extents": [extent for extent, _ in axes],
        "strides": [stride for _, strides in axes for stride in strides],
        "origin": origin[:4],
        "mask_origin": origin[4:],
        "query_strides": down[:2] + down[4:6],
        "head_strides": between[:2] + between[4:6],
        "key_strides": down[2:4] + across[4:6],
        "rows": y.shape[-2] * heads,
        "heads": heads,
        "quads": ceil_div(y.shape[-1], 4),
        "depth_quads": operands.keys.shape[-1] // 4,
        "key_count": operands.keys.shape[-2],
    }


def _launch(y: Tensor, operands: Operands, scalars: dict[str, Any]) -> None:
    arrays = [y.storage, *[(x or operands.queries).storage for x in operands]]
    y.tape.launch(ATTENTION[()], arrays, scalars, math.prod(scalars["extents"]))


def _scoring_scalars(operands: Operands, scoring: Scoring) -> dict[str, Any]:
    ends_at_length = scoring.first_position is None
    before, after = min(scoring.keys_before, UNBOUNDED), min(scoring.keys_after, UNBOUNDED)
    return {
        "scale": scoring.scale,
        "soft_cap": scoring.soft_cap,
        "has_bias": bool(operands.bias),
        "fill": scoring.fill,
        "fill_where": scoring.fill_where,
        "filling": opcodes("attention_masks")[scoring.filling] if operands.condition else 0,
        "keys_before": before,
        "keys_after": after,
        "skips": scoring.skips,
        "visited_before": before if scoring.skips else UNBOUNDED,
        "visited_after": after if scoring.skips else UNBOUNDED,
        "first_position": -operands.queries.shape[-2] if ends_at_length else scoring.first_position,
        "ends_at_length": ends_at_length,
        "has_lengths": bool(operands.lengths),
        "length_addend": scoring.length_addend,
        "zeroed_rows": opcodes("attention").get(scoring.zeroed_rows, 0),
    }
