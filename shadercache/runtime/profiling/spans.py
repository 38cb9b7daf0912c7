"""Puts on a time line what loading and compiling noted as they went."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal

from shadercache.compiler import ProgramReport
from shadercache.compiler.records import LoadRecord
from shadercache.runtime.profiling.records import Span


def load_spans(marks: Sequence[tuple[str, float]]) -> list[Span]:
    """A mark is the name of a phase, and when it ended."""
    return [Span("load", name, start, end - start) for (_, start), (name, end) in pairwise(marks)]


def in_milliseconds(spans: Iterable[Span]) -> dict[str, float]:
    return {span.name: 1000 * span.seconds for span in spans}


def build_spans(records: Iterable[LoadRecord]) -> Iterator[Span]:
    for record in records:
        for x in record.builds:
            name = record.program.name
            build = Span(
                "compile" if record.origin == "compiled" and not x.hit else "restore",
                name,
                x.started,
                x.seconds,
                x.worker,
            )
            yield from (build, _priming(build, x.priming_seconds))


def report_spans(programs: Iterable[ProgramReport]) -> Iterator[Span]:
    for x in programs:
        if x.started is not None:
            kind: Literal["compile", "restore"] = "compile" if x.status == "compiled" else "restore"
            build = Span(kind, x.name, x.started, x.seconds, x.worker)
            yield from (build, _priming(build, x.priming_seconds))


def _priming(build: Span, seconds: float) -> Span:
    """It ends a build, and some drivers do most of their compiling in it."""
    return replace(
        build, kind="prime", start=build.start + build.seconds - seconds, seconds=seconds
    )
