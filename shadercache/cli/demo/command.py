"""`demo`: the freeze and its cure, drawn as bars."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shadercache.cli.formats import (
    format_bar,
    format_count,
    format_device,
    format_seconds,
    format_shape,
)
from shadercache.cli.options import Backend, DeviceName, InputFiles, Json, Shapes, copy_if_piped
from shadercache.cli.output import print_json, print_lines

if TYPE_CHECKING:
    from shadercache.cli.demo.experiment import Findings

_LONGEST_BAR = 30


def demo(
    model: Annotated[
        Path | None,
        typer.Argument(
            metavar="MODEL",
            callback=copy_if_piped,
            help="An ONNX or TFLite file. Default: a built-in one.",
        ),
    ] = None,
    input_files: InputFiles = None,
    shapes: Shapes = None,
    backend: Backend = None,
    device: DeviceName = None,
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Processes for the parallel trial."),
    ] = None,
    json: Json = False,
) -> None:
    """Time a first result, with and without the cache."""
    from rich.console import Console

    from shadercache.cli.demo.experiment import conduct
    from shadercache.cli.inputs import InputOptions

    wanted = InputOptions.parse(input_files or [], shapes or [], model)
    with Console(stderr=True).status("Reading the model", spinner="line") as status:
        findings = conduct(
            model, wanted, backend=backend, device=device, workers=workers, announce=status.update
        )
    if json:
        print_json(asdict(findings))
    else:
        print_lines(*_describe(findings))


def _describe(findings: "Findings") -> list[str]:
    cold, warm = findings.serial, findings.precompiled
    return [
        f"{findings.model}: {format_count(findings.programs, 'program')}",
        *(f"Input: {name}={format_shape(shape)}" for name, shape in findings.shapes.items()),
        format_device(findings.device),
        "",
        "From the start of a process to its first result",
        *_chart(findings),
        "",
        f"After precompile, the first result came in "
        f"{warm.first_result_seconds / cold.first_result_seconds:.0%} of the serial time,",
        f"and the first run itself took {format_seconds(warm.first_run_seconds)}.",
    ]


def _chart(findings: "Findings") -> Iterator[str]:
    starts = {
        "Empty cache, serial": findings.serial,
        "Empty cache, parallel": findings.parallel,
        "After precompile": findings.precompiled,
    }
    rows = [
        (label, timing.first_result_seconds, f"{timing.compiled:2} compiled")
        for label, timing in starts.items()
    ]
    rows.append(("Each later result", findings.precompiled.steady_seconds, ""))
    longest = max(seconds for _, seconds, _ in rows)
    for label, seconds, note in rows:
        bar = format_bar(seconds / longest, _LONGEST_BAR)
        yield f"  {label:21} {format_seconds(seconds):>8}  {bar:{_LONGEST_BAR}}  {note}".rstrip()
