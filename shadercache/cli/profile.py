"""`profile`."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated

import typer
from rich.filesize import decimal as format_size

import shadercache as sc
from shadercache.cli.formats import (
    format_bar,
    format_count,
    format_device,
    format_node,
    format_seconds,
    format_shape,
    format_table,
)
from shadercache.cli.options import (
    BackendOrCpu,
    CacheDir,
    DeviceName,
    InputFiles,
    Json,
    ModelFile,
    Shapes,
    Trace,
    Workers,
)
from shadercache.cli.output import print_json, print_lines

_LONGEST_BAR = 10
_CLOCKS = {"device": "the device's timer", "host": "the host's clock"}


def profile(
    model: ModelFile,
    input_files: InputFiles = None,
    shapes: Shapes = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="How many kernels to list.")] = 10,
    trace: Trace = None,
    backend: BackendOrCpu = None,
    device: DeviceName = None,
    cache_dir: CacheDir = None,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Time each kernel of one run."""
    from shadercache.cli.files import protect_inputs
    from shadercache.cli.inputs import InputOptions
    from shadercache.cli.traces import save_trace
    from shadercache.runtime.profiling.presenting import as_json

    wanted = InputOptions.parse(input_files or [], shapes or [], model)
    protect_inputs("--trace", trace, [model], wanted.files)
    loaded = sc.load(
        model, backend=backend, device=device, cache_dir=cache_dir, workers=workers, fallback="none"
    )
    with loaded, wanted.making_up(guess=True) as arrays_for:
        measured = loaded.profile(arrays_for(loaded.inputs))
    if trace:
        save_trace(trace, measured.spans, measured.kernels)
    if json:
        print_json(as_json(measured))
    else:
        print_lines(*_kernels(measured, top), "", *_operators(measured), "", *_summary(measured))


def _kernels(measured: "sc.Profile", top: int) -> Iterator[str]:
    kernels = sorted(measured.kernels, key=lambda kernel: -(kernel.time_ms or 0))
    rows = [
        (
            " ".join(["+".join(kernel.ops), *map(format_node, kernel.nodes[:1])]),
            kernel.program.removesuffix("ExecutionProvider"),
            " ".join(format_shape(y.shape or ()) for y in kernel.outputs[:1]),
            *_cost(kernel.time_ms, kernels[0].time_ms, measured.kernel_ms),
        )
        for kernel in kernels[:top]
    ]
    yield from format_table(("Kernel", "Program", "Output", "Time", "Share", ""), rows, left=3)
    if len(kernels) > top:
        yield f"and {len(kernels) - top} more"


def _operators(measured: "sc.Profile") -> list[str]:
    """A fused kernel counts for its first operator."""
    launches: Counter[str] = Counter()
    totals: dict[str, float] = {}
    for kernel in measured.kernels:
        op = next(iter(kernel.ops), "If")
        launches[op] += 1
        totals[op] = totals.get(op, 0) + (kernel.time_ms or 0)
    longest = max(totals.values(), default=0)
    rows = (
        (op, str(launches[op]), *_cost(total, longest, measured.kernel_ms))
        for op, total in sorted(totals.items(), key=lambda pair: -pair[1])
    )
    return format_table(("Operator", "Launches", "Time", "Share", ""), rows, left=1)


def _cost(time_ms: float | None, longest: float | None, total: float) -> tuple[str, str, str]:
    if time_ms is None or not longest:
        return "-", "-", ""
    bar = format_bar(time_ms / longest, _LONGEST_BAR).ljust(_LONGEST_BAR)
    return f"{time_ms:.3f} ms", f"{time_ms / total:.0%}", bar


def _summary(measured: "sc.Profile") -> Iterator[str]:
    def span(milliseconds: float) -> str:
        return format_seconds(milliseconds / 1000)

    count = format_count(len(measured.kernels), "kernel")
    if any(kernel.time_ms is None for kernel in measured.kernels):
        yield f"{count}, which this runtime does not time"
    else:
        yield f"{count} in {span(measured.kernel_ms)}, by {_CLOCKS[measured.clock]}"
    yield f"An ordinary run takes {span(measured.run_ms)}"
    if measured.peak_bytes is not None:
        yield (
            f"Upload {span(measured.upload_ms)}, download {span(measured.download_ms)}, "
            f"peak device memory {format_size(measured.peak_bytes)}"
        )
        origins = Counter({kernel.program: kernel.origin for kernel in measured.kernels}.values())
        tally = (f"{n} {x if x == 'compiled' else f'from {x}'}" for x, n in origins.items())
        yield f"Programs: {', '.join(tally) or 'none'}"
    yield f"Loaded in {span(sum(measured.load_ms.values()))}:"
    yield from (f"  {phase:18}{span(took):>8}" for phase, took in measured.load_ms.items())
    yield format_device(measured.device)
