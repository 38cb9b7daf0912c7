"""Figures and tables as text."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from rich.cells import cell_len, chop_cells

from shadercache.cli.output import literal
from shadercache.device import Device, Identity

_GAP = "  "
_LABEL_WIDTH = 14


def format_table(headers: Sequence[str], rows: Iterable[Sequence[str]], *, left: int) -> list[str]:
    """The first `left` columns are aligned left and the others right.

    The first column holds names, which are never cut short: one too long gets lines of its own.
    """
    cells = [[literal(cell) for cell in row] for row in (headers, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    columns = shutil.get_terminal_size().columns
    room = columns - sum(widths[1:]) - len(_GAP) * len(widths[1:])
    widths[0] = max(len(headers[0]), min(widths[0], room))
    lines = []
    for row in cells:
        if cell_len(row[0]) > widths[0]:
            lines += chop_cells(row[0], columns)
            row[0] = ""
        for column, cell in enumerate(row):
            padding = " " * (widths[column] - cell_len(cell))
            row[column] = cell + padding if column < left else padding + cell
        lines.append(_GAP.join(row).rstrip())
    return lines


def format_fields(fields: Mapping[str, object]) -> Iterator[str]:
    """A long value goes on under itself. A path stays whole, so that it can be copied."""
    for label, value in fields.items():
        if isinstance(value, Path):
            yield f"{label:{_LABEL_WIDTH}}{value}"
        else:
            first, *rest = format_wrapped(str(value), _LABEL_WIDTH, hanging=0) or [""]
            yield from (f"{label:{_LABEL_WIDTH}}{first[_LABEL_WIDTH:]}", *rest)


def format_wrapped(text: str, indent: int = 0, hanging: int = 2) -> list[str]:
    columns = max(40, shutil.get_terminal_size().columns)
    # `textwrap` counts characters, and some take two columns.
    for width in (columns, columns // 2):
        lines = textwrap.wrap(
            literal(text),
            width,
            initial_indent=" " * indent,
            subsequent_indent=" " * (indent + hanging),
            break_on_hyphens=False,
        )
        if all(cell_len(line) <= columns for line in lines):
            break
    return lines


def format_bar(fraction: float, longest: int) -> str:
    cells, eighths = divmod(max(1, round(fraction * longest * 8)), 8)
    if not sys.stdout.encoding.lower().startswith("utf"):
        return "#" * cells or "|"
    return "█" * cells + " ▏▎▍▌▋▊▉"[eighths].strip()


def format_device(device: Device) -> str:
    return f"Device: {device.name} through {device.backend}{' (software)' * device.software}"


def format_identity(identity: Identity) -> list[str]:
    return [
        *format_wrapped(f"Device: {identity.device} through {identity.backend}"),
        *format_wrapped(f"Driver: {identity.driver} {identity.settings}"),
    ]


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def format_seconds(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.{1 if seconds < 0.01 else 0}f} ms"


def format_node(name: str) -> str:
    """A TFLite converter joins the names of all that it fused, which can fill several lines."""
    first, _, others = name.partition(";")
    return f"{first};..." if first and others else name


def format_shape(shape: Iterable[int | str | None]) -> str:
    """As `--shape` takes it."""
    return ",".join("?" if axis is None else str(axis) for axis in shape) or "scalar"
