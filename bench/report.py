"""The results, as tables to read and as JSON to keep."""

import json
import os
import platform
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import distributions
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table

from bench.measuring import Case
from bench.sides import SIDES
from bench.targets import Row, rows_of

_PACKAGES = {"shadercache", "wgpu", "moderngl", "numpy", "onnxruntime", "onnxruntime-ep-webgpu"}


def show(case: Case, console: Console) -> None:
    shapes = ", then ".join("x".join(map(str, shape)) for shape in case.shapes)
    columns = [Column(side, justify="right") for side in SIDES]
    table = Table("", *columns, "target", title=f"{case.model} at {shapes}", box=box.SIMPLE_HEAD)
    for row in rows_of(case):
        table.add_row(row.figure, *(_cell(row, side) for side in SIDES), row.target)
    console.print(table)
    for side, failure in case.failures.items():
        console.print(f"{side} was not timed, because it {failure}\n", markup=False)


def show_devices(cases: Sequence[Case], console: Console) -> None:
    for side, device in {side: d for case in cases for side, d in case.devices.items()}.items():
        console.print(f"{side}: {device}", markup=False)


def write_json(cases: Sequence[Case], path: Path) -> None:
    installed = {d.name: d.version for d in distributions() if d.name in _PACKAGES}
    document = {
        "versions": {"python": platform.python_version(), **installed},
        "machine": {"platform": platform.platform(), "cores": os.cpu_count()},
        "cases": [{**asdict(case), "rows": list(map(asdict, rows_of(case)))} for case in cases],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=2) + "\n")


def _cell(row: Row, side: str) -> str:
    if side not in row.values:
        return "-"
    value = row.values[side]
    number = f"{value:,.0f}" if isinstance(value, int) or value >= 10 else f"{value:.2f}"
    verdicts = {True: " [green]met[/]", False: " [bold red]MISSED[/]", None: ""}
    return number + verdicts[row.met.get(side)]
