"""`precompile` and `check`."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shadercache.cli.formats import (
    format_count,
    format_device,
    format_seconds,
    format_table,
    format_wrapped,
)
from shadercache.cli.models import REFUSALS, find_models, for_each_model
from shadercache.cli.options import Backend, CacheDir, DeviceName, Json, Trace, Workers
from shadercache.cli.output import print_json, print_lines, print_notice

if TYPE_CHECKING:
    from shadercache.compiler import CompileReport, ProgramReport
    from shadercache.tools.check import ModelCheck, ProgramCheck

_MODELS = typer.Argument(metavar="MODEL", help="ONNX or TFLite files, or folders of them.")


def precompile(
    models: Annotated[list[Path] | None, _MODELS] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Compile every program that any model can need.")
    ] = False,
    backend: Backend = None,
    device: DeviceName = None,
    cache_dir: CacheDir = None,
    workers: Workers = None,
    trace: Trace = None,
    json: Json = False,
) -> None:
    """Compile programs into the cache, for every input shape."""
    if everything == bool(models):
        raise typer.BadParameter("give either model files or --all")
    from shadercache.runtime import precompiling

    files = find_models(models or ())
    if trace:
        from shadercache.cli.files import protect_inputs

        protect_inputs("--trace", trace, files)
    options: dict[str, Any] = {
        "backend": backend,
        "device": device,
        "cache_dir": cache_dir,
        "workers": workers,
    }
    started = time.perf_counter()
    if files:
        report = _precompile_models(files, partial(precompiling.precompile, **options))
    else:
        report = precompiling.precompile_catalogue(**options)
    if trace:
        from shadercache.cli.traces import save_compile_trace

        save_compile_trace(trace, report, started)
    if json:
        print_json({"compiled": report.compiled, "cached": report.cached, **asdict(report)})
    else:
        print_lines(*_describe(report))


def check(
    models: Annotated[list[Path], _MODELS],
    backend: Backend = None,
    device: DeviceName = None,
    cache_dir: CacheDir = None,
    json: Json = False,
) -> None:
    """Exit 0 if the models would start warm, and 1 if not."""
    from shadercache.tools import check as checking

    files = find_models(models)
    verdicts = for_each_model(
        files, partial(checking.check, backend=backend, device=device, cache_dir=cache_dir)
    )
    if verdicts and json:
        print_json(
            [{"status": v.status, "path": path, **asdict(v)} for path, v in verdicts.items()]
        )
    elif verdicts:
        # Models in different folders often have one name.
        has_namesakes = len({path.name for path in files}) < len(files)
        named = [replace(v, name=str(p)) if has_namesakes else v for p, v in verdicts.items()]
        lines = (line for verdict in named for line in _explain(verdict))
        print_lines(*lines, format_device(named[0].device))
    if len(verdicts) < len(files):
        raise typer.Exit(2)
    if any(verdict.status == "miss" for verdict in verdicts.values()):
        raise typer.Exit(1)


def _precompile_models(
    files: list[Path], compile_ahead: "Callable[[list[Path]], CompileReport]"
) -> "CompileReport":
    """One pass serves them all. If it refuses one, the others are compiled singly."""
    try:
        return compile_ahead(files)
    except REFUSALS:
        if len(files) == 1:
            raise
    done = for_each_model(files, lambda file: compile_ahead([file]))
    print_notice("note", f"precompiled {len(done)} of {len(files)} models")
    raise typer.Exit(2)


def _describe(report: "CompileReport") -> Iterator[str]:
    rows = (
        (p.name, p.status, format_seconds(p.seconds) if p.status == "compiled" else "-")
        for p in report.programs
    )
    yield from format_table(("Program", "Status", "Compile time"), rows, left=2)
    yield ""
    yield f"{report.compiled} compiled, {report.cached} cached, in {format_seconds(report.seconds)}"
    for reason in _by_reason(report.programs):
        yield from format_wrapped(f"Reason: {reason}", indent=2)
    yield format_device(report.device)


def _explain(verdict: "ModelCheck") -> Iterator[str]:
    programs, misses = format_count(len(verdict.programs), "program"), _by_reason(verdict.programs)
    if misses:
        count = sum(map(len, misses.values()))
        yield f"{verdict.name}: miss, {count} of {programs} would compile"
    elif verdict.status == "miss":
        yield f"{verdict.name}: miss, the driver would compile as the device opens"
    else:
        yield f"{verdict.name}: {verdict.status}, {programs}"
        if not verdict.graph_cached:
            yield "  the first load would prepare the model, which compiles nothing"
    for reason, names in misses.items():
        yield from format_wrapped(f"{reason}: {', '.join(names)}", indent=2)


def _by_reason(programs: Iterable["ProgramCheck | ProgramReport"]) -> dict[str, list[str]]:
    """The names of the programs that missed."""
    names = defaultdict(list)
    for program in programs:
        if program.reason:
            names[program.reason].append(program.name)
    return names
