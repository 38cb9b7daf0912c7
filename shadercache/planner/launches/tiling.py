"""Chooses how a product is shared among workgroups: its kernel, its tile, and its parts.

No API says how many processors a GPU has, so the thresholds suit a large one. They are estimates,
from the times of the 64 by 64 tile on an NVIDIA H200 and the instructions of the others.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from shadercache.device import Target
from shadercache.planner.launches.thread_groups import power_of_two
from shadercache.programs import Kernel
from shadercache.programs.kernels.windows import FEW_ROWS, MANY_ROWS, SMALL_TILES
from shadercache.uniforms.strides import ceil_div

FEW_ROWS_IN_SOFTWARE = 16
"""Up to here, the larger tile would be at least half empty."""
FEW_ROWS_IN_HARDWARE = 8
"""Up to here, a thread holds every row, and so reads each weight once."""
ENOUGH_TILES = {64: 64, 32: 40, 16: 0}
"""By a tile's side. With fewer, idle processors cost more than the next tile's extra loads."""
ENOUGH_THREADS = 65_536
"""So many keep enough loads in flight to fill the bandwidth of memory."""
LONG_SUM = 512
LONG_SUM_OF_FEW_ROWS = 4096
"""In terms of four channels. A shorter sum would not repay the launch that adds up its parts."""
TOO_FEW_WORKGROUPS = 64
WORKGROUPS_FOR_PARTS = 256
"""A long sum that makes fewer than the first is cut, to make about the second."""
FEWEST_TERMS_IN_A_PART = 32
FEWEST_PARTS = 4
"""Parts are added up as the channels of a product, which come in fours."""


class Tile(NamedTuple):
    """What one workgroup computes, or one thread group for a few rows on a hardware GPU."""

    kernel: Kernel
    rows: int
    columns: int


class Tiling(NamedTuple):
    tile: Tile
    parts: int = 1
    """A power of two. Each sums some of the terms."""


class Size(NamedTuple):
    """Of a batch of products."""

    products: int
    rows: int
    columns: int
    terms: int

    def tiles(self, tile: Tile) -> int:
        down, across = ceil_div(self.rows, tile.rows), ceil_div(self.columns, tile.columns)
        return self.products * down * across


def _tile_of(kernel: Kernel, software: bool) -> Tile:
    tuning = kernel.software if software else kernel.hardware
    assert tuning
    return Tile(kernel, tuning.constants["TILE_ROWS"], tuning.constants["TILE_COLUMNS"])


_SOFTWARE_FEW, _SOFTWARE_MANY = _tile_of(FEW_ROWS, True), _tile_of(MANY_ROWS, True)
HARDWARE_TILES = {
    "64": _tile_of(MANY_ROWS, False),
    "32": Tile(SMALL_TILES, 32, 32),
    "16": Tile(SMALL_TILES, 16, 16),
    "few rows": _tile_of(FEW_ROWS, False),
}
*_SQUARE_TILES, HARDWARE_FEW = HARDWARE_TILES.values()
_forced: list[Tiling] = []


@contextmanager
def forced_tiling(tile: str, parts: int = 1) -> Iterator[None]:
    """Plan every product of the hardware class so, to test or time one of `HARDWARE_TILES`.

    `parts` is 1, or a power of two from 4. A product with a window ignores "few rows".
    """
    if parts != 1 and parts != power_of_two(max(parts, FEWEST_PARTS)):
        raise ValueError(f"a sum cannot be cut into {parts} parts")
    _forced.append(Tiling(HARDWARE_TILES[tile], parts))
    try:
        yield
    finally:
        _forced.pop()


def tiling_for(target: Target, size: Size, has_window: bool) -> Tiling:
    if target.kernel_class == "software":
        few = size.rows <= FEW_ROWS_IN_SOFTWARE and not has_window
        return Tiling(_SOFTWARE_FEW if few else _SOFTWARE_MANY)
    if _forced and not (has_window and _forced[-1].tile is HARDWARE_FEW):
        return _forced[-1]
    if size.rows <= FEW_ROWS_IN_HARDWARE and not has_window:
        # With a long sum, a workgroup has room for four thread groups.
        workgroups = ceil_div(size.tiles(HARDWARE_FEW), 4)
        return Tiling(HARDWARE_FEW, _parts(workgroups, size.terms, LONG_SUM_OF_FEW_ROWS))
    for tile in _SQUARE_TILES:
        workgroups = size.tiles(tile)
        parts = _parts(workgroups, size.terms, LONG_SUM)
        if size.rows > tile.rows // 2 and workgroups * parts >= ENOUGH_TILES[tile.rows]:
            break
    return Tiling(tile, parts)


def _parts(workgroups: int, terms: int, long_sum: int) -> int:
    if workgroups >= TOO_FEW_WORKGROUPS or terms < long_sum:
        return 1
    most = power_of_two(terms // FEWEST_TERMS_IN_A_PART + 1) // 2
    return max(FEWEST_PARTS, min(most, power_of_two(ceil_div(WORKGROUPS_FOR_PARTS, workgroups))))
