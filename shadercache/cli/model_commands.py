"""`precompile`, `check` and `run`."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import RenderableType

import shadercache as sc
from shadercache.cli.options import (
    Backend,
    CacheDir,
    DeviceName,
    InputFiles,
    Json,
    Models,
    Shapes,
    Workers,
)
from shadercache.cli.output import (
    format_count,
    format_device,
    format_seconds,
    format_shape,
    print_json,
    print_result,
    table,
)

if TYPE_CHECKING:
    from shadercache.cli.arrays import Summary
    from shadercache.runtime.checking import ModelCheck


def precompile(
    models: Models,
    backend: Backend = None,
    device: DeviceName = None,
    cache_dir: CacheDir = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Compile models' programs into the cache, for every input shape."""
    report = sc.precompile(
        models, backend=backend, device=device, cache_dir=cache_dir, workers=workers
    )
    if json:
        print_json({"compiled": report.compiled, "cached": report.cached, **asdict(report)})
        return
    rows = ((p.name, p.status, format_seconds(p.seconds)) for p in report.programs)
    print_result(
        table(("Program", "Status", "Time"), rows, unbroken=["Status"], numeric=["Time"]),
        "",
        f"{report.compiled} compiled, {report.cached} cached, in {format_seconds(report.seconds)}",
        f"Device: {format_device(report.device)}",
    )


def check(
    models: Models,
    backend: Backend = None,
    device: DeviceName = None,
    cache_dir: CacheDir = None,
    json: Json = False,
) -> None:
    """Exit 0 if the models would start with no compiling, and 1 if not."""
    from shadercache.runtime import checking

    verdicts = [
        checking.check(model, backend=backend, device=device, cache_dir=cache_dir)
        for model in models
    ]
    if json:
        print_json([{"status": verdict.status, **asdict(verdict)} for verdict in verdicts])
    else:
        parts = (part for verdict in verdicts for part in _explain(verdict))
        print_result(*parts, f"Device: {format_device(verdicts[0].device)}")
    if any(verdict.status == "miss" for verdict in verdicts):
        raise typer.Exit(1)


def run(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="An ONNX file.")],
    input_files: InputFiles = None,
    shapes: Shapes = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT.npz", help="Save the outputs.")
    ] = None,
    backend: Backend = None,
    device: DeviceName = None,
    cache_dir: CacheDir = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Run a model once, on your inputs or on random ones."""
    from shadercache.cli.arrays import save_arrays, summarise
    from shadercache.cli.inputs import InputOptions

    wanted = InputOptions.parse(input_files or [], shapes or [])
    started = time.perf_counter()
    loaded = sc.load(model, backend=backend, device=device, cache_dir=cache_dir, workers=workers)
    load_seconds = time.perf_counter() - started
    with loaded:
        inputs = wanted.arrays_for(loaded.inputs)
        started = time.perf_counter()
        outputs = loaded.run(inputs)
        run_seconds = time.perf_counter() - started
    if output:
        save_arrays(output, outputs)

    if json:
        print_json(
            {
                "device": asdict(loaded.device),
                "stats": asdict(loaded.stats),
                "load_seconds": load_seconds,
                "run_seconds": run_seconds,
                "inputs": [asdict(summary) for summary in summarise(inputs)],
                "outputs": [asdict(summary) for summary in summarise(outputs)],
            }
        )
        return
    headers = ("Output", "Type", "Shape", "Min", "Mean", "Max")
    print_result(
        table(headers, map(_row, summarise(outputs)), unbroken=["Type"], numeric=headers[3:]),
        "",
        f"Loaded in {format_seconds(load_seconds)} ({loaded.stats.compiled} compiled, "
        f"{loaded.stats.from_disk} from the cache), ran in {format_seconds(run_seconds)}",
        f"Device: {format_device(loaded.device)}",
    )


def _explain(verdict: "ModelCheck") -> list[RenderableType]:
    programs = format_count(len(verdict.programs), "program")
    misses = [(p.name, p.reason) for p in verdict.programs if p.status == "miss"]
    if misses:
        headline = f"{verdict.name}: miss, {len(misses)} of {programs} would compile"
        return [headline, table(("Program", "Reason"), misses), ""]
    if verdict.status == "miss":
        return [f"{verdict.name}: miss, the driver would compile as the device opens"]
    return [f"{verdict.name}: {verdict.status}, {programs}"]


def _row(summary: "Summary") -> tuple[str, ...]:
    figures = ("-" if x is None else f"{x:.4g}" for x in (summary.min, summary.mean, summary.max))
    return summary.name, summary.dtype, format_shape(summary.shape) or "scalar", *figures
