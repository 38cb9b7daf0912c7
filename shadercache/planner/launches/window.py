"""The geometry of a window that moves over up to three spatial axes."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, Literal, NamedTuple

from shadercache.uniforms.strides import Shape, ceil_div

AutoPad = Literal["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]
MAX_SPATIAL_AXES = 3


class Window(NamedTuple):
    """Tap `t` of output `o` reads the input at `first_tap + o * stride + t * dilation`."""

    taps: Shape = ()
    stride: Shape = ()
    dilation: Shape = ()
    first_tap: Shape = ()

    @property
    def phases(self) -> int:
        """Along the width, taps this many apart read the same inputs, shifted by one output."""
        if not self.taps:
            return 1
        taps, stride, dilation = self.taps[-1], self.stride[-1], self.dilation[-1]
        return taps if dilation < 1 or stride % dilation else min(taps, stride // dilation)

    def spans(self, output_size: Shape) -> Shape:
        """How far it reads along each axis, from the first tap to the last output's last."""
        axes = zip(output_size, self.stride, self.taps, self.dilation, strict=True)
        return tuple((n - 1) * stride + (taps - 1) * gap + 1 for n, stride, taps, gap in axes)

    def pieces(self, most_taps: int) -> Iterator[tuple[tuple[slice, ...], "Window"]]:
        """Smaller windows that together have each tap once, and which taps each has."""
        if math.prod(self.taps) <= most_taps:
            yield (), self
            return
        cuts: list[list[slice]] = []
        for taps in reversed(self.taps):
            size = min(taps, most_taps)
            most_taps //= size
            cuts.insert(0, [slice(at, min(at + size, taps)) for at in range(0, taps, size)])
        for box in product(*cuts):
            starts = zip(self.first_tap, box, self.dilation, strict=True)
            yield (
                box,
                self._replace(
                    taps=tuple(part.stop - part.start for part in box),
                    first_tap=tuple(
                        first + part.start * dilation for first, part, dilation in starts
                    ),
                ),
            )

    def scalars(self, input_size: Shape, output_size: Shape) -> dict[str, Any]:
        """The kernels' parameters. The sizes are (images, *spatial)."""
        return {
            "input_size": spatial_vector(input_size, 1),
            "output_size": spatial_vector(output_size, 1),
            "taps": spatial_vector((1, *self.taps), 1),
            "stride": spatial_vector((1, *self.stride), 1),
            "dilation": spatial_vector((0, *self.dilation), 0),
            "first_tap": spatial_vector((0, *self.first_tap), 0),
        }


def spatial_vector(values: Sequence[int], fill: int) -> Shape:
    """From (image, *spatial) to the shaders' (width, height, depth, image)."""
    return (*values[:0:-1], *(fill,) * (4 - len(values)), values[0])


def per_axis(values: Sequence[int] | None, rank: int, default: int, name: str) -> Shape:
    if not values:
        return (default,) * rank
    if len(values) != rank or min(values) < default:
        raise ValueError(f"its {name} {tuple(values)} are not {rank} numbers of {default} or more")
    return tuple(values)


def leading_pad(total: int, auto_pad: AutoPad) -> int:
    return total // 2 if auto_pad == "SAME_UPPER" else total - total // 2


def slide(
    size: Shape,
    taps: Sequence[int],
    strides: Sequence[int] | None,
    dilations: Sequence[int] | None,
    pads: Sequence[int] | None,
    auto_pad: AutoPad,
    ceil_mode: int = 0,
) -> tuple[Window, Shape, Shape]:
    """A window from ONNX's attributes, its output's size, and the padding at each axis's end."""
    rank = len(size)
    taps = per_axis(taps, rank, 1, "kernel sizes")
    strides = per_axis(strides, rank, 1, "strides")
    dilations = per_axis(dilations, rank, 1, "dilations")
    pads = per_axis(pads if auto_pad == "NOTSET" else None, 2 * rank, 0, "pads")
    first_tap, output, trailing = [], [], []
    for axis, extent in enumerate(size):
        stride, reach = strides[axis], (taps[axis] - 1) * dilations[axis] + 1
        before, after = pads[axis], pads[rank + axis]
        if auto_pad.startswith("SAME"):
            total = max(0, (ceil_div(extent, stride) - 1) * stride + reach - extent)
            before = leading_pad(total, auto_pad)
            after = total - before
        room = before + extent + after - reach
        count = room // stride + 1
        # A last window may hang over the end, but must start before the padding does.
        if ceil_mode and auto_pad == "NOTSET":
            count = min(ceil_div(room, stride) + 1, ceil_div(before + extent, stride))
        if count < 1:
            raise ValueError(f"its window of {taps} does not fit an input of {size}")
        first_tap.append(-before)
        output.append(count)
        trailing.append(after)
    return Window(taps, strides, dilations, tuple(first_tap)), tuple(output), tuple(trailing)
