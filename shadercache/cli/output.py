"""Writing to the terminal. Names come from model files, so no text is taken for markup."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from shadercache.device import Device
from shadercache.errors import ShaderCacheError


def print_result(*parts: RenderableType) -> None:
    """Print tables, and lines of text, which are never broken: they may hold a path to copy."""
    console = Console(highlight=False)
    with console.capture() as capture:
        for part in parts:
            if isinstance(part, str):
                console.print(literal(part), soft_wrap=True)
            else:
                console.print(part)
    _write_result(capture.get())


def print_json(value: object) -> None:
    _write_result(json.dumps(value, indent=2, default=os.fspath) + "\n")


def print_error(message: str) -> None:
    lines = (literal(line).plain for line in message.split("\n"))
    _write(sys.stderr, "error: " + "\n".join(lines) + "\n")


def literal(text: str) -> Text:
    """Spell out control characters, as Python would, so that a terminal does not obey them."""
    return Text("".join(c if c.isprintable() else ascii(c)[1:-1] for c in text))


def table(
    headers: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    unbroken: Sequence[str] = (),
    numeric: Sequence[str] = (),
) -> Table:
    """In a narrow terminal, every column folds but the `unbroken` and `numeric` ones."""
    columns = (
        Column(header, justify="right", no_wrap=True)
        if header in numeric
        else Column(header, overflow="fold", no_wrap=header in unbroken)
        for header in headers
    )
    result = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        result.add_row(*(literal(str(cell)) for cell in row))
    return result


def format_device(device: Device) -> str:
    return f"{device.name} through {device.backend}{' (software)' * device.software}"


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def format_seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def format_shape(shape: Iterable[int | str | None]) -> str:
    """As `--shape` takes it."""
    return ",".join("?" if axis is None else str(axis) for axis in shape)


def _write_result(text: str) -> None:
    error = _write(sys.stdout, text)
    # A reader that has seen enough, such as `head`, must not change the exit status.
    if error and not isinstance(error, BrokenPipeError):
        raise ShaderCacheError(f"cannot write the result: {error.strerror}")


def _write(stream: TextIO | None, text: str) -> OSError | None:
    if stream is None:  # it was closed before the command started
        return None
    try:
        stream.write(text.encode(stream.encoding, "backslashreplace").decode(stream.encoding))
        stream.flush()
    except OSError as error:
        # Python flushes again as it exits, and would report the same failure.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return error
    return None
