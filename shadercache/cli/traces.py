"""`--trace`."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from shadercache.cli.files import saving
from shadercache.compiler import CompileReport
from shadercache.runtime.profiling.presenting import as_trace
from shadercache.runtime.profiling.records import KernelProfile, Span
from shadercache.runtime.profiling.spans import report_spans


def save_trace(path: Path, spans: Sequence[Span], kernels: Iterable[KernelProfile] = ()) -> None:
    with saving(path) as file:
        file.write(json.dumps(as_trace(spans, kernels)).encode())


def save_compile_trace(path: Path, report: CompileReport, started: float) -> None:
    whole = Span("load", "precompile", started, report.seconds)
    save_trace(path, [whole, *report_spans(report.programs)])
