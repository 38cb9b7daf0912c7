"""`verify`."""

import math
import platform
from collections.abc import Collection, Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

import shadercache as sc
from shadercache.cli.formats import format_device, format_shape, format_table
from shadercache.cli.options import (
    Backend,
    CacheDir,
    DeviceName,
    InputFiles,
    Json,
    ModelFile,
    Shapes,
    Workers,
)
from shadercache.cli.output import print_json, print_lines
from shadercache.device import kernel_class_of

if TYPE_CHECKING:
    from shadercache.tools.verify.comparing import Comparison


def verify(
    model: ModelFile,
    input_files: InputFiles = None,
    shapes: Shapes = None,
    tolerance: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            help="The error allowed, as a share of the largest value. Default: 0.001 for float32.",
        ),
    ] = None,
    backend: Backend = None,
    device: DeviceName = None,
    cache_dir: CacheDir = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Compare this device's outputs with the CPU's. Exit 1 if they differ."""
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise typer.BadParameter("--tolerance must be a finite number, 0 or more")
    from shadercache.cli.inputs import InputOptions

    wanted = InputOptions.parse(input_files or [], shapes or [], model)
    with wanted.making_up(guess=True) as arrays_for:
        result = sc.verify(
            model,
            arrays_for,
            backend=backend,
            device=device,
            cache_dir=cache_dir,
            workers=workers,
            tolerance=tolerance,
        )
    given = wanted.given(result.inputs)
    made_up = [x.name for x in result.inputs if x.name not in given]
    if json:
        print_json(_as_json(result) | {"made_up": made_up})
    else:
        print_lines(*_findings(result, made_up), "", *_circumstances(result, made_up))
    if not result.matches:
        raise typer.Exit(1)


def _findings(result: "sc.Verification", made_up: Collection[str]) -> Iterator[str]:
    first = result.divergence
    mismatch = "DIFFERS" if first and first.amplified else "WRONG"
    headers = ("Output", "Type", "Shape", "Error", "Allowed", "")
    yield from format_table(headers, (_row(y, mismatch) for y in result.outputs), left=3)
    yield ""
    yield "The outputs match." if result.matches else "The outputs differ from the CPU's."
    if first:
        if first.amplified:
            yield "Every node is within the tolerance when the CPU is given the same inputs."
            yield "The model amplifies rounding, first at:"
        else:
            yield "Given the same inputs as the CPU, the first node that differs:"
        yield from (f"  {op} {name}" for op, name in zip(first.ops, first.nodes, strict=True))
        yield f"  Program: {', '.join(first.programs)}"
        y = first.result
        yield f"  Shapes: {' '.join(map(format_shape, first.inputs))} -> {format_shape(y.shape)}"
        yield f"  Error: {y.error:.2g}, where {y.allowed:.2g} is allowed"
    elif not result.matches:
        yield "No node differs when its result is read back."
    for y in result.outputs:
        if y.shape != y.reference_shape:
            yield f"On the CPU, {y.name!r} has the shape {format_shape(y.reference_shape)}."
    if made_up and not result.matches:
        yield "Made-up inputs may not suit the model; give real ones with --input."
    yield from (f"Warning: {warning}" for warning in result.warnings)


def _circumstances(result: "sc.Verification", made_up: Collection[str]) -> Iterator[str]:
    yield f"Model: {result.model}, SHA-256 {result.digest[:16]}"
    for x in result.inputs:
        origin = ", made up" if x.name in made_up else ""
        yield f"Input: {x.name}, {x.dtype} {format_shape(x.shape or ())}{origin}"
    yield format_device(result.device)
    yield f"Driver: {result.device.driver}, with {kernel_class_of(result.device)} kernels"
    yield f"Reference: {result.reference.driver}, tolerance {result.tolerance:g}"
    yield f"Software: {_software()}"


def _software() -> str:
    from importlib.metadata import version

    system = f"{platform.system()} {platform.machine()}"
    return f"shadercache {version('shadercache')}, Python {platform.python_version()}, {system}"


def _as_json(result: "sc.Verification") -> dict[str, Any]:
    first = result.divergence
    return {
        "matches": result.matches,
        **asdict(result),
        "inputs": [vars(x) | {"dtype": str(x.dtype)} for x in result.inputs],
        "outputs": list(map(_comparison_json, result.outputs)),
        "divergence": first and vars(first) | {"result": _comparison_json(first.result)},
        "software": _software(),
    }


def _comparison_json(comparison: "Comparison") -> dict[str, Any]:
    """JSON has no infinity."""
    error = comparison.error if math.isfinite(comparison.error) else None
    return asdict(comparison) | {"error": error, "matches": comparison.matches}


def _row(y: "Comparison", mismatch: str) -> tuple[str, ...]:
    verdict = "ok" if y.matches else mismatch
    return y.name, y.dtype, format_shape(y.shape), f"{y.error:.2g}", f"{y.allowed:.2g}", verdict
