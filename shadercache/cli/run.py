"""`run`."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import shadercache as sc
from shadercache.cli.formats import format_device, format_seconds, format_shape, format_table
from shadercache.cli.options import (
    BackendOrCpu,
    CacheDir,
    DeviceName,
    InputFiles,
    Json,
    ModelFile,
    Shapes,
    Workers,
)
from shadercache.cli.output import print_json, print_lines

if TYPE_CHECKING:
    from shadercache.cli.inputs import InputOptions
    from shadercache.cli.summaries import Summary


def run(
    model: ModelFile,
    input_files: InputFiles = None,
    shapes: Shapes = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT.npz", help="Save the outputs.")
    ] = None,
    backend: BackendOrCpu = None,
    device: DeviceName = None,
    cache_dir: CacheDir = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Run a model once, on your inputs or on random ones."""
    from shadercache.cli.files import protect_inputs, save_arrays
    from shadercache.cli.inputs import InputOptions
    from shadercache.cli.summaries import summarise
    from shadercache.runtime.settings import chosen_backend, chosen_fallback

    wanted = InputOptions.parse(input_files or [], shapes or [], model)
    protect_inputs("--output", output, [model], wanted.files)
    if chosen_backend(backend, device) != "cpu" and not chosen_fallback(None):
        _vet_before_compiling(model, wanted, cache_dir)
    started = time.perf_counter()
    loaded = sc.load(
        model, backend=backend, device=device, cache_dir=cache_dir, workers=workers, wait=True
    )
    load_seconds = time.perf_counter() - started
    with loaded, wanted.making_up(guess=False) as arrays_for:
        inputs = arrays_for(loaded.inputs)
        started = time.perf_counter()
        outputs = loaded.run(inputs)
        run_seconds = time.perf_counter() - started
    if output:
        save_arrays(output, outputs)

    if json:
        print_json(
            {
                "device": asdict(outputs.device),
                "stats": asdict(loaded.stats),
                "load_seconds": load_seconds,
                "run_seconds": run_seconds,
                "inputs": [asdict(summary) for summary in summarise(inputs)],
                "outputs": [asdict(summary) for summary in summarise(outputs)],
            }
        )
        return
    headers = ("Output", "Type", "Shape", "Min", "Mean", "Max")
    print_lines(
        *format_table(headers, map(_row, summarise(outputs)), left=3),
        "",
        f"Loaded in {format_seconds(load_seconds)} ({loaded.stats.compiled} compiled, "
        f"{loaded.stats.from_disk} from the cache), ran in {format_seconds(run_seconds)}",
        format_device(outputs.device),
    )


def _vet_before_compiling(model: Path, wanted: "InputOptions", cache_dir: CacheDir) -> None:
    """Only a model that is new to the cache is read for this: a known one should load at once."""
    from shadercache.cache import Store, resolve_folder
    from shadercache.graph import read_model
    from shadercache.runtime.content import recognise

    with Store(resolve_folder(cache_dir), writable=False) as store:
        is_new = model.is_file() and not recognise(store, model)
    if is_new:
        wanted.arrays_for(read_model(model).inputs)


def _row(summary: "Summary") -> tuple[str, ...]:
    figures = ("-" if x is None else f"{x:.4g}" for x in (summary.min, summary.mean, summary.max))
    return summary.name, summary.dtype, format_shape(summary.shape), *figures
