"""Matrix products alone: the rate of a large one, and every tiling over a range of shapes."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

from bench.harness import Harness
from bench.models import Shape
from bench.probes.products import time_product
from bench.schedule import Comparison
from shadercache.planner.launches.tiling import HARDWARE_TILES

PLANNED = "planned"
LARGE = (4096, 4096, 4096)
"""Rows, depth and columns."""
SWEEP = (
    *product((1, 8, 16, 32, 64, 128, 197, 512), (384, 3072), (384, 768)),
    *product((1, 8), (4096, 16_384), (256, 4096)),
    (49, 4608, 512),
    (196, 2304, 256),
    (197, 768, 3072),
    (1500, 384, 384),
    (3136, 576, 64),
)
"""The shapes of transformers and convolutions, on both sides of each threshold of the planner."""

_PARTS = (1, 4, 16)
_FEWEST_CHANNELS_IN_A_PART = 64


def products(
    harness: Harness, part: str, shapes: Sequence[Shape], backends: Sequence[str]
) -> Iterator[Comparison]:
    """The part "tiles" times every tiling, and any other the planner's alone."""
    for shape in shapes:
        tilings = {PLANNED: None, **(_tilings(depth=shape[1]) if part == "tiles" else {})}
        trials = {
            each: partial(
                harness.call, harness.kept_caches(each), time_product, each, shape, tilings
            )
            for each in backends
        }
        yield Comparison(part, "x".join(map(str, shape)), trials, costly=True)


def _tilings(depth: int) -> dict[str, tuple[str, int]]:
    return {
        tile if parts == 1 else f"{tile}/{parts}": (tile, parts)
        for tile, parts in product(HARDWARE_TILES, _PARTS)
        if parts == 1 or depth >= parts * _FEWEST_CHANNELS_IN_A_PART
    }
