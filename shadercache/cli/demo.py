"""`demo`: the freeze and its cure, drawn as bars."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from shadercache.cli.options import Backend, DeviceName, InputFiles, Json, Shapes, Workers
from shadercache.cli.output import (
    format_count,
    format_device,
    format_seconds,
    format_shape,
    print_json,
    print_result,
)

if TYPE_CHECKING:
    from shadercache.cli.experiment import Findings

_LONGEST_BAR = 30


def demo(
    model: Annotated[
        Path | None,
        typer.Argument(metavar="[MODEL]", help="An ONNX file. Default: a built-in network."),
    ] = None,
    input_files: InputFiles = None,
    shapes: Shapes = None,
    backend: Backend = None,
    device: DeviceName = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Measure the time to a first result, with and without the cache."""
    from shadercache.cli.experiment import conduct
    from shadercache.cli.inputs import InputOptions

    wanted = InputOptions.parse(input_files or [], shapes or [])
    with Console(stderr=True).status("Reading the model", spinner="line") as status:
        findings = conduct(
            model, wanted, backend=backend, device=device, workers=workers, announce=status.update
        )
    if json:
        print_json(asdict(findings))
    else:
        print_result(*_describe(findings))


def _describe(findings: "Findings") -> list[RenderableType]:
    cold, warm = findings.serial, findings.precompiled
    return [
        f"{findings.model}: {format_count(findings.programs, 'program')}",
        *(f"Input: {name}={format_shape(shape)}" for name, shape in findings.shapes.items()),
        f"Device: {format_device(findings.device)}",
        "",
        Text("From the start of a process to its first result", "bold"),
        _chart(findings),
        "",
        f"After precompile, the first result came in "
        f"{warm.first_result_seconds / cold.first_result_seconds:.0%} of the serial time,",
        f"and the first run itself took {format_seconds(warm.first_run_seconds)}.",
    ]


def _chart(findings: "Findings") -> Table:
    starts = (
        ("Empty cache, serial", findings.serial, "red"),
        ("Empty cache, parallel", findings.parallel, "yellow"),
        ("After precompile", findings.precompiled, "green"),
    )
    rows = [
        (label, timing.first_result_seconds, colour, f"{timing.compiled} compiled")
        for label, timing, colour in starts
    ]
    rows.append(("Each later result", findings.precompiled.steady_seconds, "cyan", ""))
    longest = max(seconds for _, seconds, _, _ in rows)

    chart = Table.grid(
        Column(no_wrap=True),
        Column(justify="right", no_wrap=True),
        Column(overflow="crop"),
        Column(justify="right", no_wrap=True),
        padding=(0, 2),
    )
    for label, seconds, colour, note in rows:
        chart.add_row(label, format_seconds(seconds), Text(_bar(seconds / longest), colour), note)
    return chart


def _bar(fraction: float) -> str:
    cells, eighths = divmod(max(1, round(fraction * _LONGEST_BAR * 8)), 8)
    if Console().options.ascii_only:
        return "#" * cells or "|"
    return "█" * cells + " ▏▎▍▌▋▊▉"[eighths].strip()
